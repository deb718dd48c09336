"""Exact intersections of rays with parts. Vectors have their three components on the first axis."""

import numpy as np
from numpy.typing import NDArray

from ..geometry import Camera, lens
from .patterns import Array
from .shapes import Parts, Shape

_CORNERS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]).T  # [3, 8]


class PixelRays:
    """The rays of one placed camera, one through the centre of each pixel."""

    def __init__(self, camera: Camera) -> None:
        assert camera.room_from_camera is not None
        self.rotation, self.origin = camera.room_from_camera[:3, :3], camera.room_from_camera[:3, 3]
        rays = camera.rays(lens.pixel_grid(camera.height, camera.width)).numpy().T
        self.rays = np.ascontiguousarray(rays).reshape(3, camera.height, camera.width)  # camera frame, z = 1
        self._columns, self._rows = _spans(self.rays[0]), _spans(self.rays[1].T)

    def cast(self, parts: Parts, behind: Array | None = None) -> tuple[Array, NDArray[np.int16]]:
        """Depth [H, W] and the part seen [H, W]; -1 where none is nearer than the depth image `behind`."""
        depth = np.full(self.rays.shape[1:], np.inf, np.float32) if behind is None else behind.copy()
        seen = np.full(depth.shape, -1, np.int16)
        unit_from_room, tapers = parts.unit_from_room(), parts.taper.tolist()
        unit_from_camera = (unit_from_room @ self.rotation).astype(np.float32)
        origins = (unit_from_room @ (self.origin - parts.centre)[..., None]).astype(np.float32)
        middles = ((parts.centre - self.origin) @ self.rotation[:, 2]).tolist()
        with np.errstate(all="ignore"):
            for index, top, bottom, left, right in self._windows(parts):
                window = np.s_[top:bottom, left:right]
                directions = unit_from_camera[index] @ self.rays[:, top:bottom, left:right].reshape(3, -1)
                hit = _entry(parts.shape[index], origins[index], directions, tapers[index], middles[index])
                hit = hit.reshape(bottom - top, right - left)
                nearer = (hit < depth[window]) & (hit > 0)
                np.copyto(depth[window], hit, where=nearer)
                np.copyto(seen[window], index, where=nearer)
        return depth, seen

    def points(self, depth: Array, pixels: NDArray) -> Array:
        """Room points [3, M] seen at flat pixel indices [M] of a depth image."""
        points_camera = self.rays.reshape(3, -1).take(pixels, 1) * depth.take(pixels)
        return self.rotation.astype(np.float32) @ points_camera + self.origin.astype(np.float32)[:, None]

    def _windows(self, parts: Parts) -> list[list[int]]:
        """Index, top, bottom, left and right of each part that may be in view."""
        corners = parts.centre[..., None] + (parts.rotation * parts.bounds()[:, None]) @ _CORNERS
        x, y, z = (self.rotation.T @ (corners - self.origin[:, None])).transpose(1, 0, 2)
        top, bottom = _covered(self._rows, y, z)
        left, right = _covered(self._columns, x, z)
        windows = np.stack([np.arange(len(parts)), top, bottom, left, right], 1)
        return windows[(bottom > top) & (right > left) & (z.max(1) > 0)].tolist()


def unblocked(parts: Parts, origin: Array, points: Array, slack: float = 1e-3) -> NDArray[np.bool_]:
    """Whether the line from `origin` to each of the points [N, 3] is free, but for its last `slack` metres."""
    ranges = np.linalg.norm(points - origin, axis=1)
    directions, centres = (points - origin) / ranges[:, None], parts.centre - origin
    clear_of = np.square(centres).sum(1) - np.square(parts.bounds()).sum(1)  # squared tangent to the bounding sphere
    part, ray = np.nonzero(centres @ directions.T > np.where(clear_of > 0, np.abs(clear_of) ** 0.5, -np.inf)[:, None])
    unit_from_room, free = parts.unit_from_room(), np.ones(len(points), bool)
    origins = -(unit_from_room @ centres[..., None])[..., 0]
    for shape in Shape:
        chosen = parts.shape[part] == shape
        p, r = part[chosen], ray[chosen]
        with np.errstate(all="ignore"):
            hit = _entry(shape, origins[p].T, np.einsum("nij,nj->in", unit_from_room[p], directions[r]), parts.taper[p])
        free[r[(hit > 0) & (hit < ranges[r] - slack)]] = False
    return free


def _spans(coordinate: Array) -> tuple[Array, Array]:
    """Rising lower and upper bounds on each column of a ray coordinate, which the lens has bent."""
    return np.minimum.accumulate(coordinate.min(0)[::-1])[::-1], np.maximum.accumulate(coordinate.max(0))


def _covered(spans: tuple[Array, Array], x: Array, z: Array) -> tuple[NDArray, NDArray]:
    """First and past-the-last column that boxes with corners x, z [P, 8] can cover."""
    slope, ahead = x / np.where(z > 0, z, 1), z > 0
    low, high = np.where(ahead, slope, np.inf).min(1), np.where(ahead, slope, -np.inf).max(1)
    # A corner behind the lens opens the range on the side where the box crosses the plane z = 0.
    low = np.where((~ahead & (x < np.nan_to_num(low, posinf=0)[:, None] * z)).any(1), -np.inf, low)
    high = np.where((~ahead & (x > np.nan_to_num(high, neginf=0)[:, None] * z)).any(1), np.inf, high)
    return np.searchsorted(spans[1], low), np.searchsorted(spans[0], high, "right")


def _entry(shape: int, origin: Array, direction: Array, taper: Array | float, near: float = 0.0) -> Array:
    """The t at which origin + t * direction enters a unit shape; NaN for a miss.

    Solving from t = `near`, close to the part, keeps thin things exact in single precision.
    """
    if shape == Shape.BOX:
        inverse = 1 / direction
        low, high = (-1 - origin) * inverse, (1 - origin) * inverse
        enter = np.minimum(low, high).max(0)
        return np.where(enter <= np.maximum(low, high).min(0), enter, np.nan)
    (x, y, z), (dx, dy, dz) = origin + near * direction, direction
    if shape == Shape.BALL:
        a, b, c = dx * dx + dy * dy + dz * dz, x * dx + y * dy + z * dz, x * x + y * y + z * z - 1
        return near - (b + np.sqrt(b * b - a * c)) / a
    radius, growth = 1 + taper * z, taper * dz
    a, b, c = dx * dx + dy * dy - growth * growth, x * dx + y * dy - radius * growth, x * x + y * y - radius * radius
    side, cap = -(b + np.sqrt(b * b - a * c)) / a, -(np.sign(dz) + z) / dz
    on_cap = np.square(x + cap * dx) + np.square(y + cap * dy) <= np.square(radius + cap * growth)
    return near + np.where(on_cap, cap, np.where(np.abs(z + side * dz) <= 1, side, np.nan))
