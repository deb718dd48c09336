"""How far patches are from a cloud, as normal equations in the motion of their nodes."""

import torch
from torch import Tensor

from ..lift.cloud import TINT
from .patches import Patches
from .planar import cross, dot
from .surfaces import Surfaces

FINE, MEDIUM, COARSE = range(3)  # levels of texture; the last is plain brightness
TEXTURE_NOISE = (0.25, 0.1, 0.05)  # of each level
AGREEMENT = 3  # the power by which a patch's texture counts less as it matches less
DEPTH_NOISE = 0.006  # metres along the normal
MATCH_DISTANCE, MATCH_TINT = 0.035, 0.05  # at which a point's weight halves
FOUND_DISTANCE, FOUND_TINT = 0.05, 0.12  # at which it counts as half found; real cameras disagree this much


class Alignment:
    """Point-to-plane and texture terms. Their Jacobians come from the patches, so an iteration only samples.

    `rotation` [N, 3, 3] is the nodes' guessed one, `slack` [M] the metres of depth error to expect beyond the sensor's,
    and `trust` [3, M] the weight of each level of texture.
    """

    def __init__(self, patches: Patches, surfaces: Surfaces, rotation: Tensor, slack: Tensor, trust: Tensor) -> None:
        self._patches, self._surfaces, self._slack, self._trust = patches, surfaces, slack[:, None], trust
        vectors = (rotation[patches.node] @ patches.vectors.flatten(2)).view(patches.vectors.shape)
        self._vectors = vectors.permute(2, 1, 0, 3).contiguous()  # [5, 3, M, P] in the room's axes
        self._offset = torch.nn.functional.pad(patches.vectors[:, :, 0], (0, 0, 0, 1), value=1.0)  # [M, 4, P]
        self._tint = patches.tint.transpose(0, 1).contiguous()
        image_from_room = surfaces.views.image_from_room[patches.view]
        identity = torch.eye(3, 4, device=slack.device).expand_as(image_from_room)
        self._both_from_room = torch.cat([identity, image_from_room], 1)  # [M, 6, 4]
        self._jacobians: dict[int, Tensor] = {}
        self._apart = self._unlike = torch.zeros_like(patches.weight)

    def equations(self, room_from_node: Tensor, level: int, looseness: float) -> Tensor:
        """[N, 6, 7]: H beside g, with H (shift, turn) = g, for nodes at [N, 4, 4] and one level of texture."""
        patches, surfaces, view = self._patches, self._surfaces, self._patches.view[:, None]
        both = (
            (self._both_from_room @ room_from_node.index_select(0, patches.node) @ self._offset)
            .transpose(0, 1)
            .contiguous()
        )
        u, v = both[3:5].div_(both[5].clamp_min_(0.01))
        index = surfaces.index(view, u, v)
        miss, tint = surfaces.points(index).sub_(both[:3]), surfaces.features(index, TINT).sub_(self._tint)
        self._apart, self._unlike = dot(miss, miss), dot(tint, tint)
        gate = (self._apart / (MATCH_DISTANCE * looseness**0.7) ** 2).square_().add_(1)
        weight = patches.weight / gate.mul_(self._unlike / MATCH_TINT**2 + 1)

        along, variance = dot(miss, self._vectors[1]), (DEPTH_NOISE * looseness + self._slack) ** 2
        sums = self._sums(1, along, weight / (along.square() / (4 * variance) + 1).square_().mul_(variance))
        shade = patches.texture[:, level] - surfaces.texture(level, view, u, v)
        if level == COARSE:
            shade -= (shade * weight).sum(1, keepdim=True) / weight.sum(1, keepdim=True).clamp_min(1e-3)
        else:  # a pattern that matches is paint; one that does not is noise, or shading that stays with the light
            signal, error = (
                (values.square() * weight).sum(1, keepdim=True) for values in (patches.texture[:, level], shade)
            )
            weight = weight * (signal / (signal + error + 1e-6)) ** AGREEMENT
        weight = weight * self._trust[level, :, None]
        sums += self._sums(2 + level, shade, weight / (shade.square() / 4 + TEXTURE_NOISE[level] ** 2))
        return sums.new_zeros(len(room_from_node), 6, 7).index_add_(0, patches.node, sums)

    def found(self, nodes: int) -> Tensor:
        """[N] the share of each node's best patch that the last iteration found; -1 for a node with none."""
        weight = self._patches.weight
        found = weight / (1 + (self._apart / FOUND_DISTANCE**2 + self._unlike / FOUND_TINT**2).square())
        return weight.new_full((nodes,), -1).scatter_reduce_(
            0, self._patches.node, found.sum(1) / weight.sum(1), "amax"
        )

    def _sums(self, channel: int, residual: Tensor, weight: Tensor) -> Tensor:
        """[M, 6, 7] of residuals [M, P] that fall as points move along one of the patches' vectors."""
        if channel not in self._jacobians:
            direction = self._vectors[channel]
            self._jacobians[channel] = torch.stack([*direction, *cross(self._vectors[0], direction), residual], 1)
        rows = self._jacobians[channel]  # [M, 7, P]
        rows[:, 6] = residual
        return (rows[:, :6] * weight[:, None]) @ rows.mT
