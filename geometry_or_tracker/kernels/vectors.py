"""Small vectors and matrices for kernels, as tuples, which stay in registers. A matrix is its three rows."""

import math
from typing import Any

import numpy as np

from .primitives import Array

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]
ZERO = (0.0, 0.0, 0.0)


def vector(array: Array, row: int) -> Vector:
    """From [N, 3]."""
    return array[row, 0], array[row, 1], array[row, 2]


def matrix(array: Array, row: int) -> Matrix:
    """From [N, 3, 3], or the left of [N, 3, 4]."""
    rows = array[row]
    return vector(rows, 0), vector(rows, 1), vector(rows, 2)


def put(array: Array, row: int, a: Vector) -> None:
    """Into [N, 3]."""
    array[row, 0], array[row, 1], array[row, 2] = a


def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def times(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


def plus_times(a: Vector, factor: float, b: Vector) -> Vector:
    """a + factor b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def unit(a: Vector) -> Vector:
    return times(1.0 / math.sqrt(dot(a, a) + 1e-20), a)


def turned(m: Matrix, a: Vector) -> Vector:
    """m a."""
    return dot(m[0], a), dot(m[1], a), dot(m[2], a)


def turned_back(m: Matrix, a: Vector) -> Vector:
    """The transpose of m, times a."""
    return plus_times(plus_times(times(a[0], m[0]), a[1], m[1]), a[2], m[2])


def plus_outer(m: Matrix, a: Vector, b: Vector) -> Matrix:
    """m + a b^T."""
    return plus_times(m[0], a[0], b), plus_times(m[1], a[1], b), plus_times(m[2], a[2], b)


def rotation(turn: Vector) -> Matrix:
    """From axis times angle, in radians."""
    angle = math.sqrt(dot(turn, turn) + 1e-20)
    cosine, (x, y, z) = math.cos(angle), times(math.sin(angle) / angle, turn)
    along = times((1.0 - cosine) / (angle * angle), turn)
    return plus_outer(((cosine, -z, y), (z, cosine, -x), (-y, x, cosine)), along, turn)


def single(number: int) -> Any:
    """As a float32. Mixing an integer into arithmetic would make that float64."""
    return np.float32(np.int32(number))


def whole(value: float) -> Any:
    """Rounded towards 0, by way of 32 bits, which a CPU can vectorize."""
    return np.int64(np.int32(value))


def clamp(value: float, low: float, high: float) -> float:
    """NaN becomes `low`, so that an index made from it is safe."""
    value = value if value > low else low
    return value if value < high else high
