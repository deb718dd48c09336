"""ICP of one upright body from many starts at once. It may shift, and turn about the vertical."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..kernels import Array, Span, items, kernel
from ..kernels.vectors import (
    ZERO,
    Matrix,
    Vector,
    clamp,
    cross,
    dot,
    minus,
    plus,
    plus_outer,
    plus_times,
    put,
    rotation,
    single,
    times,
    turned,
    vector,
)

NORMAL_WORTH, TINT_WORTH = 0.08, 0.6  # metres that a unit of difference in each counts as
ACROSS = 0.15  # the weight of a miss along a surface, beside that of one off it
INDEX_BITS = 14
MAX_TARGETS = 1 << INDEX_BITS
FINENESS, FURTHEST = 2.0**18, 0.49  # steps in a square metre, and square metres, that fit beside an index in 31 bits


class Tries(NamedTuple):
    """H places for a body of S nodes."""

    yaw: Array  # [H] radians
    place: Array  # [H, 3] of the body's centre
    distance: Array  # [H, S] from each node to its most similar surfel
    match: Array  # [H, S] that surfel


def signatures(position: Tensor, normal: Tensor, tint: Tensor) -> Tensor:
    """[8, N] in which distance, as metres, says how unlike two surfels are."""
    return torch.cat([position.T, NORMAL_WORTH * normal.T, TINT_WORTH * tint.T]).contiguous()


def settle(body: Tensor, target: Tensor, up: Tensor, yaw: Tensor, place: Tensor, scales: tuple[float, ...]) -> Tries:
    """One iteration for each tolerance in `scales`, of a body's `signatures` about its centre onto the target's."""
    shape = len(yaw), body.shape[1]
    tries = Tries(yaw.clone(), place.contiguous().clone(), yaw.new_empty(shape), yaw.new_empty(shape, dtype=torch.long))
    _settle(len(yaw), body.contiguous(), target, up[None], yaw.new_tensor(scales), tries)
    return tries


@kernel
def _settle(span: Span, body: Array, target: Array, vertical: Array, scales: Array, tries: Tries) -> None:
    up = vector(vertical, 0)
    for h in items(span):
        for iteration in range(len(scales) + 1):  # the last only pairs
            turn, place = rotation(times(tries.yaw[h], up)), vector(tries.place, h)
            scale = scales[min(iteration, len(scales) - 1)]
            shifts, mixed, force, turns, torque, total = (ZERO, ZERO, ZERO), ZERO, ZERO, 0.01, 0.0, 0.0
            for s in range(body.shape[1]):
                arm = turned(turn, _column(body, 0, s))
                at, facing = plus(arm, place), turned(turn, _column(body, 3, s))
                match, squared = _most_similar(target, at, facing, body[6, s], body[7, s])
                tries.match[h, s], tries.distance[h, s] = match, math.sqrt(squared)
                weight, lever = 1.0 / (1.0 + squared / scale**2) ** 2, cross(up, arm)
                plane, miss = times(1.0 / NORMAL_WORTH, _column(target, 3, match)), minus(_column(target, 0, match), at)
                resisted = times(weight, plus_times(times(ACROSS, lever), dot(plane, lever), plane))
                pull = times(weight, plus_times(times(ACROSS, miss), dot(plane, miss), plane))
                shifts, mixed, force = (
                    plus_outer(shifts, times(weight, plane), plane),
                    plus(mixed, resisted),
                    plus(force, pull),
                )
                turns, torque, total = turns + dot(lever, resisted), torque + dot(lever, pull), total + weight
            if iteration < len(scales):
                shifts = plus_outer(shifts, times(total, up), up)  # rising is resisted
                free, coupled = (
                    _solve(shifts, ACROSS * total + 0.01, force),
                    _solve(shifts, ACROSS * total + 0.01, mixed),
                )
                yaw = (torque - dot(mixed, free)) / (turns - dot(mixed, coupled))
                tries.yaw[h] += yaw
                put(tries.place, h, plus_times(plus(place, free), -yaw, coupled))


def _column(planes: Array, first: int, column: int) -> Vector:
    return planes[first, column], planes[first + 1, column], planes[first + 2, column]


def _most_similar(target: Array, at: Vector, facing: Vector, red: float, blue: float) -> tuple[int, float]:
    """A column and its squared distance. They share one integer, since a plain minimum can be vectorized."""
    least: Any = np.int32(2**31 - 1)
    for column in range(target.shape[1] & 0xFFFF):
        apart, askew = minus(_column(target, 0, column), at), minus(_column(target, 3, column), facing)
        squared = (
            dot(apart, apart) + dot(askew, askew) + (target[6, column] - red) ** 2 + (target[7, column] - blue) ** 2
        )
        least = min(least, np.int32(np.int32(clamp(squared, 0.0, FURTHEST) * FINENESS) << INDEX_BITS | column))
    return least & MAX_TARGETS - 1, single(least >> INDEX_BITS) / FINENESS


def _solve(m: Matrix, diagonal: float, b: Vector) -> Vector:
    """x in (m + diagonal I) x = b, for a symmetric m."""
    x, y, z = plus(m[0], (diagonal, 0.0, 0.0)), plus(m[1], (0.0, diagonal, 0.0)), plus(m[2], (0.0, 0.0, diagonal))
    return times(1.0 / dot(x, cross(y, z)), turned((cross(y, z), cross(z, x), cross(x, y)), b))
