"""Score the files that a run leaves."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..geometry import InputError, Rig, read_rig
from ..geometry.errors import located
from ..recordings import Recording, open_recording, read_npz, read_npz_rig
from .rigs import rig_errors
from .tracks import score_tracks

GOOD_AJ_ROOM = 65.0
GOOD_CAMERA_CM = 5.0
_TRUTH = ("xyz", "visible", "start")
_DIGITS = {"AbsRel": 4, "RMSE_m": 3, "overlap": 2, "landed": 2, "depth_covered": 2, "unplaced": 0}
_MEANINGS = {
    "AJ_room": "average Jaccard at 5, 10, 20 and 40 cm, %",
    "delta_room": "visible points within those distances, %",
    "AJ_tight": "average Jaccard at 1, 2, 5, 10 and 20 cm, %",
    "delta_tight": "visible points within those distances, %",
    "OA": "visibility called rightly, %",
    "MTE_cm": "median error of a track, averaged over tracks",
    "hidden_called_hidden": "true occlusions noticed, %",
    "worst_camera_cm": "median displacement of the worst camera's points",
    "worst_placed_cm": "the same among the cameras that have a pose",
    "unplaced": "cameras without a pose",
    "consistency_mean_mm": "how far one camera's points stand in front of what another sees",
    "consistency_median_mm": "the median of the same",
    "overlap": "share of the points that another camera confirms within 5 cm",
    "cross_view_mean_mm": "depth difference between cameras, where both truly see a point",
    "cross_view_median_mm": "the median of the same",
    "landed": "share of those points that could be compared",
    "AbsRel": "mean depth error as a share of the true depth",
    "RMSE_m": "root mean square depth error",
    "depth_covered": "share of the true depth that has an estimate",
}


def score_files(
    tracks_npz: Path | str, truth_npz: Path | str, align: tuple[Rig, Recording] | None = None
) -> dict[str, float]:
    """The track figures. `align`, a true rig and the recording, first moves the tracks into the true room frame."""
    tracks = read_npz(tracks_npz, ["xyz", "visibility"])
    return _score(tracks_npz, tracks["xyz"], tracks["visibility"], read_npz(truth_npz, _TRUTH), align)


def score_run(scene_folder: Path | str, tracks_npz: Path | str) -> dict[str, float]:
    """The track figures and worst_camera_cm for a simulated scene. Frames that the run skipped count as misses."""
    scene = Path(scene_folder)
    recording, truth = open_recording(scene), read_npz(scene / "truth" / "tracks.npz", _TRUTH)
    tracks = read_npz(tracks_npz, ["xyz", "visibility", "stamps_ns", "ids"])
    xyz, visibility = np.full(truth["xyz"].shape, np.nan), np.zeros(truth["visible"].shape)
    if not np.isin(tracks["stamps_ns"], recording.stamps_ns).all() or (tracks["ids"] >= len(truth["start"])).any():
        raise InputError(f"{tracks_npz} does not have the stamps and queries of {scene}")
    cells = np.ix_(np.searchsorted(recording.stamps_ns, tracks["stamps_ns"]), tracks["ids"])
    xyz[cells], visibility[cells] = tracks["xyz"], tracks["visibility"]
    return _score(tracks_npz, xyz, visibility, truth, (read_rig(scene / "truth" / "rig.json"), recording))


def is_good(figures: Mapping[str, float]) -> bool:
    """Whether a demo's figures, from `score_run`, show a working installation."""
    return figures["AJ_room"] >= GOOD_AJ_ROOM and figures["worst_camera_cm"] <= GOOD_CAMERA_CM


def describe(figures: Mapping[str, float]) -> str:
    """A table for people."""
    return "\n".join(f"{name:<21}{rounded(name, value):>7}  {_MEANINGS[name]}" for name, value in figures.items())


def rounded(name: str, value: float) -> str:
    """A figure with the digits that it deserves."""
    return f"{value:.{_DIGITS.get(name, 1)}f}"


def _score(
    path: Path | str,
    xyz: NDArray,
    visibility: NDArray,
    truth: Mapping[str, NDArray],
    align: tuple[Rig, Recording] | None,
) -> dict[str, float]:
    calibration = {}
    if align is not None:
        true_rig, recording = align
        (frames,) = recording.frames([0])
        true_from_estimated, errors = rig_errors(read_npz_rig(path), true_rig, frames)
        if not np.isfinite(list(errors.values())).any():
            raise InputError(f"{path}, the true rig and {recording.path} have no placed camera in common")
        xyz = xyz @ true_from_estimated[:3, :3].T + true_from_estimated[:3, 3]
        calibration = {"worst_camera_cm": 100 * max(errors.values())}
    with located(path):
        return score_tracks(xyz, visibility, truth) | calibration
