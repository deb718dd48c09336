"""For kernels: look-ups in a cloud. Each view is an image, so projection finds a point's neighbours without a tree."""

from typing import NamedTuple

from ..kernels import Array
from ..kernels.vectors import Vector, clamp, dot, matrix, minus, single, unit, vector, whole
from ..lift.cloud import TINT, decoded

NOWHERE = 1e3  # metres; every coordinate of a pixel that measured nothing
RED, BLUE = TINT.start, TINT.start + 1


class Cloud(NamedTuple):
    """P points in V views. An index counts pixels through all views."""

    xyz: Array  # [P, 3] metres; NaN where nothing was measured
    features: Array  # [P] all eight bytes as one integer
    image_from_room: Array  # [V, 3, 4]
    origin: Array  # [V, 3]
    focal: Array  # [V] pixels
    floor: Array  # [4] its normal, and the height along that below which a point belongs to it
    height: int
    width: int


class Glance(NamedTuple):
    """How one view sees one point."""

    u: float
    v: float
    z: float  # the point's own depth, metres
    gap: float  # the pixel's depth minus z: negative behind a surface, positive in free space
    inside: bool  # it projects into the image
    measured: bool  # and that pixel has depth


def project(cloud: Cloud, view: int, point: Vector) -> Vector:
    """u, v and z."""
    turn, shift = matrix(cloud.image_from_room, view), cloud.image_from_room[view]
    z = dot(turn[2], point) + shift[2, 3]
    scale = 1.0 / (z if z > 0.01 else 0.01)
    return (dot(turn[0], point) + shift[0, 3]) * scale, (dot(turn[1], point) + shift[1, 3]) * scale, z


def pixel(cloud: Cloud, view: int, u: float, v: float) -> int:
    """The nearest one's index; the border for what lies outside."""
    row = whole(clamp(v + 0.5, 0.0, single(cloud.height - 1)))
    return (view * cloud.height + row) * cloud.width + whole(clamp(u + 0.5, 0.0, single(cloud.width - 1)))


def point_at(cloud: Cloud, index: int) -> Vector:
    """In the room frame."""
    point = vector(cloud.xyz, index)
    return point if point[0] == point[0] else (NOWHERE, NOWHERE, NOWHERE)


def depth_at(cloud: Cloud, view: int, index: int) -> float:
    """Metres along the camera's axis; 0 = none."""
    rows = cloud.image_from_room[view]
    depth = dot(vector(rows, 2), vector(cloud.xyz, index)) + rows[2, 3]
    return depth if depth > 0.0 else 0.0


def off_floor(cloud: Cloud, point: Vector) -> bool:
    return dot((cloud.floor[0], cloud.floor[1], cloud.floor[2]), point) > cloud.floor[3]


def triple(packed: int, first: int) -> Vector:
    """Three of a point's features."""
    return decoded(packed, first), decoded(packed, first + 1), decoded(packed, first + 2)


def unlikeness(packed: int, red: float, blue: float) -> float:
    """The squared distance of a point's tint from this one."""
    return (decoded(packed, RED) - red) ** 2 + (decoded(packed, BLUE) - blue) ** 2


def between_pixels(cloud: Cloud, view: int, u: float, v: float, channel: int) -> float:
    """One feature, interpolated."""
    u, v = clamp(u, 0.0, single(cloud.width) - 1.001), clamp(v, 0.0, single(cloud.height) - 1.001)
    x, y = whole(u), whole(v)
    at, across, down = (view * cloud.height + y) * cloud.width + x, u - single(x), v - single(y)
    a, b = decoded(cloud.features[at], channel), decoded(cloud.features[at + 1], channel)
    c, d = decoded(cloud.features[at + cloud.width], channel), decoded(cloud.features[at + cloud.width + 1], channel)
    top = a + across * (b - a)
    return top + down * (c + across * (d - c) - top)


def glance(cloud: Cloud, view: int, point: Vector) -> Glance:
    u, v, z = project(cloud, view, point)
    inside = (z > 0.1) & (u > -0.5) & (u < single(cloud.width) - 0.5) & (v > -0.5) & (v < single(cloud.height) - 0.5)
    depth = depth_at(cloud, view, pixel(cloud, view, u, v))
    return Glance(u, v, z, depth - z, inside, inside & (depth > 0.0))


def towards(cloud: Cloud, view: int, point: Vector) -> Vector:
    """The unit vector to the camera."""
    return unit(minus(vector(cloud.origin, view), point))
