"""Carry each camera's depth into the others: the paper's Table 1, with and without truth."""

from itertools import permutations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..geometry import Camera, Rig, lens, rigid
from .truth import Depths, TrueGeometry

SAME_SURFACE = 0.05  # metres
_ACROSS = 160  # pixels sampled across an image
_OUTLINE = 0.08  # a step in depth, as a share of it, between nearby pixels


def consistency(rig: Rig, depths: Depths) -> dict[str, float]:
    """Needs no truth. A point behind another camera's surface may just be hidden, so only those in front count.

    Nothing is lost by that: where two cameras disagree about a surface, one of them has it in front of the other's.
    """
    depths = {name: _without_outlines(depths[name]) for name in rig.placed if name in depths}
    gaps, confirmed = [torch.zeros(0)], [torch.zeros(0)]
    for a in depths:
        points = _sampled(rig.cameras[a], depths[a])
        seen = [_gap(rig.cameras[a], rig.cameras[b], points, depths[b]) for b in depths if b != a]
        gaps += [gap[gap >= 0] for gap in seen]
        confirmed += [(torch.stack(seen).abs() < SAME_SURFACE).any(0)] if seen else []
    return _summary("consistency", torch.cat(gaps)) | {"overlap": float(torch.cat(confirmed).mean().nan_to_num(0))}


def cross_view(rig: Rig, depths: Depths, truth: TrueGeometry) -> dict[str, float]:
    """The difference in depth over the pixels that two cameras truly share, and the share that could be compared."""
    assert truth.rig is not None
    names = [name for name in rig.placed if name in depths and name in truth.rig.placed and name in truth.measured]
    points = {name: _sampled(rig.cameras[name], depths[name]) for name in names}
    gaps = [torch.zeros(0)]
    for a, b in permutations(names, 2):
        shared = points[a][_truly_shared(points[a], a, b, truth)]
        gaps.append(_gap(rig.cameras[a], rig.cameras[b], shared, depths[b]).abs())
    landed = (joined := torch.cat(gaps)).isfinite()
    return _summary("cross_view", joined[landed]) | {"landed": float(landed.double().mean().nan_to_num(0))}


def _truly_shared(points_a: Tensor, a: str, b: str, truth: TrueGeometry) -> Tensor:
    """[N] whether b sees, and its sensor measures, the true surface on each ray of a."""
    assert truth.rig is not None
    first, second = truth.rig.cameras[a], truth.rig.cameras[b]
    surface = points_a / points_a[:, 2:] * _depth_towards(first, points_a, truth.depths[a])[:, None]
    return _gap(first, second, surface, truth.measured[b]).abs() < SAME_SURFACE


def _sampled(camera: Camera, depth: NDArray) -> Tensor:
    """Measured points [N, 3] in the camera's frame."""
    step = max(1, camera.width // _ACROSS)
    z = torch.from_numpy(depth[::step, ::step].astype(np.float64))
    points = camera.rays(step * lens.pixel_grid(z.shape[0], z.shape[1], torch.float64)) * z.reshape(-1, 1)
    return points[(points[:, 2] > 0) & points.isfinite().all(1)]


def _gap(a: Camera, b: Camera, points_a: Tensor, depth_b: NDArray) -> Tensor:
    """[N] metres by which each point is nearer to b than what b measured that way; NaN if it measured nothing."""
    b_from_a = rigid.invert(torch.tensor(b.room_from_camera)) @ torch.tensor(a.room_from_camera)
    points_b = rigid.transform(b_from_a, points_a)
    return _depth_towards(b, points_b, depth_b) - points_b[:, 2]


def _depth_towards(camera: Camera, points_camera: Tensor, depth: NDArray) -> Tensor:
    """[N], NaN for none. `depth` has had its correction."""
    pixels = camera.project(points_camera).round()
    inside = ((pixels >= 0) & (pixels < pixels.new_tensor([camera.width, camera.height]))).all(1)
    u, v = torch.where(inside[:, None], pixels, 0).long().T
    return torch.threshold(torch.from_numpy(depth)[v, u].double() * inside, 0, torch.nan)


def _without_outlines(depth: NDArray) -> NDArray:
    """There, a miss of one pixel is an error of metres."""
    step = max(1, depth.shape[1] // (2 * _ACROSS))
    around = np.stack([np.roll(depth, shift, axis) for shift in (-step, step) for axis in (0, 1)])
    return depth * (abs(around - depth) <= _OUTLINE * depth).all(0)


def _summary(name: str, metres: Tensor) -> dict[str, float]:
    values = 1000 * metres.numpy() if len(metres) else np.array([np.inf])
    return {f"{name}_mean_mm": float(values.mean()), f"{name}_median_mm": float(np.median(values))}
