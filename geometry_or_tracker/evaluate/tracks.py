"""The 3D point tracking figures of MVTracker (Rajič et al., 2025): found for each track, then averaged."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ..geometry import InputError

THRESHOLDS = {"room": (0.05, 0.1, 0.2, 0.4), "tight": (0.01, 0.02, 0.05, 0.1, 0.2)}  # metres
WORST_ERROR = 10.0  # metres charged for a missing position, and at most for any other


def score_tracks(xyz: NDArray, visibility: NDArray, truth: Mapping[str, NDArray]) -> dict[str, float]:
    """Percentages, and MTE in centimetres, of xyz [T, N, 3] and visibility [T, N].

    `truth` has xyz [T, N, 3], visible [T, N] and the query frames, start [N]. Only frames after a query count,
    and only tracks that are truly visible in one of those.
    """
    _check_shapes(xyz, visibility, truth)
    counted = np.arange(len(xyz))[:, None] > truth["start"]
    shown = counted & np.asarray(truth["visible"], bool)
    scored = shown.any(0)
    if not scored.any():
        raise InputError("nothing can be scored: no true track is visible after its query frame")
    error = np.fmin(np.linalg.norm(xyz - truth["xyz"], axis=-1), WORST_ERROR)
    claimed = counted & (visibility > 0.5)
    counted, shown, claimed, error = (array[:, scored] for array in (counted, shown, claimed, error))

    figures: dict[str, float] = {}
    for name, thresholds in THRESHOLDS.items():
        jaccard, within = np.mean([_at_threshold(error < limit, shown, claimed) for limit in thresholds], 0)
        figures |= {f"AJ_{name}": jaccard, f"delta_{name}": within}
    hidden = counted & ~shown
    figures["OA"] = 1 - np.mean((shown ^ claimed).sum(0) / counted.sum(0))
    figures["MTE_cm"] = _median_errors(error, shown).mean()
    figures["hidden_called_hidden"] = (hidden & ~claimed).sum() / max(hidden.sum(), 1)
    return {name: 100 * float(value) for name, value in figures.items()}


def _at_threshold(near: NDArray, shown: NDArray, claimed: NDArray) -> tuple[float, float]:
    """The mean Jaccard index, and the mean share of visible points that are near enough."""
    right, visible = (near & shown & claimed).sum(0), shown.sum(0)
    return np.mean(right / (visible + claimed.sum(0) - right)), np.mean((near & shown).sum(0) / visible)


def _median_errors(error: NDArray, shown: NDArray) -> NDArray:
    """[N], over the visible frames and the query frame, which counts as exact. Of two middles, the lower."""
    ranked = np.sort(np.pad(np.where(shown, error, np.inf), ((1, 0), (0, 0))), 0)
    return ranked[shown.sum(0) // 2, np.arange(shown.shape[1])]


def _check_shapes(xyz: NDArray, visibility: NDArray, truth: Mapping[str, NDArray]) -> None:
    shape = truth["xyz"].shape
    if len(shape) != 3 or shape[2] != 3:
        raise InputError(f"the true xyz must be [frames, tracks, 3], not {list(shape)}")
    expected = [
        ("the true visible", truth["visible"], shape[:2]),
        ("the true start", truth["start"], shape[1:2]),
        ("xyz", xyz, shape),
        ("visibility", visibility, shape[:2]),
    ]
    for name, array, wanted in expected:
        if array.shape != wanted:
            raise InputError(f"{name} is {list(array.shape)}, but the truth has {shape[0]} frames of {shape[1]} tracks")
