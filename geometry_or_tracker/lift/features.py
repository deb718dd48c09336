"""Kernels that describe and back-project each pixel. `cloud.py` names the features, `sampling.py` the planes."""

import math
from typing import NamedTuple

from ..kernels import Array, Span, kernel, lanes, rows
from ..kernels.vectors import Vector, matrix, plus_times, single, turned, unit, vector
from .cloud import encoded
from .sampling import MARGIN, below

CONTRAST_GAIN = 12.0  # slope of the texture feature by log brightness
REACH = 2  # pixels to those that a pixel is contrasted with
NAN = math.nan
LOG_MIDDLE, LOG_RANGE = 3.83, 1.75  # log brightness runs from log 8 to log 263


class Grids(NamedTuple):
    """Of V views."""

    pinhole: Array  # [V, 4] fx, fy, cx, cy
    rotation: Array  # [V, 3, 3] room_from_camera
    origin: Array  # [V, 3] metres
    slope: Array  # [V] the largest step between the pixels of one surface, as a share of depth


@kernel
def contrast(span: Span, depth: Array, light: Array, slopes: Array, fine: Array, blurred: Array) -> None:
    """Contrast in -1..1 with nearby pixels of the same surface, which is free of exposure, shading and outlines.

    Also blurs the log brightness `light` vertically.
    """
    for row in rows(span):
        view, y = divmod(row, depth.shape[1] - 2 * MARGIN)
        y, z, b, slope = y + MARGIN, depth[view], light[view], slopes[view] * 1.2
        up, down, out = y - REACH, y + REACH, fine[view, y]
        for lane in lanes(depth.shape[2] - 2 * MARGIN):
            x = lane + MARGIN
            left, right, own, limit = x - REACH, x + REACH, z[y, x], z[y, x] * slope
            across, upright = _same(z[y, left], z[y, right], own, limit), _same(z[up, x], z[down, x], own, limit)
            falling = _same(z[up, left], z[down, right], own, limit)
            rising = _same(z[down, left], z[up, right], own, limit)
            total = across * (b[y, left] + b[y, right]) + upright * (b[up, x] + b[down, x])
            total += falling * (b[up, left] + b[down, right]) + rising * (b[down, left] + b[up, right])
            count = across + upright + falling + rising
            value = CONTRAST_GAIN * (b[y, x] * count - 0.5 * total) / (count if count > 2.0 else 2.0)
            out[x] = value / (1.0 + abs(value))
        out = blurred[view, y]
        for x in lanes(depth.shape[2]):
            out[x] = _tent(b[y - 3, x], b[y - 2, x], b[y - 1, x], b[y, x], b[y + 1, x], b[y + 2, x], b[y + 3, x])


def _same(a: float, b: float, own: float, limit: float) -> float:
    return 1.0 if (abs(a - own) < limit) & (abs(b - own) < limit) else 0.0


def _tent(a: float, b: float, c: float, d: float, e: float, f: float, g: float) -> float:
    return (a + g + 2.0 * (b + f) + 3.0 * (c + e) + 4.0 * d) / 16.0


@kernel
def describe(span: Span, grids: Grids, depth: Array, fine: Array, blurred: Array, xyz: Array, features: Array) -> None:
    """Room points `xyz` [V, H, 3 W], and the normal and texture of `features` [V, H, W], which hold the tint."""
    _, height, width = features.shape
    for row in rows(span):
        view, line = divmod(row, height)
        fx, fy, cx, cy = grids.pinhole[view, 0], grids.pinhole[view, 1], grids.pinhole[view, 2], grids.pinhole[view, 3]
        rotation, origin, slope = matrix(grids.rotation, view), vector(grids.origin, view), grids.slope[view]
        y, z, f, b = line + MARGIN, depth[view], fine[view], blurred[view, line + MARGIN]
        ray_y, points, packed = (single(line) - cy) / fy, xyz[view, line], features[view, line]
        for lane in lanes(width):
            x, ray_x = lane + MARGIN, (single(lane) - cx) / fx
            top, middle, bottom = _three(z, y - 1, x), _three(z, y, x), _three(z, y + 1, x)
            left, right = (top[0], middle[0], bottom[0]), (top[2], middle[2], bottom[2])
            rise_x = fx * _rise(top, middle, bottom, slope)
            rise_y = fy * _rise(left, (top[1], middle[1], bottom[1]), right, slope)
            normal = turned(rotation, unit((rise_x, rise_y, -(middle[1] + rise_x * ray_x + rise_y * ray_y))))
            medium = _smooth((_smooth(_three(f, y - 1, x)), _smooth(_three(f, y, x)), _smooth(_three(f, y + 1, x))))
            coarse = (_tent(b[x - 3], b[x - 2], b[x - 1], b[x], b[x + 1], b[x + 2], b[x + 3]) - LOG_MIDDLE) / LOG_RANGE
            packed[lane] |= _bytes(normal) | _bytes((f[y, x], medium, coarse)) << 24
        for lane in lanes(width):
            own, ray = z[y, lane + MARGIN], turned(rotation, ((single(lane) - cx) / fx, ray_y, 1.0))
            point = plus_times(origin, own if own > 0.0 else NAN, ray)
            points[3 * lane], points[3 * lane + 1], points[3 * lane + 2] = point


def _three(plane: Array, y: int, x: int) -> Vector:
    return plane[y, x - 1], plane[y, x], plane[y, x + 1]


def _smooth(values: Vector) -> float:
    return 0.25 * (values[0] + values[2]) + 0.5 * values[1]


def _rise(before: Vector, middle: Vector, after: Vector, slope: float) -> float:
    """Metres a pixel along three parallel lines of depths, leaving out the steps between surfaces."""
    a, b, c = _steps(before, slope), _steps(middle, slope), _steps(after, slope)
    return _smooth((a[0], b[0], c[0])) / (_smooth((a[1], b[1], c[1])) + 1e-12)


def _steps(z: Vector, slope: float) -> tuple[float, float]:
    first, second = below(abs(z[1] - z[0]), z[1] * slope), below(abs(z[2] - z[1]), z[2] * slope)
    return first * (z[1] - z[0]) + second * (z[2] - z[1]), first + second


def _bytes(values: Vector) -> int:
    return encoded(values[0]) | encoded(values[1]) << 8 | encoded(values[2]) << 16
