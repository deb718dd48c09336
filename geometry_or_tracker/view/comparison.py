"""A calibration against the one before it: what changed for each camera, and how well each pair agrees."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import torch
from numpy.typing import NDArray

from ..geometry import Camera, Rig, rigid
from ..rectify.own_frame import fit_frames
from .clouds import Cloud

_SAMPLES = 4000  # of each camera's points
_SAME_SPOT = 0.04  # of the range: how near two cameras' points must lie after calibration to be taken for one
_FACING = 0.7  # least cosine between their normals
LEAST_SHARED = 0.01  # of two cameras' points; less is no measure of their agreement


@dataclass(frozen=True)
class PoseChange:
    """From one pose of a camera to another."""

    metres: float
    degrees: float


@dataclass(frozen=True)
class PairError:
    """The median distance, along the normal, between where two cameras put the spots that both see."""

    before: float | None  # metres; None if either had no pose
    after: float
    shared: float  # of their points


def in_frame_of(rig: Rig, earlier: Rig) -> dict[str, Camera]:
    """The cameras that both rigs place, as `earlier` has them, moved as a whole to fit `rig`."""
    names = [name for name in rig.placed if name in earlier.placed]
    if not names:
        return {}
    room_from_earlier = fit_frames(earlier, rig)[0].numpy()
    cameras = {name: earlier.cameras[name] for name in names}
    return {n: replace(c, room_from_camera=room_from_earlier @ c.room_from_camera) for n, c in cameras.items()}


def pose_change(before: Camera, after: Camera) -> PoseChange:
    """Both must be placed, in one frame."""
    motion = rigid.invert(torch.tensor(before.room_from_camera)) @ torch.tensor(after.room_from_camera)
    return PoseChange(float(motion[:3, 3].norm()), float(rigid.rotation_angle(motion[:3, :3]).rad2deg()))


def pair_errors(rig: Rig, after: Cloud, before: Cloud) -> dict[tuple[str, str], PairError]:
    """For the pairs that overlap, both ways round. The clouds are of the same images, point for point.

    Spots are matched once, after calibration. Matching them anew in a wrong rig would find whatever lies near.
    """
    from scipy.spatial import KDTree

    names, errors = list(rig.placed), {}
    points = [np.flatnonzero(measured) for measured in after.measured]
    trees = [KDTree(xyz[own]) for xyz, own in zip(after.xyz, points, strict=True)]
    samples = [np.random.default_rng(0).permutation(own)[:_SAMPLES] for own in points]

    def matched(source: int, target: int) -> NDArray[np.intp]:
        """[2, 2, M]: the camera and the point, of each end."""
        xyz = after.xyz[source, samples[source]]
        origin = np.asarray(rig.placed[names[source]].room_from_camera)[:3, 3]
        reach = _SAME_SPOT * np.linalg.norm(xyz - origin, axis=1)
        distance, nearest = trees[target].query(xyz, distance_upper_bound=reach.max(initial=0))
        own, other = samples[source][distance < reach], points[target][nearest[distance < reach]]
        alike = (after.normals[source, own] * after.normals[target, other]).sum(1) > _FACING
        return np.array([np.broadcast_arrays(source, own[alike]), np.broadcast_arrays(target, other[alike])])

    for a, b in combinations(range(len(names)), 2):
        ends = np.concatenate([matched(a, b), matched(b, a)], 2)
        shared = ends.shape[2] / max(len(samples[a]) + len(samples[b]), 1)
        if shared >= LEAST_SHARED:
            error = PairError(_median_gap(before, ends), _median_gap(after, ends) or 0.0, shared)
            errors[names[a], names[b]] = errors[names[b], names[a]] = error
    return errors


def _median_gap(cloud: Cloud, ends: NDArray[np.intp]) -> float | None:
    one, other = tuple(ends[0]), tuple(ends[1])
    gaps = np.abs(((cloud.xyz[one] - cloud.xyz[other]) * cloud.normals[other]).sum(1))
    return float(np.nanmedian(gaps)) if np.isfinite(gaps).any() else None
