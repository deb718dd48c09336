"""Nearest neighbours and even samples of small point sets, in bounded memory."""

from collections.abc import Iterator

import torch
from torch import Tensor

CHUNK = 1024  # rows of a distance table that exist at once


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
    other = k_nearest(points, points, 8)
    earlier = other < torch.arange(len(first), device=points.device)[:, None]
    crowds = earlier & ((points[other] - points[:, None]).norm(dim=-1) < 0.7 * spacing)
    keep = torch.ones_like(first, dtype=torch.bool)
    for _ in range(4):
        keep = ~(crowds & keep[other]).any(1)
    return first[keep]
