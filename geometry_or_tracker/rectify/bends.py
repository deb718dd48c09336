"""What refinement may change in a camera: a turn and a shift in its own frame, then five bends of its points.

With bends (a, b, c, s, o), the point (x, y, 1) z becomes ((1 + a) x + b, (1 + a) y + c, 1) ((1 + s) z + o).
"""

from dataclasses import replace

import torch
from torch import Tensor

from ..geometry import Camera

UNKNOWNS = 11


def bend_points(point: Tensor, bends: Tensor) -> Tensor:
    """Points [3, E, N] after bends [E, 5]."""
    (x, y, z), (a, b, c, s, o) = point, bends.T[..., None]
    return torch.stack([(1 + a) * x + b * z, (1 + a) * y + c * z, z]) * (1 + s + o / z.clamp_min(0.01))


def bend_camera(camera: Camera, bend: Tensor) -> Camera:
    """The camera whose points are this one's, after `bend` [5]."""
    a, b, c, s, o = bend.tolist()
    K = camera.K.copy()
    K[[0, 1], [0, 1]] /= 1 + a
    K[:2, 2] -= K.diagonal()[:2] * (b, c)
    depth = replace(camera.depth, scale=camera.depth.scale * (1 + s), offset=camera.depth.offset * (1 + s) + o)
    return replace(camera, K=K, depth=depth)


def rates(point: Tensor, direction: Tensor) -> list[Tensor]:
    """How fast points [3, ...] move along `direction` [3, ...] with each of their camera's unknowns."""
    (x, y, z), (u, v, w) = point, direction
    turn, shift = [y * w - z * v, z * u - x * w, x * v - y * u], [u, v, w]
    sideways = u * x + v * y
    outward = sideways + w * z
    return [*turn, *shift, sideways, u * z, v * z, outward, outward / z.clamp_min(0.01)]
