"""An onlooker who sees the whole room, and the cloud as it looks from there."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import Rig
from .clouds import Cloud, upward
from .drawing import Picture
from .palette import BACKGROUND
from .shapes import poses

_DISTANCE = 3.0  # of the onlooker, in radii of the scene
_CEILING = 2.5  # metres
_MARGIN = 0.06  # of the picture, on each side
_LARGEST_SPLAT = 6  # pixels
_LIGHT = np.array([-0.36, -0.48, -0.8])  # towards it, in the onlooker's axes
_RGB = np.array([2**16, 2**8, 1])


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A pinhole camera."""

    size: tuple[int, int]  # width and height
    eye: NDArray[np.float64]  # [3] in the room frame
    axes: NDArray[np.float64]  # [3, 3]: its right, down and forward, as rows
    focal: float
    centre: NDArray[np.float64]  # [2]
    ceiling: float = np.inf  # z above which the cloud is cut away

    @classmethod
    def framing(
        cls, rig: Rig, cloud: Cloud, size: tuple[int, int], elevation: float = 42, turn: float = 25
    ) -> "Viewpoint":
        """From `elevation` degrees above and `turn` degrees beside the cameras, with them and the cloud in view."""
        cameras, up = poses(rig), upward(rig, cloud)
        points = cloud.xyz[cloud.measured][::7]
        points = points if len(points) else np.concatenate([cameras[:, :3, 3] + cameras[:, :3, i] for i in range(3)])
        axes = _axes(cameras, up, np.radians(elevation), np.radians(turn))
        middle = np.median(points, 0)
        radii = np.percentile(np.linalg.norm(points - middle, axis=1), 95)
        radius = max(radii, np.linalg.norm(cameras[:, :3, 3] - middle, axis=1).max(), 0.1)
        unit = cls(size, middle - _DISTANCE * radius * axes[2], axes, 1.0, np.zeros(2))
        extent = np.vstack([np.nanpercentile(unit.project(points)[0], [1, 99], 0), unit.project(cameras[:, :3, 3])[0]])
        focal = float((np.array(size) * (1 - 2 * _MARGIN) / np.maximum(np.ptp(extent, axis=0), 1e-3)).min())
        centre = np.array(size) / 2 - focal * (extent.min(0) + extent.max(0)) / 2
        return cls(size, unit.eye, axes, focal, centre, _CEILING if cloud.has_floor else np.inf)

    def project(self, points: NDArray) -> tuple[NDArray, NDArray]:
        """Pixels [..., 2] and depths [...] of points [..., 3]; NaN for those behind."""
        own = (points - self.eye.astype(points.dtype)) @ self.axes.T.astype(points.dtype)
        depth = np.where(own[..., 2] > 0.01, own[..., 2], np.nan)
        return own[..., :2] * (self.focal / depth)[..., None] + self.centre.astype(points.dtype), depth

    def paint(self, cloud: Cloud, colors: NDArray[np.uint8], relief: float) -> Picture:
        """The cloud in `colors` [V, P, 3], of which shading takes up to the share `relief`.

        Surfaces seen from behind are left out, which opens the near walls.
        """
        (width, height), (pixels, depth) = self.size, self.project(cloud.xyz)
        x, y = pixels[..., 0] + 0.5, pixels[..., 1] + 0.5
        facing = np.einsum("vpi,vpi->vp", cloud.xyz - self.eye.astype(np.float32), cloud.normals) < 0
        kept = facing & (cloud.xyz[..., 2] < self.ceiling) & (x >= 0) & (x < width) & (y >= 0) & (y < height)
        places, depth = y[kept].astype(int) * width + x[kept].astype(int), depth[kept]
        lit = 1 - relief * (1 - cloud.normals[kept] @ (_LIGHT @ self.axes).astype(np.float32)).clip(0, 1)
        shaded = (colors[kept] * lit[:, None]).astype(np.uint8)
        # Depth in the high bits and colour in the low ones: the least key in a pixel is what shows there.
        keys = np.floor(depth * 2000).astype(float) * 2**24 + shaded @ _RGB
        sides = np.ceil(1.5 * cloud.spacing[kept] * self.focal / depth).clip(2, _LARGEST_SPLAT).astype(int)
        nearest = np.full((height, width), 2.0**52 + BACKGROUND @ _RGB)
        for side in np.flatnonzero(np.bincount(sides)):
            layer = np.full(height * width, 2.0**53)
            np.minimum.at(layer, places[sides == side], keys[sides == side])
            nearest = np.minimum(nearest, cv2.erode(layer.reshape(height, width), np.ones((side, side), np.uint8)))
        return np.ascontiguousarray(nearest.astype("<u8").view(np.uint8).reshape(height, width, 8)[..., 2::-1])


def _axes(room_from_camera: NDArray, up: NDArray, elevation: float, turn: float) -> NDArray[np.float64]:
    """Heads the way that the cameras look, or the way of the first if they stand all round."""
    forwards = room_from_camera[:, :3, 2]
    sideways = np.cross([forwards.mean(0), forwards[0], -room_from_camera[0, :3, 1]], up)
    right = next(side / length for side in sideways if (length := np.linalg.norm(side)) > 0.4)
    right = np.cos(turn) * right + np.sin(turn) * np.cross(up, right)
    forward = np.cos(elevation) * np.cross(up, right) - np.sin(elevation) * up
    return np.stack([right, np.cross(forward, right), forward])
