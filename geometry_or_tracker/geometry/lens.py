"""OpenCV's rational lens model in torch.

K is [..., 3, 3] and dist is [..., 8] (k1 k2 p1 p2 k3 k4 k5 k6); both broadcast over points [..., N, 2 or 3].
Pixel centres lie at whole coordinates.
"""

import torch
from torch import Tensor


def _radial(r2: Tensor, dist: Tensor) -> tuple[Tensor, Tensor]:
    """The radial factor at squared radius r2, and its derivative by r2."""
    k1, k2, _, _, k3, k4, k5, k6 = dist[..., None, :].unbind(-1)
    top, bottom = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)), 1 + r2 * (k4 + r2 * (k5 + r2 * k6))
    factor = top / bottom
    return factor, (k1 + r2 * (2 * k2 + 3 * k3 * r2) - factor * (k4 + r2 * (2 * k5 + 3 * k6 * r2))) / bottom


def distort(xy: Tensor, dist: Tensor) -> Tensor:
    """Where the lens puts the rays (x, y, 1), on the plane z = 1."""
    x, y = xy.unbind(-1)
    p1, p2 = dist[..., None, 2], dist[..., None, 3]
    r2 = x * x + y * y
    factor = _radial(r2, dist)[0] + 2 * (p1 * y + p2 * x)
    return torch.stack([x * factor + p2 * r2, y * factor + p1 * r2], -1)


def undistort(distorted: Tensor, dist: Tensor) -> Tensor:
    """The inverse of `distort`, by Newton's method. NaN where no ray lands."""
    xy = distorted
    for _ in range(10):
        r2 = xy.square().sum(-1)
        factor, slope = _radial(r2, dist)
        miss = distort(xy, dist) - distorted
        # The Jacobian is factor I + 2 slope xy xy^T, but for the small tangential terms.
        along = 2 * slope * (xy * miss).sum(-1) / (factor + 2 * slope * r2)
        xy = xy - (miss - along[..., None] * xy) / factor[..., None]
    landed = (distort(xy, dist) - distorted).norm(dim=-1) < 1e-4
    return torch.where((landed & unfolded(xy, dist))[..., None], xy, torch.nan)


def unfolded(xy: Tensor, dist: Tensor) -> Tensor:
    """False for rays so far off axis that the polynomial has turned back, even if it turns outwards again."""
    r2 = xy.square().sum(-1)
    samples = torch.linspace(0, 1.5, 64, dtype=xy.dtype, device=xy.device).tan().square()  # up to 86 degrees
    first_fold = torch.where(_spreading(samples, dist), torch.inf, samples).amin(-1, keepdim=True)
    return _spreading(r2, dist) & (r2 < first_fold)


def _spreading(r2: Tensor, dist: Tensor) -> Tensor:
    factor, slope = _radial(r2, dist)
    return (factor > 0) & (factor + 2 * slope * r2 > 0)


def project(points_camera: Tensor, K: Tensor, dist: Tensor) -> Tensor:
    """Pixels [..., N, 2] of camera-frame points. NaN for points that the lens cannot see."""
    xy = points_camera[..., :2] / points_camera[..., 2:]
    pixels = distort(xy, dist) * K.diagonal(dim1=-2, dim2=-1)[..., None, :2] + K[..., None, :2, 2]
    return torch.where(((points_camera[..., 2] > 0) & unfolded(xy, dist))[..., None], pixels, torch.nan)


def rays(pixels: Tensor, K: Tensor, dist: Tensor) -> Tensor:
    """Camera-frame rays [..., N, 3] with z = 1: times depth, they are the points seen at `pixels`."""
    xy = undistort((pixels - K[..., None, :2, 2]) / K.diagonal(dim1=-2, dim2=-1)[..., None, :2], dist)
    return torch.cat([xy, torch.ones_like(xy[..., :1])], -1)


def pixel_grid(height: int, width: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """(u, v) of every pixel, [height * width, 2], row by row."""
    u, v = torch.meshgrid(torch.arange(width, dtype=dtype), torch.arange(height, dtype=dtype), indexing="xy")
    return torch.stack([u, v], -1).flatten(0, 1)
