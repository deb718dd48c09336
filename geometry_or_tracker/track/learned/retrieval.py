"""Equation 6 of the paper: each track's nearest points of the fused cloud at several scales, and its lines of sight."""

import math

from ...kernels import Array, Span, items, kernel
from ...kernels.vectors import Vector, clamp, dot, minus, plus_times, single, vector, whole
from ...lift.cloud import FEATURES, decoded
from ..nearby import insert
from ..patches import FIRST_NORMAL, FIRST_TEXTURE
from ..sight import Cloud, Glance, depth_at, glance, pixel, point_at, project, towards, triple, unlikeness

PITCHES = (0.01, 0.04, 0.1)  # metres to which the cloud is thinned at each scale
SCALES, NEAREST = len(PITCHES), 6
FURTHEST = 0.3  # metres
POINT = 3 + FEATURES  # its offset from the track, then its features; all 0 where there is none
SIGHT, MEASURED = 50, 4  # numbers that describe one line of sight, and the one that says whether it has depth


@kernel
def retrieve(span: Span, cloud: Cloud, points: Array, squared: Array, index: Array, out: Array) -> None:
    """Fill `out` [N, SCALES, NEAREST, POINT], which is 0. `squared` and `index` [N, NEAREST] are workspace."""
    for n in items(span):
        centre = vector(points, n)
        for scale in range(SCALES):
            for rank in range(NEAREST):
                squared[n, rank], index[n, rank] = FURTHEST**2, -1
            for view in range(len(cloud.focal)):
                _offer(cloud, view, centre, PITCHES[scale], squared[n], index[n])
            for rank in range(NEAREST):
                if index[n, rank] >= 0:
                    found = out[n, scale, rank]
                    found[0], found[1], found[2] = minus(point_at(cloud, index[n, rank]), centre)
                    for channel in range(FEATURES):
                        found[3 + channel] = decoded(cloud.features[index[n, rank]], channel)


def _offer(cloud: Cloud, view: int, centre: Vector, pitch: float, squared: Array, index: Array) -> None:
    """Insert the nine points round the projection, in one thinned view, among the nearest so far."""
    seen = glance(cloud, view, centre)
    if seen.inside:
        stride = single(whole(clamp(pitch * cloud.focal[view] / seen.z + 0.5, 1.0, 1e3)))
        u, v = stride * single(whole(seen.u / stride + 0.5)), stride * single(whole(seen.v / stride + 0.5))
        for y in range(-1, 2):
            for x in range(-1, 2):
                at = pixel(cloud, view, u + stride * single(x), v + stride * single(y))
                offset = minus(point_at(cloud, at), centre)
                insert(squared, index, dot(offset, offset), at)


@kernel
def sight_lines(
    span: Span, cloud: Cloud, points: Array, normals: Array, surfaces: Array, looks: Array, out: Array
) -> None:
    """Fill `out` [N, V, SIGHT], which is 0, for the views that have the point in their image or just outside it.

    `normals` [N, 3] and `looks` [N, 5] are those of the tracks' starts, and `surfaces` the normals measured since.
    """
    for n in items(span):
        centre, normal = vector(points, n), vector(normals, n)
        for view in range(len(cloud.focal)):
            seen, line = glance(cloud, view, centre), out[n, view]
            margin = _margin(cloud, seen) * seen.z / cloud.focal[view]
            if seen.z < 0.1 or margin < -0.1:
                continue
            packed = cloud.features[pixel(cloud, view, seen.u, seen.v)]
            line[0], line[1], line[2] = 1.0, _squashed(margin / 0.03), 50.0 * seen.z / cloud.focal[view]
            line[3] = dot(towards(cloud, view, centre), normal)
            if seen.measured:
                line[MEASURED], line[5], line[6] = 1.0, _squashed(seen.gap / 0.02), _squashed(seen.gap / 0.15)
                line[7] = dot(triple(packed, FIRST_NORMAL), normal)
            line[8] = _squashed(math.sqrt(unlikeness(packed, looks[n, 3], looks[n, 4])) / 0.05)
            line[9] = _squashed(dot(triple(packed, FIRST_NORMAL), towards(cloud, view, centre)))
            line[10] = dot(towards(cloud, view, centre), vector(surfaces, n))
            _ring(cloud, view, centre, seen, 1.0, line[11:16])
            _ring(cloud, view, centre, seen, 3.0, line[16:21])
            _nearest_surface(cloud, view, centre, normal, seen, looks[n], line[21:26])
            _profile(cloud, view, centre, vector(surfaces, n), seen, looks[n], line[26:50])


