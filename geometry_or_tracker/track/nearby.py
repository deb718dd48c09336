"""Nearest neighbours and even samples of point sets."""

from functools import cache

import torch
from torch import Tensor

from ..kernels import Array, Span, items, kernel

FAR = 1e30  # square metres


def k_nearest(points: Tensor, among: Tensor, count: int, within: float = FAR**0.5) -> tuple[Tensor, Tensor]:
    """Squared distances and indices [A, at most count] of the rows of `among` [B, D] nearest to `points` [A, D].

    The nearest come first. Where there are too few `within` that distance, the rest are that far, and row 0.
    """
    shape = len(points), min(count, len(among))
    squared, index = points.new_full(shape, within**2), points.new_zeros(shape, dtype=torch.long)
    if len(among):
        slant = _slant(points.shape[1], points.device)
        keys, order = (among @ slant).sort(stable=True)
        own = points @ slant
        _sweep(
            len(points),
            points.contiguous(),
            own,
            torch.searchsorted(keys, own),
            among[order],
            keys,
            order,
            squared,
            index,
        )
    return squared, index


def nearest(
    points: Tensor, among: Tensor, penalty: Tensor | None = None, within: float = FAR**0.5
) -> tuple[Tensor, Tensor]:
    """Distance and index [A] of the row of `among` [B, D] nearest to each of `points` [A, D].

    `penalty` [B] is a further coordinate of `among`. With nothing to choose from, the distance is `within`.
    """
    if not len(among):
        return points.new_full((len(points),), within), points.new_zeros(len(points), dtype=torch.long)
    if penalty is not None:
        points, among = torch.nn.functional.pad(points, (0, 1)), torch.cat([among, penalty[:, None]], 1)
    squared, index = k_nearest(points, among, 1, within)
    return squared.flatten().sqrt(), index.flatten()


@cache
def _slant(size: int, device: torch.device) -> Tensor:
    """A unit vector along no wall. Rows start with a position, or are several positions."""
    slant = torch.tensor([1.0, 0.73, 0.41]).repeat(size)[:size] * (torch.arange(size) < (3 if size % 3 else size))
    return (slant / slant.norm()).to(device)


@kernel
def _sweep(
    span: Span,
    points: Array,
    own: Array,
    start: Array,
    among: Array,
    keys: Array,
    order: Array,
    squared: Array,
    index: Array,
) -> None:
    """Walk out both ways along the sorted `keys`, until they alone are further off than the last neighbour found."""
    last = squared.shape[1] - 1
    for n in items(span):
        point, up, down, worst = points[n], start[n], start[n] - 1, squared[n, last]
        while True:
            ahead = (keys[up] - own[n]) ** 2 if up < len(keys) else 2.0 * FAR
            behind = (keys[down] - own[n]) ** 2 if down >= 0 else 2.0 * FAR
            if not (ahead < worst or behind < worst):
                break
            row = up if ahead < behind else down
            up, down = (up + 1, down) if ahead < behind else (up, down - 1)
            distance, other = 0.0, among[row]
            for d in range(len(point)):
                distance += (point[d] - other[d]) ** 2
            if distance < worst:
                insert(squared[n], index[n], distance, order[row])
                worst = squared[n, last]


def insert(squared: Array, index: Array, distance: float, row: int) -> None:
    """For kernels: put a neighbour in its place among the nearest so far, if it has one."""
    rank = len(squared) - 1
    if distance < squared[rank]:
        while rank and squared[rank - 1] > distance:
            squared[rank], index[rank] = squared[rank - 1], index[rank - 1]
            rank -= 1
        squared[rank], index[rank] = distance, row


def one_per_cell(points: Tensor, size: float) -> Tensor:
    """Indices of the first of points [N, 3] in each cube of this size, in order."""
    x, y, z = (points / size).floor().long().unbind(1)
    cells, cell = ((x * 1_000_003 + y) * 1_000_003 + z).unique(return_inverse=True)
    order = torch.arange(len(points), device=points.device)
    return torch.full_like(cells, len(points)).scatter_reduce_(0, cell, order, "amin").sort().values


def spread_out(points: Tensor, spacing: float) -> Tensor:
    """Indices of points [N, 3] that cover them all about `spacing` apart. Earlier points are preferred."""
    first = one_per_cell(points, spacing)
    squared, other = k_nearest(points[first], points[first], 8, spacing)
    crowds = (other < torch.arange(len(first), device=points.device)[:, None]) & (squared < (0.7 * spacing) ** 2)
    keep = torch.ones_like(first, dtype=torch.bool)
    for _ in range(4):
        keep = ~(crowds & keep[other]).any(1)
    return first[keep]
