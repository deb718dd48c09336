"""Nearest neighbours and even samples of small point sets, in bounded memory."""

from collections.abc import Iterator

import torch
from torch import Tensor

CHUNK = 1024  # rows of a distance table that exist at once
SLAB = 1536  # rows on either side of a chunk, in sorted order, among which its neighbours are sought


def _tables(points: Tensor, among: Tensor, penalty: Tensor | float) -> Iterator[tuple[Tensor, Tensor]]:
    """Squared distances [CHUNK, B] in two terms: one that ranks the columns, and one [CHUNK] common to a row."""
    centre = among.mean(0)
    among = among - centre
    column = among.square().sum(1) + penalty
    for rows in (points - centre).split(CHUNK):
        yield torch.addmm(column, rows, among.T, alpha=-2), rows.square().sum(1)


def nearest(points: Tensor, among: Tensor, penalty: Tensor | float = 0.0) -> tuple[Tensor, Tensor]:
    """Distance and index [A] of the row of `among` [B, D] nearest to each of `points` [A, D].

    `penalty` [B] is added to squared distances. With nothing to choose from, the distance is infinite.
    """
    if not len(among):
        return points.new_full((len(points),), torch.inf), points.new_zeros(len(points), dtype=torch.long)
    found = [(table.min(1), common) for table, common in _tables(points, among, penalty)]
    squared = torch.cat([best.values + common for best, common in found])
    return squared.clamp_min(0).sqrt(), torch.cat([best.indices for best, _ in found])


def k_nearest(points: Tensor, among: Tensor, count: int) -> Tensor:
    """Indices [A, at most count] of the rows of `among` [B, D] nearest to `points` [A, D], the nearest first."""
    count = min(count, len(among))
    return torch.cat([table.topk(count, largest=False).indices for table, _ in _tables(points, among, 0.0)])


def neighbours(points: Tensor, count: int) -> Tensor:
    """`k_nearest` of points [N, D] among themselves, in time linear in N. Beyond a few thousand it may miss some."""
    slant = torch.tensor([1.0, 0.73, 0.41], device=points.device).repeat(points.shape[1] // 3)  # along no wall
    order, found = (
        (points @ slant).argsort(stable=True),
        points.new_empty(len(points), min(count, len(points)), dtype=torch.long),
    )
    for start in range(0, len(points), CHUNK):
        rows, among = order[start : start + CHUNK], order[max(start - SLAB, 0) : start + CHUNK + SLAB]
        found[rows] = among[k_nearest(points[rows], points[among], count)]
    return found


def one_per_cell(points: Tensor, size: float) -> Tensor:
    """Indices of the first of points [N, 3] in each cube of this size, in order."""
    x, y, z = (points / size).floor().long().unbind(1)
    cells, cell = ((x * 1_000_003 + y) * 1_000_003 + z).unique(return_inverse=True)
    order = torch.arange(len(points), device=points.device)
    return torch.full_like(cells, len(points)).scatter_reduce_(0, cell, order, "amin").sort().values


def spread_out(points: Tensor, spacing: float) -> Tensor:
    """Indices of points [N, 3] that cover them all about `spacing` apart. Earlier points are preferred."""
    first = one_per_cell(points, spacing)
    points = points[first]
    other = neighbours(points, 8)
    earlier = other < torch.arange(len(first), device=points.device)[:, None]
    crowds = earlier & ((points[other] - points[:, None]).norm(dim=-1) < 0.7 * spacing)
    keep = torch.ones_like(first, dtype=torch.bool)
    for _ in range(4):
        keep = ~(crowds & keep[other]).any(1)
    return first[keep]
