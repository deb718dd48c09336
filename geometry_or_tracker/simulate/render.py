"""Exact colour and depth for one camera: the room is drawn once, and what moves is drawn over it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import Camera
from .patterns import Array, Atlas
from .raycast import PixelRays
from .room import Room
from .shading import Lighting, Shader, Skylight
from .shapes import Parts

_CELL = 0.04  # metres in the map of moving shadows
_CHUNK = 12_000  # pixels shaded at once, so that the work stays in the processor's cache


class Renderer:
    """For one pose of a camera and one light."""

    def __init__(self, camera: Camera, room: Room, atlas: Atlas, skylight: Skylight, lighting: Lighting) -> None:
        self.rays = PixelRays(camera)
        self._shader = Shader(atlas, skylight, lighting, self.rays.origin, float(camera.K[0, 0]))
        self._depth, seen = self.rays.cast(room.parts)
        self._color = np.zeros((*seen.shape, 3), np.float32)
        self._paint(self._color, room.parts, self._depth, seen)
        points = self.rays.points(np.minimum(self._depth, 100), np.arange(seen.size)).reshape(3, *seen.shape)
        self._cells = ((points[:2].transpose(1, 2, 0) - room.low[:2]) / _CELL).astype(np.float32, order="C")
        self._takes_shadow = (1 - points[2] / 1.3).clip(0, 1)

    def geometry(self, moving: Parts) -> tuple[Array, NDArray[np.int16]]:
        """Depth [H, W] in metres, and the moving part seen [H, W] or -1."""
        return self.rays.cast(moving, self._depth)

    def images(self, moving: Parts, shadows: Array) -> tuple[Array, Array]:
        """Colour [H, W, 3], about 0 to 1, and depth [H, W]."""
        depth, seen = self.geometry(moving)
        shade = cv2.remap(shadows, self._cells, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
        color = self._color * cv2.cvtColor(1 - shade * self._takes_shadow, cv2.COLOR_GRAY2RGB)
        self._paint(color, moving, depth, seen)
        return color, depth

    def _paint(self, color: Array, parts: Parts, depth: Array, seen: NDArray[np.int16]) -> None:
        covered = np.flatnonzero(seen >= 0)
        for start in range(0, len(covered), _CHUNK):
            pixels = covered[start : start + _CHUNK]
            index = seen.take(pixels).astype(np.intp)
            color.reshape(-1, 3)[pixels] = self._shader.colors(parts, index, self.rays.points(depth, pixels)).T


def moving_shadows(room: Room, moving: Parts, lighting: Lighting) -> Array:
    """How much darker each cell of the floor [Y, X] is. Higher parts throw softer shadows, farther from the light."""
    shape = np.ceil((room.high - room.low)[1::-1] / _CELL).astype(int)
    height = moving.centre[:, 2]
    places = (moving.centre[:, :2] - 0.3 * height[:, None] * lighting.key[:2] - room.low[:2]) / _CELL
    area = np.sort(moving.half, 1)[:, 1:].prod(1).clip(0, 0.05) * 3 / _CELL**2  # cells
    corner, share = np.floor(places).astype(int).clip(0, shape[::-1] - 2), places % 1
    cover = np.zeros(shape, np.float32)
    for weight, blur in ((np.exp(-height / 0.3), 2.0), (0.55 * (height < 2), 5.0)):
        layer = np.zeros(shape, np.float32)
        for dx, dy in np.ndindex(2, 2):  # spread over four cells, so that shadows glide
            amount = area * weight * np.abs(1 - dx - share[:, 0]) * np.abs(1 - dy - share[:, 1])
            np.add.at(layer, (corner[:, 1] + dy, corner[:, 0] + dx), amount)
        cover += cv2.GaussianBlur(layer, (0, 0), blur)
    return 0.5 * cover / (0.55 + cover)
