"""Find the floor. A shoe is often its colour and only centimetres above it, so feet must be told to ignore it."""

import torch
from torch import Tensor

from ..lift.cloud import NORMAL
from .sight import NOWHERE
from .surfaces import Surfaces

BAND = 0.02  # metres
FLOOR_TOP = 0.02
LEAST, BELOW = 0.05, 0.1  # the floor's share of all points; and the most that may lie under it, as a share of that


def find_floor(surfaces: Surfaces) -> Tensor:
    """The height in metres of its top along the views' `up`, as [1]; far below everything if the cloud shows none."""
    index, up = surfaces.views.lattice[::7], surfaces.views.up
    heights = torch.where(surfaces.depths(index) > 0, surfaces.points(index) @ up, NOWHERE)
    level = torch.where(surfaces.features(index)[:, NORMAL] @ up > 0.7, heights, NOWHERE).sort().values
    near = torch.searchsorted(level, level + BAND) - torch.searchsorted(level, level - BAND)
    under = torch.searchsorted(heights.sort().values, level - 4 * BAND)
    count, best = (near * (level < NOWHERE) * (under < BELOW * near)).max(0, keepdim=True)
    return torch.where(count > LEAST * (heights < NOWHERE).sum(), level[best] + FLOOR_TOP, -NOWHERE)
