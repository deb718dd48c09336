"""Find what moves, by comparing each view with the next frame and with the background that it has shown."""

from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..kernels import Array, Span, items, kernel, lanes, rows
from ..kernels.vectors import clamp, dot, minus, single, vector, whole
from ..lift.cloud import decoded
from .patches import FIRST_TEXTURE, MEDIUM
from .sight import NOWHERE, Cloud, depth_at, point_at, project
from .surfaces import Surfaces, depth_noise
from .views import LATTICE

UNCOVER = 0.1  # seconds for which a further surface must show, to be the background and not a gap in a thin one
ABSORB = 10.0  # seconds after which something that has stopped becomes background
TEXTURE_CHANGE = 0.35  # shows a surface that slides along itself
STIR = 0.12  # metres within which motion in the images counts as a point's own
BACKGROUND, HELD, STEADY = range(3)  # of a cell: two depths, and the seconds for which it has kept the second


class Foreground:
    """A background depth for each cell of the views' lattice.

    A pixel is compared with the nearest depth in its cell at another time, so that flickering edges are not motion.
    """

    def __init__(self, surfaces: Surfaces) -> None:
        self._state = torch.zeros(*surfaces.views.cells, 3, device=surfaces.device)
        self._surfaces, self._moving = surfaces, torch.zeros_like(self._state[..., 0], dtype=torch.bool)
        self.step(surfaces, surfaces, 0.0)
        self._state[..., BACKGROUND] = self._state[..., HELD]

    def step(self, surfaces: Surfaces, following: Surfaces, seconds: float) -> None:
        """Find the points of `surfaces` that stand before the background, or are about to change."""
        views, height, width = surfaces.views.cells
        signs = torch.empty(2, views, height, width, dtype=torch.uint8, device=surfaces.device)
        _compare(views * height, surfaces.cloud, following.cloud, seconds, self._state, signs)
        around = pad(signs, (1, 1, 1, 1))
        for axis in (2, 3):  # noise flickers alone; outlines move together
            around = reduce(torch.add, around.unfold(axis, 3, 1).unbind(-1))
        before, sliding = around * signs
        self._surfaces, self._moving = surfaces, (before >= 3) | (sliding >= 5)

    def moving(self) -> Tensor:
        """The indices of those points."""
        return self._surfaces.views.lattice[self._moving.flatten()]

    def stirs(self, points: Tensor) -> Tensor:
        """[N] whether one of them is near each of points [N, 3]."""
        stirred = torch.zeros(len(points), dtype=torch.bool, device=points.device)
        _stirs(len(points), self._surfaces.cloud, self._moving, points, stirred)
        return stirred


def _middle(cloud: Cloud, view: int, y: int, x: int) -> int:
    return (view * cloud.height + LATTICE * y + LATTICE // 2) * cloud.width + LATTICE * x + LATTICE // 2


@kernel
def _compare(span: Span, cloud: Cloud, following: Cloud, seconds: float, state: Array, signs: Array) -> None:
    for row in rows(span):
        view, y = divmod(row, state.shape[1])
        for x in lanes(state.shape[2]):
            index, cell, front = _middle(cloud, view, y, x), state[view, y, x], NOWHERE
            for dy in range(-(LATTICE // 2), LATTICE // 2 + 1):
                for dx in range(-(LATTICE // 2), LATTICE // 2 + 1):
                    depth = depth_at(following, view, index + dy * cloud.width + dx)
                    front = depth if (depth > 0.0) & (depth < front) else front
            front, depth = front if front < NOWHERE else 0.0, depth_at(cloud, view, index)
            noise, channel = depth_noise(depth), FIRST_TEXTURE + MEDIUM
            change = decoded(following.features[index], channel) - decoded(cloud.features[index], channel)
            level = abs(depth_at(following, view, index) - depth) < noise
            signs[0, view, y, x] = (depth > 0.0) & ((depth + noise < cell[BACKGROUND]) | (depth + noise < front))
            signs[1, view, y, x] = (depth > 0.0) & (abs(change) > TEXTURE_CHANGE) & level
            if front > 0.0:
                _learn(cell, front, seconds)


def _learn(cell: Array, front: float, seconds: float) -> None:
    noise = depth_noise(front)
    if abs(front - cell[HELD]) < noise:
        cell[STEADY] += seconds
    else:
        cell[HELD], cell[STEADY] = front, 0.0
    if (front > cell[BACKGROUND] + noise and cell[STEADY] > UNCOVER) or cell[STEADY] > ABSORB:
        cell[BACKGROUND] = front
    elif abs(front - cell[BACKGROUND]) < noise:
        cell[BACKGROUND] += 0.2 * (front - cell[BACKGROUND])


@kernel
def _stirs(span: Span, cloud: Cloud, moving: Array, points: Array, stirred: Array) -> None:
    views, height, width = moving.shape
    for n in items(span):
        point = vector(points, n)
        for view in range(views):
            u, v, z = project(cloud, view, point)
            if z < 0.1 or stirred[n]:
                continue
            reach = STIR * cloud.focal[view] / z
            for y in range(_cell(v - reach, height), _cell(v + reach + single(LATTICE), height)):
                for x in range(_cell(u - reach, width), _cell(u + reach + single(LATTICE), width)):
                    if moving[view, y, x]:
                        apart = minus(point_at(cloud, _middle(cloud, view, y, x)), point)
                        stirred[n] |= dot(apart, apart) < STIR**2


def _cell(pixels: float, cells: int) -> int:
    return whole(clamp(pixels / single(LATTICE), 0.0, single(cells)))
