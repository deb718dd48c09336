"""Find what moves, by comparing each view with the next frame and with the background that it has shown."""

from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..lift.cloud import TEXTURE
from .align import MEDIUM
from .surfaces import NOWHERE, Surfaces, depth_noise
from .views import LATTICE

UNCOVER = 0.1  # seconds for which a further surface must show, to be the background and not a gap in a thin one
ABSORB = 10.0  # seconds after which something that has stopped becomes background
TEXTURE_CHANGE = 0.35  # shows a surface that slides along itself


class Foreground:
    """A background depth for each pixel of the views' lattice.

    A pixel is compared with the nearest depth in its cell at another time, so that flickering edges are not motion.
    """

    def __init__(self, surfaces: Surfaces) -> None:
        self._background = self._held = _front(surfaces)
        self._steady = torch.zeros_like(self._held)  # seconds for which a cell has held its depth

    def step(self, surfaces: Surfaces, following: Surfaces, seconds: float) -> Tensor:
        """Indices of the points of `surfaces` that move: they stand before the background, or are about to change."""
        lattice, front = surfaces.views.lattice, _front(following)
        depth = surfaces.depths(lattice)
        noise = depth_noise(depth)
        change = following.features(lattice, TEXTURE)[MEDIUM] - surfaces.features(lattice, TEXTURE)[MEDIUM]
        sliding = (change.abs() > TEXTURE_CHANGE) & ((following.depths(lattice) - depth).abs() < noise)
        before = depth + noise < torch.maximum(self._background, front)
        self._learn(front, seconds)
        before, sliding = ((mask & (depth > 0)).view(surfaces.views.cells) for mask in (before, sliding))
        return lattice[(_in_company(before, 3) | _in_company(sliding, 5)).flatten()]

    def _learn(self, front: Tensor, seconds: float) -> None:
        measured, noise, background = front > 0, depth_noise(front), self._background
        steady = (self._steady + seconds) * ((front - self._held).abs() < noise)
        self._steady = torch.where(measured, steady, self._steady)
        self._held = torch.where(measured & (steady == 0), front, self._held)
        uncovered = ((front > background + noise) & (steady > UNCOVER)) | (steady > ABSORB)
        self._background = torch.lerp(
            background, front, torch.where(uncovered, 1, 0.2 * ((front - background).abs() < noise)) * measured
        )


def _in_company(mask: Tensor, count: int) -> Tensor:
    """The cells of [V, h, w] whose 3 x 3 block has so many. Noise flickers alone; outlines move together."""
    around = pad(mask.byte(), (1, 1, 1, 1))
    for axis in (1, 2):
        around = reduce(torch.add, around.unfold(axis, 3, 1).unbind(-1))
    return mask & (around >= count)


def _front(surfaces: Surfaces) -> Tensor:
    """The nearest depth in each cell of the lattice; 0 = none."""
    depth = torch.threshold(surfaces.depth, 0, NOWHERE)
    for axis in (1, 2):
        depth = reduce(torch.minimum, depth.unfold(axis, LATTICE, LATTICE).unbind(-1))
    return (depth * (depth < NOWHERE)).flatten()
