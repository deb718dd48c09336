"""Hypotheses for views that share a floor: every heading and shift is tried at once, by correlating floor plans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..geometry import lens, rigid
from .chart import COLOR, DEPTH, MOVING, NEAREST, NORMAL, POINT
from .planes import spread_pixels
from .survey import Survey

_PLAN, _GRID = 56, 80  # cells along a plan, and along the padded transform
_HEADINGS = 60
_SLICES, _SLICE, _SKIRTING = 5, 3.0, 0.7  # height slices; the thickness of each and the start of the first, in cells
_PEAKS = 16  # for each kind of likeness


@dataclass(frozen=True, eq=False)
class _Plan:
    camera: int
    plan_from_camera: Tensor  # [4, 4]; the floor is z = 0 and the middle of the plan is the origin
    layers: Tensor  # [L, _PLAN, _PLAN]: occupied slices, empty slices, colours, movers of each instant


def levelled_hypotheses(
    survey: Survey, floors: Sequence[tuple[int, Tensor]], wanted: Tensor
) -> Iterator[tuple[int, int, Tensor]]:
    """(a, b, a_from_b [K, 4, 4]) for each two `floors` (camera, level_from_camera) i > j with `wanted[i, j]`."""
    pixels = {camera: spread_pixels(survey.charts[camera], 12000) for camera, _ in floors}
    centred = [_centred(level, pixels[camera][:2000, POINT]) for camera, level in floors]
    cell = float(torch.stack([radius for _, radius in centred]).median()) / (0.42 * _PLAN) + 1e-6
    plans = [_draw_plan(survey, c, pose, pixels[c], cell) for (c, _), (pose, _) in zip(floors, centred, strict=True)]
    answers = torch.fft.rfft2(torch.stack([_answer(plan.layers) for plan in plans]), s=(_GRID, _GRID))
    angles = torch.arange(_HEADINGS, device=survey.device) * (2 * torch.pi / _HEADINGS)
    turns = rigid.rotation_from_vector(F.pad(angles[:, None], (2, 0)))
    lookup = F.affine_grid(F.pad(turns.mT[:, :2, :2], (0, 1)), [_HEADINGS, 1, _PLAN, _PLAN], align_corners=False)
    for i, plan in enumerate(plans):
        partners = wanted[i, :i].nonzero()[:, 0].tolist()
        if not partners:
            continue
        turned = F.grid_sample(plan.layers.expand(_HEADINGS, -1, -1, -1), lookup, align_corners=False)
        spectra = [torch.fft.rfft2(layer, s=(_GRID, _GRID)).conj().resolve_conj() for layer in turned.unbind(1)]
        for j in partners:
            heading, shift = _best_overlays(spectra, answers[j])
            overlay = rigid.compose(turns[heading], F.pad(shift * cell, (0, 1)))
            yield (
                plans[j].camera,
                plan.camera,
                rigid.invert(plans[j].plan_from_camera) @ overlay @ plan.plan_from_camera,
            )


def _centred(level_from_camera: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """plan_from_camera, and the radius that holds most of the view."""
    xy = rigid.transform(level_from_camera, points)[:, :2]
    middle = xy.quantile(xy.new_tensor([0.05, 0.95]), 0).mean(0)
    plan_from_camera = level_from_camera.clone()
    plan_from_camera[:2, 3] -= middle
    return plan_from_camera, (xy - middle).norm(dim=1).quantile(0.95)


def _draw_plan(survey: Survey, camera: int, plan_from_camera: Tensor, pixels: Tensor, cell: float) -> _Plan:
    def cells(rows: Tensor) -> tuple[Tensor, Tensor]:
        x, y, z = (rigid.transform(plan_from_camera, rows[:, POINT]) / cell).T
        u, v = (x + _PLAN / 2).floor(), (y + _PLAN / 2).floor()
        inside = (u.minimum(v) >= 0) & (u.maximum(v) < _PLAN)
        return torch.where(inside, v * _PLAN + u, _PLAN**2).long(), (z - _SKIRTING) / _SLICE

    def splat(index: Tensor, values: Tensor) -> Tensor:
        return values.new_zeros(len(values), _PLAN**2 + 1).index_add_(1, index, values)[:, :-1].view(-1, _PLAN, _PLAN)

    samples = survey.samples[camera].T
    index, height = cells(samples)
    slices = torch.arange(_SLICES, device=survey.device)[:, None]
    occupied = (splat(index, (height.floor() == slices).float()) / 3).clamp_max(2).sqrt()
    instants = torch.arange(len(survey.charts[camera].maps), device=survey.device)[:, None]
    movers = splat(index, (survey.instants[camera] == instants) * samples[:, MOVING]).clamp_max(9).sqrt()
    occupied_near = F.max_pool2d(occupied, 3, 1, 1) > 0

    index, height = cells(pixels)
    flat = pixels[:, NORMAL] @ plan_from_camera[2, :3] > 0.8
    colors = []
    for member in (flat & (height.abs() < 0.5) & (height < 0), height > 0):
        count = splat(index, member[None].float())
        mean = splat(index, pixels[:, COLOR].T * member) / count.clamp_min(1)
        mean = (mean - mean.sum((1, 2), keepdim=True) / count.sign().sum().clamp_min(1)) * count.sign()
        colors.append((mean / mean.new_tensor([0.6, 0.2, 0.25])[:, None, None]).tanh())
    empty = _empty(survey, camera, plan_from_camera, cell) * ~occupied_near
    return _Plan(
        camera, plan_from_camera, torch.cat([occupied, empty, *colors, movers[: len(movers) * (len(movers) > 1)]])
    )


def _empty(survey: Survey, camera: int, plan_from_camera: Tensor, cell: float) -> Tensor:
    """[_SLICES, _PLAN, _PLAN]: how surely the camera always sees through each cell."""
    xy = lens.pixel_grid(_PLAN, _PLAN).to(survey.device) + 0.5 - _PLAN / 2
    z = _SKIRTING + _SLICE * (torch.arange(2 * _SLICES, device=survey.device) / 2 + 0.25)
    centres = torch.cat([xy.expand(len(z), -1, -1), z[:, None, None].expand(-1, len(xy), 1)], 2).flatten(0, 1) * cell
    points = rigid.transform(rigid.invert(plan_from_camera), centres).T[None]
    shown = survey.instants[camera].unique()[:, None]
    cameras = torch.full((len(shown),), camera, device=survey.device)
    seen = survey.look_up(cameras, points.expand(len(shown), -1, -1), shown)
    clear = (seen[NEAREST] > points[:, 2] + cell) & (seen[DEPTH] > 0)
    return clear.float().mean(0).view(_SLICES, 2, _PLAN, _PLAN).prod(1)


def _answer(layers: Tensor) -> Tensor:
    """What each layer of another plan earns in each cell of this one."""
    occupied, empty, rest = layers[:_SLICES], layers[_SLICES : 2 * _SLICES], layers[2 * _SLICES :]
    blurred = (occupied + F.avg_pool2d(occupied, 3, 1, 1) * 2) / 2
    movers = F.avg_pool2d(rest[None], 3, 1, 1)[0, 6:] * 2
    return torch.cat([blurred - 1.5 * empty, -1.5 * occupied, rest[:6], movers])


def _best_overlays(spectra: Sequence[Tensor], answer: Tensor) -> tuple[Tensor, Tensor]:
    """Headings [K] and shifts [K, 2] in cells: the best by shape alone, then with colour and movement as well."""
    total, found = torch.zeros_like(spectra[0]), []
    for layer, spectrum in enumerate(spectra):
        total.addcmul_(spectrum, answer[layer])
        if layer + 1 in (2 * _SLICES, len(spectra)):
            found.append(_peaks(torch.fft.irfft2(total, s=(_GRID, _GRID))))
    peaks = torch.cat(found).unique(dim=0)
    return peaks[:, 0], peaks[:, 1:].float()


def _peaks(scores: Tensor) -> Tensor:
    """[K, 3] (heading, x, y) of the highest separate peaks of scores [_HEADINGS, _GRID, _GRID]."""
    values, where = F.max_pool2d(scores, 4, return_indices=True)
    best = values.flatten().topk(400).indices
    cell = where.flatten()[best]
    shift = (torch.stack([cell % _GRID, cell // _GRID], 1) + _GRID // 2) % _GRID - _GRID // 2
    heading = best // values[0].numel()
    turn = (heading[:, None] - heading) % _HEADINGS
    near = (turn.minimum(_HEADINGS - turn) <= 1) & (torch.cdist(shift.float(), shift.float()) < 3.5)
    return torch.cat([heading[:, None], shift], 1)[~near.tril(-1).any(1)][:_PEAKS]
