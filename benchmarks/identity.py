"""Whether tracks stay on the right part and the right person, and know when they do not."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from geometry_or_tracker.evaluate import rig_errors
from geometry_or_tracker.recordings import read_npz, read_npz_rig
from geometry_or_tracker.simulate import Simulation
from geometry_or_tracker.track import State

PARTS = ("instrument_tip", "hand", "trunk")
ON_BODY = 0.05  # metres from a part within which a point lies on it
ASTRAY = 0.3  # metres from the truth beyond which a point on another person is there by mistake


def identity_figures(simulation: Simulation, scene: Path, out: Path) -> dict[str, float]:
    """Percentages, but for errors in centimetres and switches a minute."""
    truth = read_npz(scene / "truth" / "tracks.npz", ["xyz", "visible", "start", "labels", "body_ids"])
    tracks = read_npz(out, ["xyz", "visibility", "states", "body_ids"])
    true_from_estimated, _ = rig_errors(read_npz_rig(out), simulation.true_rig, simulation.frame(0))
    xyz = tracks["xyz"] @ true_from_estimated[:3, :3].T + true_from_estimated[:3, 3]
    error = np.linalg.norm(xyz - truth["xyz"], axis=-1)
    started = np.arange(len(xyz))[:, None] > truth["start"]
    claimed = started & (tracks["states"] != State.LOST)

    figures = {"lost_at_end": 100 * np.mean(~claimed[-1])}
    for part in PARTS:
        shown = (truth["labels"] == part) & started & truth["visible"]
        if (shown & claimed).any():
            figures[f"{part}_followed"] = 100 * claimed[shown].mean()
            figures[f"{part}_within_10cm"] = 100 * np.mean(error[shown & claimed] < 0.1)
            figures[f"{part}_median_cm"] = 100 * np.median(error[shown & claimed])
    elsewhere = _on_another_person(simulation, xyz[-1], truth["body_ids"])
    figures["wrong_person_at_end"] = 100 * np.mean(elsewhere & claimed[-1] & (error[-1] > ASTRAY))
    minutes = len(xyz) / simulation.settings.fps / 60
    figures["body_switches_a_minute"] = _switches(tracks["body_ids"], claimed, truth, simulation) / minutes
    return figures | _reliability(tracks["visibility"][claimed], truth["visible"][claimed])


def _on_another_person(simulation: Simulation, points: NDArray, owners: NDArray) -> NDArray:
    """[N] for points [N, 3] in the last frame."""
    settings, scene = simulation.settings, simulation.scene
    parts = scene.moving((settings.frames - 1) / settings.fps)
    staff = np.flatnonzero(scene.body_ids < settings.staff)
    return np.any([parts.contains(part, points, ON_BODY) & (owners != scene.body_ids[part]) for part in staff], 0)


def _switches(body_ids: NDArray, claimed: NDArray, truth: dict[str, NDArray], simulation: Simulation) -> int:
    """How often the id that most of a person's followed trunk tracks carry changes, summed over the staff."""
    total = 0
    for person in range(simulation.settings.staff):
        counted = claimed & (body_ids >= 0) & (truth["body_ids"] == person) & (truth["labels"] == "trunk")
        usual = [np.bincount(ids[rows]).argmax() for ids, rows in zip(body_ids, counted, strict=True) if rows.any()]
        total += sum(before != after for before, after in pairwise(usual))
    return total


def _reliability(visibility: NDArray, visible: NDArray) -> dict[str, float]:
    """How often a point really was visible, for each fifth of the stated probability."""
    fifth = np.minimum(visibility * 5, 4).astype(int)
    return {f"visible_when_{20 * n}_to_{20 * n + 20}": 100 * visible[fifth == n].mean() for n in np.unique(fifth)}
