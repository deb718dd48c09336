"""Large planes, and which of them may be the floor."""

import torch
from torch import Tensor

from ..geometry import rigid
from .chart import DEPTH, NORMAL, POINT, Chart


def spread_pixels(chart: Chart, count: int) -> Tensor:
    """Up to `count` measured pixels [N, CHANNELS], evenly over the image."""
    pixels = chart.maps.flatten(0, 2)
    measured = pixels[:, DEPTH].nonzero()[:, 0]
    order = torch.randperm(len(measured), generator=torch.Generator().manual_seed(0))[:count]
    return pixels[measured[order.to(pixels.device)]]


def find_planes(points: Tensor, normals: Tensor, reach: Tensor, most: int = 6) -> tuple[Tensor, Tensor]:
    """Planes [P, 4] (normal, offset; heights are plane . (x, y, z, 1)) and their members [P, N], largest first.

    Points [N, 3] come in random order, each with a normal and the distance [N] within which it lies on a plane.
    """
    if not len(points):
        return points.new_tensor([[0, 0, 1, 0]]), torch.zeros_like(reach, dtype=torch.bool)[None]
    seeds = torch.cat([normals[:192], -(normals[:192] * points[:192]).sum(1, keepdim=True)], 1)
    votes = _members(seeds, points, normals, 2 * reach).float()
    left, planes, members = torch.ones_like(reach), [], []
    for _ in range(most):
        member = votes[(votes @ left).argmax()] * left
        for width in (2, 1.5, 1, 1):
            plane = fit_plane(points, normals, member / reach)
            member = _members(plane[None], points, normals, width * reach)[0] * left
        left = left * ~_members(plane[None], points, normals, 2.5 * reach)[0]
        planes.append(plane)
        members.append(member > 0)
    return torch.stack(planes), torch.stack(members)


def fit_plane(points: Tensor, normals: Tensor, weights: Tensor) -> Tensor:
    """The least-squares plane [4], facing the way that the normals do."""
    weights = weights / weights.sum().clamp_min(1e-9)
    middle = weights @ points
    normal = torch.linalg.eigh((points - middle).T * weights @ (points - middle))[1][:, 0]
    normal = torch.where(weights @ normals @ normal < 0, -normal, normal)
    return torch.cat([normal, -(normal @ middle)[None]])


def heights(planes: Tensor, points: Tensor) -> Tensor:
    """[P, N] metres above each plane."""
    return planes[:, :3] @ points.T + planes[:, 3:]


def floor_likeness(planes: Tensor, members: Tensor, points: Tensor, reach: Tensor, rotations: Tensor) -> Tensor:
    """[P]: a floor is large, has nothing under it, and lies as cameras with `rotations` [C, 3, 3] would have it."""
    beneath = (heights(planes, points) < -4 * reach).float().mean(1)
    return members.float().mean(1).sqrt() * (0.03 + uprightness(planes, rotations) ** 2) / (1 + 30 * beneath)


def uprightness(planes: Tensor, rotations: Tensor) -> Tensor:
    """[P] from 0 to 1. Cameras look level or down, with a side of the image level; most often the bottom."""
    x, y, z = (planes[:, :3] @ rotations).unbind(-1)
    level = 1 / (1 + (x.abs().minimum(y.abs()) / 0.3) ** 2)
    otherwise = torch.stack([0.6 * y, 0.6 * x.abs(), -0.4 * z]).amax(0)
    return ((-y).maximum(otherwise) * level * (1.5 - 3 * z).clamp(0, 1)).mean(0)


def floor_candidates(chart: Chart) -> Tensor:
    """level_from_camera [P, 4, 4] for each plane that could be this view's floor, the likeliest first."""
    pixels = spread_pixels(chart, 3000)
    points, reach = pixels[:, POINT], 0.008 * pixels[:, DEPTH]
    planes, members = find_planes(points, pixels[:, NORMAL], reach)
    likeness = floor_likeness(planes, members, points, reach, torch.eye(3).to(points)[None])
    order = likeness.argsort(descending=True)
    return level_with(planes[order[(members.float().mean(1) > 0.015)[order]]])


def level_with(planes: Tensor) -> Tensor:
    """Transforms [P, 4, 4] into frames that have each plane at z = 0."""
    z = planes[:, :3]
    x = torch.linalg.cross(z, torch.eye(3, dtype=z.dtype, device=z.device)[z.abs().argmin(1)])
    x = x / x.norm(dim=1, keepdim=True)
    return rigid.compose(torch.stack([x, torch.linalg.cross(z, x), z], 1), planes[:, 3:] * z.new_tensor([0, 0, 1]))


def _members(planes: Tensor, points: Tensor, normals: Tensor, reach: Tensor) -> Tensor:
    return (heights(planes, points).abs() < reach) & (planes[:, :3] @ normals.T > 0.85)