def _margin(cloud: Cloud, seen: Glance) -> float:
    """Pixels from the image's border, which are negative outside it."""
    return min(seen.u, seen.v, single(cloud.width - 1) - seen.u, single(cloud.height - 1) - seen.v) + 0.5


def _squashed(value: float) -> float:
    return value / (1.0 + abs(value))


def _ring(cloud: Cloud, view: int, centre: Vector, seen: Glance, radius: float, shares: Array) -> None:
    """The shares of nine pixels round it that are far before, just before, at and behind it; then the best nearness."""
    for y in range(-1, 2):
        for x in range(-1, 2):
            at = pixel(cloud, view, seen.u + radius * single(x), seen.v + radius * single(y))
            depth, offset = depth_at(cloud, view, at), minus(point_at(cloud, at), centre)
            gap = depth - seen.z
            if depth > 0.0:
                shares[0 if gap < -0.15 else 1 if gap < -0.04 else 2 if gap < 0.04 else 3] += 1.0 / 9.0
                shares[4] = max(shares[4], 1.0 / (1.0 + dot(offset, offset) / (0.012 * radius) ** 2))


def _nearest_surface(
    cloud: Cloud, view: int, centre: Vector, normal: Vector, seen: Glance, look: Array, out: Array
) -> None:
    """Of the nearest of nine pixels: how far its plane lies above the point, its facing, and its texture."""
    least, best = 0.08**2, -1
    for y in range(-1, 2):
        for x in range(-1, 2):
            at = pixel(cloud, view, seen.u + single(x), seen.v + single(y))
            offset = minus(point_at(cloud, at), centre)
            if dot(offset, offset) < least:
                least, best = dot(offset, offset), at
    if best >= 0:
        packed = cloud.features[best]
        facing = triple(packed, FIRST_NORMAL)
        out[0] = _squashed(dot(minus(point_at(cloud, best), centre), facing) / 0.015)
        out[1], out[2] = dot(facing, normal), dot(facing, towards(cloud, view, centre))
        for level in range(2):
            out[3 + level] = 1.0 / (1.0 + ((decoded(packed, FIRST_TEXTURE + level) - look[level]) / 0.15) ** 2)


def _profile(cloud: Cloud, view: int, centre: Vector, normal: Vector, seen: Glance, look: Array, out: Array) -> None:
    """Four numbers for each of six pixels along the image of the normal, which crosses an outline if one is near."""
    u, v, _ = project(cloud, view, plus_times(centre, 0.01, normal))
    length = math.sqrt((u - seen.u) ** 2 + (v - seen.v) ** 2) + 1e-6
    for sample in range(6):
        step = single((1 << sample // 2) * (1 - sample % 2 * 2)) / length
        at = pixel(cloud, view, seen.u + step * (u - seen.u), seen.v + step * (v - seen.v))
        depth, packed = depth_at(cloud, view, at), cloud.features[at]
        out[4 * sample] = _squashed(math.sqrt(unlikeness(packed, look[3], look[4])) / 0.05)
        if depth > 0.0:
            out[4 * sample + 1], out[4 * sample + 2] = 1.0, _squashed((depth - seen.z) / 0.06)
            out[4 * sample + 3] = dot(triple(packed, FIRST_NORMAL), normal)
