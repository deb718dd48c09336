"""The points of the cloud around a node, as one camera saw them, kept in that node's own frame."""

import math

import torch
from torch import Tensor

from ..kernels import Array
from ..kernels.vectors import Matrix, Vector, clamp, dot, matrix, minus, plus_times, single, times, turned_back, whole
from ..lift.cloud import NORMAL, TEXTURE, decoded
from .sight import BLUE, RED, Cloud, off_floor, pixel, point_at, project, triple, unlikeness

POINTS = 24  # of a patch
PITCH = 0.03  # metres between them, where the pixels are that fine
RADIUS = 3.75  # pitches from the node, in 3D, at which a point's weight reaches 0
OTHER_COLOUR = 0.3  # the weight of a point whose tint is not the node's, and which may be on something else
MIN_WEIGHT = 1.5  # of a whole patch

# A patch is [CHANNELS, POINTS]: offset in metres, normal, weight (0 to 1, falling with distance from the node), tint,
# and for each level of texture its value and its gradient per metre.
OFFSET, FACING, WEIGHT, TINTS, LEVELS, CHANNELS = 0, 3, 6, 7, 9, 21
FINE, MEDIUM, COARSE = range(3)  # levels of texture; the last is plain brightness
FIRST_NORMAL, FIRST_TEXTURE = NORMAL.start, TEXTURE.start


def pattern(step: int, device: torch.device) -> Tensor:
    """[2, POINTS] a disc of unit pitch. It turns from step to step, so that no pixel's noise is used for ever."""
    number = torch.arange(POINTS, device=device)
    angle = number * (math.pi * (3 - 5**0.5)) + 0.7 * step % math.tau
    return torch.stack([angle.cos(), angle.sin()]) * (number / math.pi).sqrt()


def read(patch: Array, channel: int, p: int) -> Vector:
    """For kernels: three channels of one point."""
    return patch[channel, p], patch[channel + 1, p], patch[channel + 2, p]


def _write(patch: Array, channel: int, p: int, values: Vector) -> None:
    patch[channel, p], patch[channel + 1, p], patch[channel + 2, p] = values


def retrieve(
    cloud: Cloud, view: int, centre: Vector, rotation: Matrix, tint: Array, grounded: bool, disc: Array, patch: Array
) -> float:
    """For kernels: fill `patch` with a node's 3D neighbourhood among one view's points. Gives its total weight.

    The floor is left out, unless the node is `grounded`: a part of it.
    """
    u0, v0, z = project(cloud, view, centre)
    pitch = clamp(PITCH * cloud.focal[view] / z, 1.0, 1e3)
    radius = RADIUS * pitch * z / cloud.focal[view]
    rows = matrix(cloud.image_from_room, view)
    to_u, to_v, to_z = turned_back(rotation, rows[0]), turned_back(rotation, rows[1]), turned_back(rotation, rows[2])
    total = 0.0
    for p in range(POINTS):
        wanted_u, wanted_v = u0 + pitch * disc[0, p], v0 + pitch * disc[1, p]
        u = single(whole(clamp(wanted_u + 0.5, 1.0, single(cloud.width - 2))))
        v = single(whole(clamp(wanted_v + 0.5, 1.0, single(cloud.height - 2))))
        index = pixel(cloud, view, u, v)
        point, packed = point_at(cloud, index), cloud.features[index]
        offset = minus(point, centre)
        weight = 1.0 - dot(offset, offset) / radius**2 if grounded | off_floor(cloud, point) else 0.0
        if weight <= 0.0 or abs(u - wanted_u) > 0.51 or abs(v - wanted_v) > 0.51:
            weight, offset = 0.0, (0.0, 0.0, 0.0)
        weight *= OTHER_COLOUR + (1.0 - OTHER_COLOUR) / (1.0 + unlikeness(packed, tint[0], tint[1]) / 0.0025)
        total += weight
        _write(patch, OFFSET, p, turned_back(rotation, offset))
        _write(patch, FACING, p, turned_back(rotation, triple(packed, FIRST_NORMAL)))
        _write(patch, WEIGHT, p, (weight, decoded(packed, RED), decoded(packed, BLUE)))
        # How u and v change as the point moves along the node's axes, halved for the central differences.
        by_u, by_v = times(0.5 / z, plus_times(to_u, -u, to_z)), times(0.5 / z, plus_times(to_v, -v, to_z))
        left, right = cloud.features[index - 1], cloud.features[index + 1]
        up, down = cloud.features[index - cloud.width], cloud.features[index + cloud.width]
        for level in range(3):
            channel = FIRST_TEXTURE + level
            du, dv = decoded(right, channel) - decoded(left, channel), decoded(down, channel) - decoded(up, channel)
            patch[LEVELS + 4 * level, p] = decoded(packed, channel)
            _write(patch, LEVELS + 4 * level + 1, p, plus_times(times(du, by_u), dv, by_v))
    return total
