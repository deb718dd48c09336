"""How far patches are from a cloud, as normal equations in the motion of their nodes.

Point-to-plane and texture terms. Their Jacobians come from the patches, so an iteration only samples the cloud.
"""

from typing import NamedTuple

from ..kernels import Array, Span, items, kernel
from ..kernels.vectors import (
    ZERO,
    Matrix,
    Vector,
    cross,
    dot,
    matrix,
    minus,
    plus,
    plus_outer,
    plus_times,
    times,
    turned,
    vector,
)
from .memory import RECENT, SLOTS, Patches
from .nodes import Poses
from .patches import COARSE, FACING, FIRST_TEXTURE, LEVELS, MEDIUM, OFFSET, POINTS, TINTS, WEIGHT, read
from .sight import NOWHERE, Cloud, between_pixels, off_floor, pixel, point_at, project, unlikeness

TEXTURE_NOISE = (0.25, 0.1, 0.05)  # of each level
DEPTH_NOISE = 0.006  # metres along the normal
SLACK = 0.004  # metres more for a keyframe's age, and again if another camera took it
MATCH_DISTANCE, MATCH_TINT = 0.035, 0.05  # at which a point's weight halves
FOUND_DISTANCE, FOUND_TINT = 0.05, 0.12  # at which it counts as half found; real cameras disagree this much
RECENT_WEIGHT, KEYFRAME_WEIGHT = 0.3, 0.5  # below 1, as neighbouring patches share their points
RECENT_TEXTURE, KEYFRAME_TEXTURE = 1.5, 0.45  # shading changes as a surface turns away from its keyframe
MATCH, ALONG, SHADE, SHARE, SAMPLED = range(5)  # what is noted of each point of a patch, and how many things that is


class Alignment(NamedTuple):
    """Of N nodes, during one step."""

    target: Array  # [N, SLOTS] the view that each patch is compared with, if not negative
    held: Array  # [N] at rest
    grounded: Array  # [N] part of the floor
    samples: Array  # [N, SAMPLED, POINTS] workspace
    equations: Array  # [N, 6, 7] H beside g, with H (shift, turn) = g
    found: Array  # [N, 4] as in `Nodes`


@kernel
def align(
    span: Span, cloud: Cloud, patches: Patches, poses: Poses, level: int, looseness: float, out: Alignment
) -> None:
    """`looseness` multiplies the tolerances. Keyframes join once the level of texture is not coarse."""
    reach = MATCH_DISTANCE * looseness**0.7
    for n in items(span):
        centre, rotation = vector(poses.position, n), matrix(poses.rotation, n)
        samples, equations = out.samples[n], out.equations[n]
        for i in range(4):
            out.found[n, i] = -1.0
        for i in range(6):
            for j in range(7):
                equations[i, j] = 0.0
        for slot in range(RECENT if level == COARSE else SLOTS):
            view, patch = out.target[n, slot], patches.pool[patches.home[n], slot]
            if view < 0:
                continue
            if slot < RECENT:  # blurred brightness takes in whatever passes in front of a node at rest
                kind, own_level, weight, slack = 0, level, RECENT_WEIGHT, 0.0
                trust = RECENT_TEXTURE if level != COARSE else 0.0 if out.held[n] else 1.0
            else:
                kind, own_level, weight, trust = 1, MEDIUM, KEYFRAME_WEIGHT, KEYFRAME_TEXTURE
                slack = SLACK if patches.camera[n, slot] == view else 2.0 * SLACK
            _sample(cloud, view, patch, centre, rotation, own_level, reach, out.grounded[n], samples)
            found, mean, agreement = _summary(patch, own_level, samples)
            out.found[n, kind] = max(out.found[n, kind], found)
            out.found[n, kind + 2] = max(out.found[n, kind + 2], agreement)
            noise = DEPTH_NOISE * looseness + slack
            _accumulate(patch, rotation, own_level, samples, noise, mean, weight, weight * trust * agreement, equations)


