"""Run each way of calibrating and tracking on each scene, once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import NDArray

from ...backends import (
    BackendSettings,
    ModelMissing,
    Tracking,
    make_lifter,
    make_rectifier,
    make_tracker,
    preload,
    supply_depth,
)
from ...geometry import Rig, rigid
from ...geometry.errors import located
from ...lift import FeatureCloud
from ...track import Query
from ..geometry import score_geometry
from ..tracks import score_tracks
from .per_view import track_per_view
from .scene import Scene

RAW, TRUE, RECTIFIED, WITHOUT_POSES = "raw", "true", "rectified", "rectified without poses"
PER_VIEW = "per-view"
Figures = dict[str, float]


@dataclass(frozen=True)
class Trial:
    """A source of geometry, and a tracker."""

    geometry: str
    backends: BackendSettings  # says what rectifies; its own choice of tracker plays no part
    tracker: str = ""  # builtin, mvtracker, PER_VIEW, or none
    degrees: float = 0.0  # by which each camera is turned wrong, in a random direction

    @property
    def models(self) -> BackendSettings:
        """The back ends that it runs."""
        return replace(self.backends, tracker="mvtracker" if self.tracker == "mvtracker" else "builtin")


@dataclass
class Outcome:
    """A trial's figures by scene, and why there are none for the other scenes."""

    scenes: dict[str, Figures] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    def mean(self, name: str) -> float | None:
        """Over the scenes that have this figure."""
        values = [figures[name] for figures in self.scenes.values() if np.isfinite(figures.get(name, np.nan))]
        return float(np.mean(values)) if values else None


class Trials:
    """`absent` tells how to get each model that could not be loaded; its trials are not run."""

    def __init__(self, backends: BackendSettings, device: str, models: bool = True) -> None:
        self._device = device
        self.absent: dict[str, str] = {}
        for stage, choice in (("lifter", {"rectifier": "mapanything"}), ("tracker", {"tracker": "mvtracker"})):
            try:
                if not models:
                    raise ModelMissing("the models were switched off")
                preload(replace(backends, **choice), device, stage)  # type: ignore[arg-type]
            except ModelMissing as error:
                self.absent |= dict.fromkeys(choice.values(), str(error))

    def run(
        self, scenes: Sequence[Scene], trials: Iterable[Trial], counted: Callable[[list[Trial], str], Iterable[Trial]]
    ) -> dict[Trial, Outcome]:
        """One scene at a time, so memory does not grow with their number. `counted` wraps each scene's trials."""
        outcomes = {trial: Outcome() for trial in trials}
        for scene in scenes:
            runner, name = _Runner(scene, self._device), str(scene.path)
            for trial in counted(list(outcomes), name):
                lacking = [model for model in self.absent if model in (trial.backends.rectifier, trial.tracker)]
                with located(name):
                    result = f"needs {' and '.join(lacking)}" if lacking else runner.result(trial)
                if isinstance(result, str):
                    outcomes[trial].notes[name] = result
                else:
                    outcomes[trial].scenes[name] = result
        return outcomes


class _Runner:
    """Trials that differ only in their tracker share a calibration."""

    def __init__(self, scene: Scene, device: str) -> None:
        self._scene, self._device, self._truth = scene, device, scene.geometry()
        self._calibrated: dict[Trial, tuple[Rig, Figures] | str] = {}

    def result(self, trial: Trial) -> Figures | str:
        """The figures, or why there are none."""
        if (key := replace(trial, tracker="")) not in self._calibrated:
            self._calibrated[key] = self._calibrate(key)
        if isinstance(calibrated := self._calibrated[key], str):
            return calibrated
        rig, figures = calibrated
        if not (trial.tracker and self._scene.has_tracks):
            return figures
        true_from_room = self._scene.true_from_room(rig, self._truth)
        return figures if true_from_room is None else figures | self._track(trial, rig, true_from_room)

    def _calibrate(self, trial: Trial) -> tuple[Rig, Figures] | str:
        rig = self._scene.true_rig if trial.geometry == TRUE else self._scene.recording.rig
        if rig is None:
            return "no true rig"
        if trial.geometry in (RECTIFIED, WITHOUT_POSES):
            rig = self._rectified(trial, rig)
        if not rig.placed:
            return "no poses given" if trial.geometry == RAW else "no camera placed"
        rig = _turned(rig, trial.degrees) if trial.degrees else rig
        return rig, score_geometry(*supply_depth(trial.models, rig, self._truth.recorded, self._device), self._truth)

    def _rectified(self, trial: Trial, given: Rig) -> Rig:
        rectifier, recording = make_rectifier(trial.models, device=self._device), self._scene.recording
        if trial.geometry == WITHOUT_POSES:
            given = replace(given, cameras={n: replace(c, room_from_camera=None) for n, c in given.cameras.items()})
        wanted = rectifier.wanted(recording.stamps_ns[: self._scene.frames])
        return rectifier.estimate(given, list(recording.frames(wanted)))

    def _track(self, trial: Trial, rig: Rig, true_from_room: NDArray) -> Figures:
        """The queries are the true points, carried into the rig's frame; the tracks are carried back."""
        truth, (rotation, shift) = self._scene.tracks(), (true_from_room[:3, :3], true_from_room[:3, 3])
        start = truth["start"]
        points = (truth["xyz"][start, np.arange(len(start))] - shift) @ rotation
        lifter = make_lifter(trial.models, rig, device=self._device)
        clouds = map(lifter.step, self._scene.recording.frames(range(self._scene.frames)))
        if trial.tracker == PER_VIEW:
            xyz, visibility = track_per_view(clouds, points, start)
        else:
            tracker = make_tracker(trial.models, rig, device=self._device)
            xyz, visibility = _tracked(tracker, clouds, points, start)
        return score_tracks(xyz @ rotation.T + shift, visibility, truth)


def _tracked(
    tracker: Tracking, clouds: Iterable[FeatureCloud], points: NDArray, start: NDArray
) -> tuple[NDArray, NDArray]:
    tracker.add([Query(tuple(point), frame) for point, frame in zip(points.tolist(), start.tolist(), strict=True)])
    results = [tracks for cloud in clouds for tracks in tracker.step(cloud)] + tracker.flush()
    xyz, visibility = np.full((len(results), *points.shape), np.nan), np.zeros((len(results), len(points)))
    for frame, tracks in enumerate(results):
        xyz[frame, tracks.ids], visibility[frame, tracks.ids] = tracks.positions, tracks.visibility
    return xyz, visibility


def _turned(rig: Rig, degrees: float) -> Rig:
    """The axes are the same at every angle."""
    axes = torch.randn(len(rig.placed), 3, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    rotations = rigid.rotation_from_vector(torch.nn.functional.normalize(axes) * np.radians(degrees))
    turned = {
        name: replace(camera, room_from_camera=camera.room_from_camera @ turn)
        for (name, camera), turn in zip(rig.placed.items(), rigid.compose(rotations, 0 * axes).numpy(), strict=True)
    }
    return replace(rig, cameras=rig.cameras | turned)
