"""MapAnything's depth for each frame, in place of a sensor's."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch

from ...geometry import Camera, DepthCorrection, FrameSet, Rig, View
from ...lift import FeatureCloud, Lifter, LifterSettings
from ..settings import BackendSettings
from .network import Network
from .predict import Prediction, has_depth, measured_depth, predict

_SHORTEST_BASELINE = 0.2  # metres; cameras that are closer together tell nothing of scale


class ModelDepthLifter:
    """Lifts with the rig as it is. The model runs only for sets in which some camera needs its depth."""

    def __init__(
        self, network: Network, backends: BackendSettings, rig: Rig, settings: LifterSettings, device: str
    ) -> None:
        self.rig, self._network, self._backends, self._settings, self._device = rig, network, backends, settings, device
        self._modelled: set[str] = set()
        self._lifter = Lifter(rig, settings, device)

    @torch.inference_mode()
    def step(self, frames: FrameSet) -> FeatureCloud:
        """The cloud of one set."""
        rig, frames = with_model_depth(self._network, self._backends, self.rig, frames)
        modelled = {name for name, camera in rig.cameras.items() if camera is not self.rig.cameras[name]}
        if modelled != self._modelled:
            self._modelled, self._lifter = modelled, Lifter(rig, self._settings, self._device)
        return self._lifter.step(frames)


def with_model_depth(network: Network, backends: BackendSettings, rig: Rig, frames: FrameSet) -> tuple[Rig, FrameSet]:
    """The set with the model's depth where it is wanted, and the rig without those sensors' corrections.

    The model is told the rig's lenses and poses, and its answer is scaled to fit, so that depth does not pulse.
    """
    views = {name: frames.views[name] for name in rig.placed if name in frames.views}
    for name, view in views.items():
        rig.cameras[name].check(name, view)
    modelled = modelled_cameras(backends, views)
    if not modelled:
        return rig, frames
    found = predict(network, rig.cameras, views, {"k", "pose", *backends.mapanything_inputs.split("+")})
    sensed = {name: view for name, view in views.items() if name not in modelled}
    scale = scale_to_sensors(found, rig.cameras, sensed) or _scale_to_poses(found, rig.cameras) or 1.0
    cameras, views = substituted(rig.cameras, views, {name: found[name].scaled(scale) for name in modelled})
    return replace(rig, cameras=cameras), FrameSet(frames.stamp_ns, views)


def modelled_cameras(backends: BackendSettings, views: Mapping[str, View]) -> list[str]:
    """Those whose depth is to be the model's."""
    return [name for name, view in views.items() if not (backends.keeps_sensor_depth and has_depth(view))]


def substituted(
    cameras: Mapping[str, Camera], views: Mapping[str, View], found: Mapping[str, Prediction]
) -> tuple[dict[str, Camera], dict[str, View]]:
    """The cameras and views with this depth, which needs no correction."""
    plain = {name: replace(cameras[name], depth=DepthCorrection()) for name in found}
    return {**cameras, **plain}, {**views, **{name: View(views[name].color, found[name].depth) for name in found}}


def scale_to_sensors(
    found: Mapping[str, Prediction], cameras: Mapping[str, Camera], views: Mapping[str, View]
) -> float | None:
    """The factor that brings the model's depth to that of these views' sensors, if they overlap."""
    ratios: list[np.ndarray] = [np.zeros(0)]
    for name, view in views.items():
        depth = found[name].depth
        measured = measured_depth(cameras[name], view, depth.shape)
        both = (depth > 0) & (measured > 0)
        ratios.append(measured[both] / depth[both])
    return float(np.median(joined)) if len(joined := np.concatenate(ratios)) else None


def _scale_to_poses(found: Mapping[str, Prediction], cameras: Mapping[str, Camera]) -> float | None:
    ours = np.array([np.asarray(cameras[name].room_from_camera)[:3, 3] for name in found])
    theirs = np.array([prediction.world_from_camera[:3, 3] for prediction in found.values()])
    spreads = [float(np.linalg.norm(points.std(0))) for points in (ours, theirs)]
    return spreads[0] / spreads[1] if all(2 * spread > _SHORTEST_BASELINE for spread in spreads) else None
