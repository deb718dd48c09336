"""Find what moves, by comparing each view's depth with the next frame's and with the background it has shown."""

import torch
from torch import Tensor

from .surfaces import Surfaces, depth_noise

ABSORB = 10.0  # seconds after which something that has stopped becomes background


class Foreground:
    """A background depth for each pixel of the views' lattice."""

    def __init__(self, surfaces: Surfaces) -> None:
        self._background = self._held = surfaces.depths(surfaces.views.lattice)
        self._steady = torch.zeros_like(self._background)  # seconds for which a pixel has held its depth

    def step(self, surfaces: Surfaces, following: Surfaces, seconds: float) -> Tensor:
        """Indices of the points of `surfaces` that move: they stand before the background, or are about to go."""
        lattice = surfaces.views.lattice
        depth, background = surfaces.depths(lattice), self._background
        noise, measured = depth_noise(depth), depth > 0
        before, behind = depth < background - noise, depth > background + noise
        moving = measured & (before | (following.depths(lattice) > depth + noise))

        steady = (self._steady + seconds) * ((depth - self._held).abs() < noise)
        self._steady = torch.where(measured, steady, self._steady)
        self._held = torch.where(measured & (steady == 0), depth, self._held)
        rate = torch.where(behind | (steady > ABSORB), 1.0, 0.2 * ~before) * measured
        self._background = torch.lerp(background, depth, rate)
        return lattice[moving]
