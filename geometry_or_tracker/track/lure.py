"""A node that the cameras find in thin air is drawn to the nearest surface of its colour.

Patches only compare along lines of sight, so they say nothing once a quick foot or hand has outrun its guess.
"""

from ..kernels import Array, Span, items, kernel
from ..kernels.vectors import Vector, clamp, dot, minus, single, vector
from .sight import Cloud, glance, off_floor, pixel, point_at, unlikeness

REACH = 0.25  # metres
STEPS = 4  # pixels tried on each side, over that reach
TINT = 0.05  # a difference that counts as much as the whole reach
NOISE = 0.02  # metres
CLEAR = 0.06  # metres in front of a surface


@kernel
def lure(span: Span, cloud: Cloud, position: Array, tint: Array, free: Array, equations: Array) -> None:
    """Add the pull to the `equations` [N, 6, 7] of the `free` nodes [N]."""
    for n in items(span):
        centre = vector(position, n)
        if not (free[n] and _in_thin_air(cloud, centre, tint[n])):
            continue
        least, best = 1.0, centre
        for view in range(len(cloud.focal)):
            seen = glance(cloud, view, centre)
            pitch = clamp(REACH * cloud.focal[view] / (seen.z * single(STEPS)), 1.0, 1e3)
            for y in range(-STEPS, STEPS + 1 if seen.inside else -STEPS):
                for x in range(-STEPS, STEPS + 1):
                    index = pixel(cloud, view, seen.u + pitch * single(x), seen.v + pitch * single(y))
                    point = point_at(cloud, index)
                    cost = dot(minus(point, centre), minus(point, centre)) / REACH**2
                    cost += unlikeness(cloud.features[index], tint[n, 0], tint[n, 1]) / TINT**2
                    if cost < least and off_floor(cloud, point):
                        least, best = cost, point
        miss = minus(best, centre)
        weight = (1.0 - least) / (NOISE**2 * (dot(miss, miss) + 1e-4))
        for i in range(3):
            equations[n, i, 6] += weight * miss[i] * dot(miss, miss)
            for j in range(3):
                equations[n, i, j] += weight * miss[i] * miss[j]


def _in_thin_air(cloud: Cloud, centre: Vector, tint: Array) -> bool:
    """Some camera sees past it, and none has it on a surface of its colour."""
    exposed = False
    for view in range(len(cloud.focal)):
        seen = glance(cloud, view, centre)
        index = pixel(cloud, view, seen.u, seen.v)
        solid = off_floor(cloud, point_at(cloud, index))
        alike = unlikeness(cloud.features[index], tint[0], tint[1]) < TINT**2
        if seen.measured and solid and alike and abs(seen.gap) < CLEAR:
            return False
        exposed |= seen.measured & ((seen.gap > CLEAR) | (not solid))
    return exposed
