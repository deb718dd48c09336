"""Calibrate from MapAnything's prediction for one set: as it is, or as a hypothesis for our verifier."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from ...geometry import Camera, FrameSet, InputError, Rig, View
from ...rectify import Rectifier, RectifierSettings
from ...rectify.chart import Detail
from ...rectify.rectifier import Placement, Progress
from ...rectify.survey import draw_survey
from ...rectify.views import usable_views
from ..settings import BackendSettings
from .depth import modelled_cameras, scale_to_sensors, substituted
from .network import Network
from .predict import Prediction, predict

_NO_ANSWER = "MapAnything gave it no usable lens or pose; try other inputs, or the builtin rectifier"
_FOCAL_RANGE = 0.1, 20  # image widths


class MapAnythingRectifier(Rectifier):
    """The room frame, the quality figures and the handling of earlier rigs are the builtin rectifier's."""

    def __init__(
        self, network: Network, backends: BackendSettings, settings: RectifierSettings, device: str = "auto"
    ) -> None:
        super().__init__(settings, device)
        self._network, self._backends = network, backends
        self._inputs, self._direct = backends.mapanything_inputs.split("+"), backends.mapanything_poses == "direct"
        self.watches = backends.keeps_sensor_depth and not self._direct

    def _place(
        self,
        cameras: dict[str, Camera],
        sets: Sequence[FrameSet],
        hints: Sequence[Rig],
        held: dict[str, Camera],
        progress: Progress,
    ) -> tuple[Placement | None, dict[str, str]]:
        views = _one_view_each(cameras, sets)
        if not views:
            return super()._place(cameras, sets, hints, held, progress)
        progress("asking MapAnything", 0.0)
        modelled, found = modelled_cameras(self._backends, views), predict(self._network, cameras, views, self._inputs)
        scale = scale_to_sensors(found, cameras, {name: view for name, view in views.items() if name not in modelled})
        found = {name: prediction.scaled(scale or 1.0) for name, prediction in found.items()}
        working, views = substituted(cameras, views, {name: found[name] for name in modelled})
        predicted = {name: camera for name in views if (camera := _as_predicted(working[name], found[name]))}
        one_set = [FrameSet(sets[0].stamp_ns, views)]
        if self._direct and not held:
            placement, notes = self._as_they_are(working, predicted, one_set)
        else:
            working |= {} if "k" in self._inputs else {n: c for n, c in predicted.items() if n not in held}
            hints = [*hints, Rig(predicted)] if predicted else hints
            held = {name: working[name] for name in held}
            placement, notes = super()._place(working, one_set if modelled else sets, hints, held, progress)
        if placement:
            for name in placement.cameras.keys() & modelled:  # a rig's corrections describe its sensors
                placement.cameras[name] = replace(placement.cameras[name], depth=cameras[name].depth)
        return placement, notes

    def _as_they_are(
        self, cameras: dict[str, Camera], predicted: dict[str, Camera], sets: Sequence[FrameSet]
    ) -> tuple[Placement | None, dict[str, str]]:
        """The model has a pose even for a covered lens, so cameras that show nothing are still left out."""
        usable, notes = usable_views(cameras, sets, 1)
        notes |= dict.fromkeys(usable.keys() - predicted.keys(), _NO_ANSWER)
        placed = {name: predicted[name] for name in usable if name in predicted}
        if not placed:
            return None, notes
        poses = np.array([camera.room_from_camera for camera in placed.values()])
        survey = draw_survey(placed, {name: usable[name] for name in placed}, Detail(), self.device)
        return Placement(placed, torch.tensor(poses, dtype=torch.float32, device=self.device), survey), notes


def _one_view_each(cameras: dict[str, Camera], sets: Sequence[FrameSet]) -> dict[str, View]:
    """Of the first set that has the most cameras; for a camera that it lacks, of another."""
    fullest = sorted(sets, key=lambda frames: -len(frames.views))
    views = {}
    for name, camera in cameras.items():
        if view := next((frames.views[name] for frames in fullest if name in frames.views), None):
            camera.check(name, view)
            views[name] = view
    return views


def _as_predicted(camera: Camera, prediction: Prediction) -> Camera | None:
    """None if no camera could be like that."""
    K, size = prediction.K, np.array([camera.width, camera.height])
    focal, centre = K.diagonal()[:2] / camera.width, K[:2, 2] / size
    if not ((focal > _FOCAL_RANGE[0]) & (focal < _FOCAL_RANGE[1]) & (centre > 0) & (centre < 1)).all():
        return None
    try:
        return replace(camera, K=K, dist=prediction.dist, room_from_camera=prediction.world_from_camera)
    except InputError:
        return None
