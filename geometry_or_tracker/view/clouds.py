"""The fused cloud as plain arrays, for drawing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..geometry import FrameSet, Rig
from ..lift import Lifter, LifterSettings
from ..lift.cloud import NORMAL, decode_features
from .shapes import poses

_FLOOR_SHARE = 0.02  # of the points, at z = 0 and facing up, that show a frame to be z up


@dataclass(frozen=True, eq=False)
class Cloud:
    """A row of P points for each of the V placed cameras, in the room frame."""

    xyz: NDArray[np.float32]  # [V, P, 3] metres; NaN where nothing was measured
    rgb: NDArray[np.uint8]  # [V, P, 3]
    normals: NDArray[np.float32]  # [V, P, 3], facing the camera
    spacing: NDArray[np.float32]  # [V, P] metres between neighbours, on a surface that faces the camera

    @property
    def measured(self) -> NDArray[np.bool_]:
        """[V, P]."""
        return np.isfinite(self.xyz[..., 0])

    @property
    def has_floor(self) -> bool:
        """Whether the frame is z up, with a floor at 0. A given rig's need not be."""
        on_floor = (np.abs(self.xyz[..., 2]) < 0.1) & (self.normals[..., 2] > 0.9)
        return bool(on_floor.sum() > _FLOOR_SHARE * self.measured.sum())


class CloudMaker:
    """Lifts the placed cameras of one rig, about `points` points in all."""

    def __init__(self, rig: Rig, points: int) -> None:
        cameras = rig.placed.values()
        width = round((points / sum(camera.height / camera.width for camera in cameras)) ** 0.5)
        width = int(np.clip(min(width, max(camera.width for camera in cameras)), 32, 640))
        self.rig, self._lifter = rig, Lifter(rig, LifterSettings(cloud_width=width), "cpu")
        self._angles = np.array([[camera.width / width / camera.K[0, 0]] for camera in cameras], np.float32)

    def lift(self, frames: FrameSet) -> Cloud:
        """A camera that is missing from the set gives no points."""
        lifted = self._lifter.step(frames)
        planes = lifted.xyz, lifted.rgb, decode_features(lifted.features[..., NORMAL])
        xyz, rgb, normals = (plane.flatten(1, 2).contiguous().numpy() for plane in planes)
        room_from_camera = poses(self.rig).astype(np.float32)
        depth = ((xyz - room_from_camera[:, None, :3, 3]) @ room_from_camera[:, :3, 2:3])[..., 0]
        return Cloud(xyz, rgb, normals, depth * self._angles)


def upward(rig: Rig, cloud: Cloud) -> NDArray[np.float64]:
    """Which way to draw up [3]: z if there is a floor at 0, and else as the cameras suggest."""
    guess = -(poses(rig)[:, :3, 1] + 0.3 * poses(rig)[:, :3, 2]).mean(0)
    if cloud.has_floor or np.linalg.norm(guess) < 0.1:
        return np.array([0.0, 0.0, 1.0])
    return guess / np.linalg.norm(guess)
