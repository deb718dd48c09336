"""Rooms are built square: large planes that look nearly parallel or perpendicular very likely are.

That ties down focal lengths and headings where cameras share little. Planes that are clearly askew have no say.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .bends import UNKNOWNS, rates
from .chart import DEPTH, NORMAL, POINT
from .planes import find_planes, fit_plane, heights, level_with, spread_pixels
from .survey import Survey

_LEAST_PIXELS = 100
_LEAST_WIDTH = 0.25  # metres: the standard deviation of a plane's points across it
_WORKMANSHIP = 0.002  # radians by which floors and walls are out of true
_WARP = 0.4  # of a plane's roughness: the error that does not average out over it


class Squareness:
    """The large planes of every view, and how their normals answer to their cameras' unknowns."""

    def __init__(self, survey: Survey) -> None:
        self._size = len(survey) * UNKNOWNS
        found = [
            (index, *plane)
            for index, chart in enumerate(survey.charts)
            for plane in _measure(spread_pixels(chart, 4000))
        ]
        self._camera = torch.tensor([plane[0] for plane in found], dtype=torch.long, device=survey.device)
        self._planes = [torch.stack(column) for column in list(zip(*found, strict=True))[1:]]

    def normal_equations(self, room_from_camera: Tensor, bends: Tensor) -> Tensor:
        """[C * UNKNOWNS + 1] square, with the residuals last."""
        if len(self._camera) < 2:
            return bends.new_zeros(self._size + 1, self._size + 1)
        (normal, rate, variance), rotation = self._planes, room_from_camera[self._camera, :3, :3]
        normal = F.normalize(rotation @ (normal[..., None] + rate[..., 6:] @ bends[self._camera, :, None]))
        own = F.one_hot(self._camera, len(bends))[:, None, :, None]
        rows = torch.cat([(own * (rotation @ rate)[:, :, None]).flatten(2), normal], 2)  # [P, 3, size + 1]
        i, j = torch.triu_indices(len(rows), len(rows), 1, device=rows.device)
        cosine = normal[i].mT @ normal[j]
        perpendicular = normal[j].mT @ rows[i] + normal[i].mT @ rows[j]
        perpendicular[..., -1:] = cosine
        rows = torch.where(cosine.abs() < 0.7, F.pad(perpendicular, (0, 0, 0, 2)), rows[i] - cosine.sign() * rows[j])
        variance = variance[i] + variance[j] + _WORKMANSHIP**2
        belief = 1 / (1 + rows[..., -1].square().sum(1) / (6 * variance)).square()
        relations = belief.new_ones(len(normal)).index_add(0, i, belief).index_add(0, j, belief)
        weight = belief / variance * 4 / (relations[i] + relations[j])  # each plane was measured only once
        return (rows * weight[:, None, None]).flatten(0, 1).T @ rows.flatten(0, 1)


def _measure(pixels: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
    """For each large plane among the pixels: its normal [3], that normal's rates [3, UNKNOWNS], and its variance."""
    if len(pixels) < _LEAST_PIXELS:
        return []
    found, reach = [], 0.006 * pixels[:, DEPTH]
    for plane, member in zip(*find_planes(pixels[:, POINT], pixels[:, NORMAL], reach), strict=True):
        points, normals = pixels[member, POINT], pixels[member, NORMAL]
        if len(points) < _LEAST_PIXELS:
            continue
        for _ in range(3):
            height = heights(plane[None], points)[0]
            roughness = 1.5 * height.abs().median() + 3e-4 * points[:, 2].median()
            plane = fit_plane(points, normals, 1 / (1 + (height / (2 * roughness)).square()).square())
        tangents = level_with(plane[None])[0, :2, :3]
        across = (points - points.mean(0)) @ tangents.T
        spread = across.T @ across / len(points)
        narrowest = torch.linalg.eigvalsh(spread)[0]
        if narrowest > _LEAST_WIDTH**2:
            lift = torch.stack(rates(points.T, plane[:3, None].expand(-1, len(points))), 1)
            rate = -tangents.T @ torch.linalg.solve(spread, across.T @ lift / len(points))
            found.append((plane[:3], rate, (_WARP * roughness).square() / narrowest))
    return found
