"""Rigid transforms as [..., 4, 4] tensors. Leading axes broadcast."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .errors import InputError


def compose(rotation: Tensor, translation: Tensor) -> Tensor:
    """[..., 4, 4] from rotations [..., 3, 3] and translations [..., 3]."""
    matrix = rotation.new_zeros(*rotation.shape[:-2], 4, 4)
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = rotation, translation, 1
    return matrix


def from_position_and_xyzw(position: Sequence[float], xyzw: Sequence[float]) -> Tensor:
    """[4, 4] from a pose as ROS writes it."""
    quaternion = torch.tensor(xyzw, dtype=torch.float64)
    if not abs(quaternion.norm() - 1) < 0.02:
        raise InputError(f"the orientation {list(xyzw)} is not a unit quaternion x, y, z, w")
    quaternion /= quaternion.norm()
    cross = skew(quaternion[:3])
    return compose(torch.eye(3) + 2 * (quaternion[3] * cross + cross @ cross), quaternion.new_tensor(position))


def invert(a_from_b: Tensor) -> Tensor:
    """b_from_a."""
    rotation = a_from_b[..., :3, :3].mT
    return compose(rotation, -(rotation @ a_from_b[..., :3, 3:])[..., 0])


def transform(a_from_b: Tensor, points_b: Tensor) -> Tensor:
    """Points [..., N, 3] in frame a."""
    return points_b @ a_from_b[..., :3, :3].mT + a_from_b[..., None, :3, 3]


def skew(vector: Tensor) -> Tensor:
    """[..., 3, 3] with skew(a) @ b = a x b."""
    x, y, z = vector.unbind(-1)
    zero = torch.zeros_like(x)
    return torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], -1).unflatten(-1, (3, 3))


def rotation_from_vector(vector: Tensor) -> Tensor:
    """Rotations [..., 3, 3] from axis times angle [..., 3], in radians."""
    half_turns = vector.norm(dim=-1)[..., None, None] / torch.pi
    cross = skew(vector)
    identity = torch.eye(3, dtype=vector.dtype, device=vector.device)
    return identity + torch.sinc(half_turns) * cross + torch.sinc(half_turns / 2) ** 2 / 2 * (cross @ cross)


def rotation_angle(rotation: Tensor) -> Tensor:
    """Radians [...] turned by rotations [..., 3, 3]."""
    sine = (rotation - rotation.mT).flatten(-2).norm(dim=-1) / 8**0.5
    return torch.atan2(sine, (rotation.diagonal(dim1=-2, dim2=-1).sum(-1) - 1) / 2)


def vector_from_rotation(rotation: Tensor) -> Tensor:
    """Axis times angle [..., 3] of rotations [..., 3, 3] short of a half turn."""
    sine_axis = (rotation - rotation.mT)[..., [2, 0, 1], [1, 2, 0]] / 2
    return sine_axis / torch.sinc(rotation_angle(rotation) / torch.pi).clamp_min(1e-4)[..., None]


def fit(points_b: Tensor, points_a: Tensor, weights: Tensor | None = None) -> Tensor:
    """The least-squares a_from_b for matched points [..., N, 3] with weights [..., N]."""
    weights = torch.ones_like(points_b[..., 0]) if weights is None else weights
    weights = (weights / weights.sum(-1, keepdim=True).clamp_min(1e-12))[..., None]
    centre_b, centre_a = (weights * points_b).sum(-2, keepdim=True), (weights * points_a).sum(-2, keepdim=True)
    u, _, vt = torch.linalg.svd((weights * (points_a - centre_a)).mT @ (points_b - centre_b))
    rotation = torch.cat([u[..., :2], u[..., 2:] * torch.linalg.det(u @ vt)[..., None, None]], -1) @ vt
    return compose(rotation, (centre_a - centre_b @ rotation.mT)[..., 0, :])
