"""The probability that some camera sees a point."""

import torch
from torch import Tensor

from .surfaces import Surfaces

# A logistic model for one view, set from tracks in our simulator; the refiner starts from it.
BEHIND, BEHIND_SOFTNESS = 0.11, 0.03  # metres behind the measured surface at which the odds are even, and their slope
NO_DEPTH = 0.8  # the chance of a clear line of sight through a pixel that measured nothing
BIAS, FACING, ON_SURFACE = -0.7, 3.5, 2.0  # log odds


def visibility(surfaces: Surfaces, points: Tensor, normals: Tensor) -> Tensor:
    """[N] for points [N, 3] with normals [N, 3]. Depth shows what is in the way, the normal what has turned away."""
    sight = surfaces.sight(points)
    clear = torch.where(sight.measured, torch.sigmoid((sight.gap + BEHIND) / BEHIND_SOFTNESS), NO_DEPTH)
    on_surface = sight.measured * torch.exp(-(sight.gap / 0.04).square().clamp_max(30))
    seen = sight.inside * clear * torch.sigmoid(BIAS + FACING * sight.facing(normals) + ON_SURFACE * on_surface)
    return 1 - (1 - seen).prod(1)