def _sample(
    cloud: Cloud,
    view: int,
    patch: Array,
    centre: Vector,
    rotation: Matrix,
    level: int,
    reach: float,
    grounded: bool,
    samples: Array,
) -> None:
    """What the cloud shows where each point of the patch should be."""
    for p in range(POINTS):
        point = plus(centre, turned(rotation, read(patch, OFFSET, p)))
        u, v, _ = project(cloud, view, point)
        index = pixel(cloud, view, u, v)
        shown = point_at(cloud, index)
        miss = minus(shown, point) if grounded | off_floor(cloud, shown) else (NOWHERE, 0.0, 0.0)
        apart, unlike = dot(miss, miss), unlikeness(cloud.features[index], patch[TINTS, p], patch[TINTS + 1, p])
        samples[MATCH, p] = patch[WEIGHT, p] / ((1.0 + (apart / reach**2) ** 2) * (1.0 + unlike / MATCH_TINT**2))
        samples[ALONG, p] = dot(miss, turned(rotation, read(patch, FACING, p)))
        samples[SHADE, p] = patch[LEVELS + 4 * level, p] - between_pixels(cloud, view, u, v, FIRST_TEXTURE + level)
        samples[SHARE, p] = patch[WEIGHT, p] / (1.0 + (apart / FOUND_DISTANCE**2 + unlike / FOUND_TINT**2) ** 2)


def _summary(patch: Array, level: int, samples: Array) -> Vector:
    """The share of the patch that was found, the change of exposure, and how much its texture counts.

    A pattern that matches is paint; one that does not is noise, or shading that stays with the light.
    """
    whole = found = matched = shade = signal = error = 0.0
    for p in range(POINTS):
        weight = samples[MATCH, p]
        whole, found, matched = whole + patch[WEIGHT, p], found + samples[SHARE, p], matched + weight
        shade += weight * samples[SHADE, p]
        signal += weight * patch[LEVELS + 4 * level, p] ** 2
        error += weight * samples[SHADE, p] ** 2
    if level == COARSE:
        return found / whole, shade / (matched + 1e-3), 1.0
    return found / whole, 0.0, (signal / (signal + error + 1e-6)) ** 3


def _accumulate(
    patch: Array,
    rotation: Matrix,
    level: int,
    samples: Array,
    noise: float,
    exposure: float,
    depth_weight: float,
    texture_weight: float,
    equations: Array,
) -> None:
    """Add one patch's two terms, each robustly weighted."""
    shifts = mixed = turns = (ZERO, ZERO, ZERO)
    force = torque = ZERO
    floor = TEXTURE_NOISE[level] ** 2
    for p in range(POINTS):
        arm, along, shade = turned(rotation, read(patch, OFFSET, p)), samples[ALONG, p], samples[SHADE, p] - exposure
        a, b = turned(rotation, read(patch, FACING, p)), turned(rotation, read(patch, LEVELS + 4 * level + 1, p))
        weight_a = depth_weight * samples[MATCH, p] / ((along * along / (4.0 * noise**2) + 1.0) ** 2 * noise**2)
        weight_b = texture_weight * samples[MATCH, p] / (0.25 * shade * shade + floor)
        lever_a, lever_b, pull_a, pull_b = cross(arm, a), cross(arm, b), times(weight_a, a), times(weight_b, b)
        twist_a, twist_b = times(weight_a, lever_a), times(weight_b, lever_b)
        shifts = plus_outer(plus_outer(shifts, pull_a, a), pull_b, b)
        mixed = plus_outer(plus_outer(mixed, pull_a, lever_a), pull_b, lever_b)
        turns = plus_outer(plus_outer(turns, twist_a, lever_a), twist_b, lever_b)
        force = plus_times(plus_times(force, along, pull_a), shade, pull_b)
        torque = plus_times(plus_times(torque, along, twist_a), shade, twist_b)
    add_blocks(equations, shifts, mixed, turns, force, torque)


def add_blocks(equations: Array, shifts: Matrix, mixed: Matrix, turns: Matrix, force: Vector, torque: Vector) -> None:
    """For kernels: add to one node's [6, 7] the blocks of a symmetric H, and the halves of g."""
    for i in range(3):
        equations[i, 6] += force[i]
        equations[i + 3, 6] += torque[i]
        for j in range(3):
            equations[i, j] += shifts[i][j]
            equations[i, j + 3] += mixed[i][j]
            equations[j + 3, i] += mixed[i][j]
            equations[i + 3, j + 3] += turns[i][j]
