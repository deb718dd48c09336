"""Per-pixel work on batches of organized views [V, H, W]. Depth is in metres, with 0 for none."""

import torch
from torch import Tensor
from torch.nn.functional import pad

NO_DEPTH = 1e4  # metres; further than any surface, so that it never passes for a neighbour
CONTRAST_GAIN = 12.0  # slope of the texture feature by log brightness


def _pair(padded: Tensor, margin: int, dv: int, du: int) -> tuple[Tensor, Tensor]:
    """Every pixel's neighbours at (dv, du) and at (-dv, -du)."""
    height, width = padded.shape[-2] - 2 * margin, padded.shape[-1] - 2 * margin
    ahead, behind = (padded[..., margin + s * dv :, margin + s * du :][..., :height, :width] for s in (1, -1))
    return ahead, behind


def _below(values: Tensor, limit: Tensor) -> Tensor:
    """1.0 where values < limit, else 0.0. Arithmetic masks are several times faster than boolean ones on a CPU."""
    return (limit - values).sign_().clamp_min_(0)


def nearest_surface(taps: Tensor, slope: Tensor) -> Tensor:
    """One depth from a pixel's samples [V, S, H, W]: the mean of those on the nearest surface, so thin things stay.

    `slope` [V, 1, 1] is the largest step between pixels of one surface, as a share of depth.
    """
    taps = taps + NO_DEPTH * (1 - taps.sign())
    limit = (taps.amin(1) * (1 + slope / 2)).clamp_max_(NO_DEPTH / 2)
    same = _below(taps, limit[:, None])
    return (taps * same).sum(1) / same.sum(1).clamp_min_(1)


def drop_flying(depth: Tensor, slope: Tensor) -> Tensor:
    """Zero the pixels that hang between a nearer and a further neighbour, or that touch no other."""
    padded, step = pad(depth, (1, 1, 1, 1)), depth * slope
    keep, touching = torch.ones_like(depth), torch.zeros_like(depth)
    for dv, du in ((0, 1), (1, 0)):
        a, b = _pair(padded, 1, dv, du)
        nearer = torch.minimum(a, b)
        keep -= _below(step, torch.minimum(depth - nearer, torch.maximum(a, b) - depth)) * nearer.sign()
        touching += _below(torch.minimum((a - depth).abs_(), (b - depth).abs_()), step)
    return depth * keep.clamp_min_(0) * touching.sign_()


def normals(depth: Tensor, slope: Tensor, rays: Tensor, focal: Tensor) -> Tensor:
    """Unit normals [V, 3, H, W] in each camera's frame, facing it. rays is [V, 3, H, W], focal [V, 2] in pixels."""
    rises = []
    for axis, (dv, du) in enumerate(((0, 1), (1, 0))):
        difference = depth.diff(dim=-1 - axis)
        margin = (du, du, dv, dv)
        count = _below(difference.abs(), (depth * slope)[:, dv:, du:])
        total, count = (pad(x, margin).unfold(-1 - axis, 2, 1) for x in (difference * count, count))
        total, count = (blur(x[..., 0] + x[..., 1], du, dv) for x in (total, count))
        rises.append(total / count.clamp_min_(1e-3) * focal[:, axis, None, None])
    z = -(depth + rises[0] * rays[:, 0] + rises[1] * rays[:, 1])
    scale = (rises[0].square() + rises[1].square() + z.square()).clamp_min_(1e-12).rsqrt_()
    return torch.stack([*rises, z], 1) * scale[:, None]


def blur(image: Tensor, dv: int, du: int) -> Tensor:
    """A 1-2-1 average of each pixel with its neighbours at +-(dv, du)."""
    margin = max(dv, du)
    a, b = _pair(pad(image, (margin,) * 4, "replicate"), margin, dv, du)
    return (a + b).add_(image, alpha=2).mul_(0.25)


def texture(brightness: Tensor, depth: Tensor, slope: Tensor, reach: int) -> Tensor:
    """Contrast in -1..1 against pixels `reach` away on the same surface: free of exposure, shading and outlines."""
    padded_depth, padded = (pad(image, (reach,) * 4) for image in (depth, brightness))
    limit = depth * (slope * reach * 0.6)
    total, count = torch.zeros_like(depth), torch.zeros_like(depth)
    for dv, du in ((0, reach), (reach, 0), (reach, reach), (reach, -reach)):
        a, b = _pair(padded_depth, reach, dv, du)
        same = _below(torch.maximum((a - depth).abs_(), (b - depth).abs_()), limit)
        total.addcmul_(same, torch.add(*_pair(padded, reach, dv, du)))
        count += same
    contrast = (brightness * count).sub_(total, alpha=0.5).div_(count.clamp_min_(2)).mul_(CONTRAST_GAIN)
    return contrast / (1 + contrast.abs())


def describe(rgb: Tensor, depth: Tensor, slope: Tensor, normals_room: Tensor) -> Tensor:
    """The features [V, 8, H, W], each in -1..1, of colour [V, 3, H, W] in 0..255. `cloud.py` names the channels."""
    brightness = (rgb.sum(1) / 3 + 8).log_()
    fine = texture(brightness, depth, slope, 2)
    medium = blur(blur(fine, 0, 1), 1, 0)
    coarse = blur(blur(brightness, 0, 1), 1, 0)
    coarse = blur(blur(coarse, 0, 2), 2, 0).sub_(3.83).div_(1.75)  # log 8 to log 263
    red, green, blue = rgb.unbind(1)
    scale = 1 / (red + green + blue + 24)
    rest = [fine, medium, coarse, (red - green) * scale, (blue - green) * scale]
    return torch.cat([normals_room, torch.stack(rest, 1)], 1)
