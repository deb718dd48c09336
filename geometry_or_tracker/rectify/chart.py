"""One camera's images, resampled to a small ideal pinhole that just covers its depth."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..geometry import Camera, View, lens

# The channels of a chart pixel. Geometry is in the camera's frame; colour is log brightness and two log ratios.
POINT, NORMAL, COLOR = slice(0, 3), slice(3, 6), slice(8, 11)
DEPTH, NEAREST, MOVING, CONTRAST = 2, 6, 7, 11  # NEAREST: the least depth nearby, in front of which space is empty
SLOPE = slice(12, 14)  # of log brightness, by the ray's x and y; 0 at outlines
CHANNELS = 14

_SUB = 3  # depth samples along each side of a chart pixel
_SIDEWAYS = 0.025  # radians: space counts as empty only this far from any outline
_GLOSS = 0.02  # a change of log brightness in one pixel that is too gentle to be texture
_OPPONENT = ((1 / 3, 1 / 3, 1 / 3), (1.0, -1.0, 0.0), (-0.5, -0.5, 1.0))


@dataclass(frozen=True, eq=False)
class Chart:
    """Ray (x, y, 1) falls on pixel (x, y) * focal + centre."""

    maps: Tensor  # [T, h, w, CHANNELS]; depth is 0 where nothing was measured, or the camera missed that instant
    focal: float
    centre: tuple[float, float]


@dataclass(frozen=True)
class Detail:
    """How finely a rig is looked at."""

    pixels: int = 16000  # of a chart, at each instant
    samples: int = 2048  # of a camera, to compare with the others
    sharp: bool = False  # otherwise slopes of brightness are blurred, so that they pull from farther away
    leniency: float = 1.0  # multiplies every tolerance


def draw_chart(camera: Camera, views: Sequence[View | None], detail: Detail, device: torch.device) -> Chart:
    """Undistorted, and with the camera's depth correction applied. At least one view must be there."""
    present = [t for t, view in enumerate(views) if view is not None]
    shown = [view for view in views if view is not None]
    focal, (left, top), (width, height) = _window(camera, shown, detail.pixels)
    fine = (lens.pixel_grid(height * _SUB, width * _SUB).to(device) - _SUB // 2) / (_SUB * focal)
    rays = F.pad(fine + fine.new_tensor([left, top]), (0, 1), value=1.0)
    source = camera.project(rays).unflatten(0, (height * _SUB, width * _SUB))
    middle = (slice(_SUB // 2, None, _SUB),) * 2
    rays = rays.unflatten(0, source.shape[:2])[middle].permute(2, 0, 1)

    depth, normal = _fit_planes(_pooled_depth(camera, shown, source), rays, focal)
    normal = _smoothed(normal)
    color = _colors(shown, source[middle], camera.K[0, 0] / focal)
    nearest = _nearest(depth, max(1, round(_SIDEWAYS * detail.leniency * focal)))
    moving = (depth > 0) & (depth < 0.9 * nearest.amax(0))
    moving = _dilate(-_dilate(-moving.float())) * (depth > 0)  # flicker along edges is too thin to survive
    contrast = _dilate(color[:, :1]) + _dilate(-color[:, :1])
    smooth = _dilate(depth) + _dilate(-depth) < 0.1 * depth
    slope = torch.cat(torch.gradient(color[:, :1], dim=(3, 2)), 1) * (smooth * focal)
    slope = slope if detail.sharp else _blurred(_blurred(_blurred(F.softshrink(slope, _GLOSS * focal)))) * smooth

    maps = rays.new_zeros(len(views), height, width, CHANNELS)
    layers = [rays * depth, normal, nearest, moving, color, contrast, slope]
    maps[present] = torch.cat(layers, 1).permute(0, 2, 3, 1)
    return Chart(maps, focal, (-left * focal, -top * focal))


def _window(camera: Camera, views: Sequence[View], pixels: int) -> tuple[float, tuple[float, float], tuple[int, int]]:
    """The focal length, top-left ray and size of a chart round the measured pixels."""
    grid = ((lens.pixel_grid(48, 64) + 0.5) / torch.tensor([64, 48])) * torch.tensor([camera.width, camera.height])
    measured = np.zeros((48, 64), bool)
    for view in views:
        step = max(1, view.depth.shape[1] // 256)
        measured |= (
            cv2.resize((view.depth[::step, ::step] > 0) * np.float32(1), (64, 48), None, 0, 0, cv2.INTER_AREA) > 0.1
        )
    xy = camera.rays(grid[torch.from_numpy(measured).flatten()] if measured.sum() > 8 else grid)[:, :2].clamp(-2, 2)
    margin = camera.width / 64 / camera.K[0, 0]
    low, high = xy.nanquantile(0.002, 0).nan_to_num(-1) - margin, xy.nanquantile(0.998, 0).nan_to_num(1) + margin
    focal = min(float((pixels / (high - low).prod()).sqrt()), camera.K[0, 0])
    width, height = ((high - low) * focal).ceil().clamp_min(4).int().tolist()
    return focal, (float(low[0]), float(low[1])), (width, height)


def _pooled_depth(camera: Camera, views: Sequence[View], source: Tensor) -> Tensor:
    """[T, 1, h, w]: the mean of each pixel's samples, or 0 where they straddle an edge. Closes pinholes."""
    sensors = [torch.as_tensor(view.depth, device=source.device) for view in views]
    lookups = {shape: camera.depth_index(source, shape) for shape in {sensor.shape for sensor in sensors}}
    fine = torch.stack([s.flatten()[lookups[s.shape][0]] * lookups[s.shape][1] for s in sensors])
    fine = F.pixel_unshuffle(camera.depth.metres(fine).clamp_min(0)[:, None], _SUB)
    count = fine.sign().sum(1, keepdim=True)
    mean = fine.sum(1, keepdim=True) / count.clamp_min(1)
    variance = fine.square().sum(1, keepdim=True) / count.clamp_min(1) - mean.square()
    return mean * ((count >= 2) & (variance < (0.025 * mean).square()))


def _fit_planes(depth: Tensor, rays: Tensor, focal: float) -> tuple[Tensor, Tensor]:
    """Depth without its specks, and normals [T, 3, h, w] that face the camera.

    On a plane, inverse depth is linear in the pixel; it is fitted to the 5x5 neighbours on the same surface.
    """
    height, width = depth.shape[2:]
    inverse = torch.where(depth > 0, 1 / depth, 0)
    padded = F.pad(inverse, (2, 2, 2, 2))
    steps = [(u, v) for v in range(-2, 3) for u in range(-2, 3)]
    change = torch.cat([padded[..., 2 + v : 2 + v + height, 2 + u : 2 + u + width] for u, v in steps], 1)
    change = change.mul_(depth).sub_(1).flatten(2)
    u, v = depth.new_tensor(steps).T
    reach = 0.012 + min(2.5 / focal, 0.05) * torch.hypot(u, v)
    same = (reach[:, None] - change.abs()).sign_().clamp_min_(0)
    basis = torch.stack([u * 0 + 1, u, v, u * u, u * v, v * v])
    count, su, sv, suu, suv, svv = (basis @ same).unbind(1)
    total, du, dv = (basis[:3] @ same.mul_(change)).unbind(1)
    n = count.clamp_min(1)
    suu, suv, svv = suu - su * su / n + 0.1, suv - su * sv / n, svv - sv * sv / n + 0.1
    du, dv, scale = du - su * total / n, dv - sv * total / n, focal / (suu * svv - suv * suv)
    a, b = ((svv * du - suv * dv) * scale).view_as(depth), ((suu * dv - suv * du) * scale).view_as(depth)
    c = 1 - a * rays[0] - b * rays[1]
    kept = (count >= 7).view_as(depth)
    return depth * kept, torch.cat([a, b, c], 1) * (-(a * a + b * b + c * c).rsqrt() * kept)


def _smoothed(normal: Tensor) -> Tensor:
    """Averaged with like normals farther away: noise would make a bare wall seem to hold a camera from sliding."""
    height, width = normal.shape[2:]
    padded, total = F.pad(normal, (4, 4, 4, 4)), normal.clone()
    for u, v in ((4, 0), (0, 4), (3, 3), (3, -3)):
        ahead, behind = (padded[..., 4 + k * v : 4 + k * v + height, 4 + k * u : 4 + k * u + width] for k in (1, -1))
        alike = (ahead * normal).sum(1, keepdim=True).minimum((behind * normal).sum(1, keepdim=True))
        total.addcmul_(ahead + behind, (alike * 20 - 18.2).clamp_(0, 1))
    return total * total.square().sum(1, keepdim=True).clamp_min_(1e-6).rsqrt_()


def _colors(views: Sequence[View], source: Tensor, step: float) -> Tensor:
    """[T, 3, h, w]. In logarithms, exposure and white balance are one offset for the whole image."""
    lookup = source.nan_to_num(-1).contiguous().cpu().numpy()
    size = int(step / 2) * 2 + 1
    images = [
        cv2.remap(cv2.blur(view.color, (size, size)), lookup, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        for view in views
    ]
    logarithm = (torch.as_tensor(np.stack(images), device=source.device) + 32.0).log()
    return (logarithm @ source.new_tensor(_OPPONENT).T).permute(0, 3, 1, 2)


def _nearest(depth: Tensor, reach: int) -> Tensor:
    """The least depth within `reach` pixels, where there is depth."""
    negative = torch.where(depth > 0, -depth, -torch.inf)
    for _ in range(reach):
        negative = _dilate(negative)
    return torch.where(depth > 0, -negative, 0)


def _dilate(image: Tensor) -> Tensor:
    """The greatest value in each 3x3 neighbourhood of [T, 1, h, w]."""
    image = F.pad(image, (1, 1, 1, 1), "replicate")
    image = image[..., :-2].maximum(image[..., 1:-1]).maximum(image[..., 2:])
    return image[..., :-2, :].maximum(image[..., 1:-1, :]).maximum(image[..., 2:, :])


def _blurred(image: Tensor) -> Tensor:
    """The mean of each 3x3 neighbourhood of [T, C, h, w]."""
    image = F.pad(image, (1, 1, 1, 1))
    image = image[..., :-2] + image[..., 1:-1] + image[..., 2:]
    return (image[..., :-2, :] + image[..., 1:-1, :] + image[..., 2:, :]) / 9
