"""What the refiner is shown. It is all relative to the track, so no room, frame or camera layout can be learned."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...lift.cloud import NORMAL
from ..nodes import Nodes
from ..roster import Roster
from ..surfaces import Surfaces
from .retrieval import MEASURED, NEAREST, POINT, SCALES, SIGHT, retrieve, sight_lines

STATE, DIRECTIONS = 17, 8
LOOK = slice(3 + NORMAL.stop, POINT)  # of a retrieved point: its texture and tint


class Observation(NamedTuple):
    """Of N tracks at one instant, in the room frame. In training, more axes come first."""

    position: Tensor  # [N, 3] where the geometric tracker has it
    rotation: Tensor  # [N, 3, 3] of its node
    # [N, DIRECTIONS, 3] its normal, up, its last move, the way its normal turns, the measured normal, its node's urges
    directions: Tensor
    points: Tensor  # [N, SCALES, NEAREST, POINT]
    template: Tensor  # [N, 6] texture and tint at its start, and the metres by which the surface then lay above it
    sight: Tensor  # [N, V, SIGHT]
    state: Tensor  # [N, STATE] the first is the geometric log odds of being seen

    @property
    def measured(self) -> Tensor:
        """[N] whether some camera has depth along its line of sight."""
        return self.sight[..., MEASURED].amax(-1) > 0


def observe(
    surfaces: Surfaces, nodes: Nodes, roster: Roster, velocity: Tensor, normal: Tensor, seen: Tensor, seconds: float
) -> Observation:
    """Of all tracks, `seconds` after the last step. Those that have just started get their template."""
    position, count, node = roster.position.nan_to_num(), len(roster), roster.node
    points, sight = (
        position.new_zeros(count, SCALES, NEAREST, POINT),
        position.new_zeros(count, surfaces.views.count, SIGHT),
    )
    retrieve(
        count, surfaces.cloud, position, position.new_empty(count, NEAREST), node.new_empty(count, NEAREST), points
    )
    roster.template = torch.where(roster.steps[:, None] == 0, _template(points[:, 0], normal), roster.template)
    rotation = nodes.rotation[node]
    roster.surface = 0.9 * roster.surface + (_measured_normal(points[:, :2].flatten(1, 2))[:, None] @ rotation)[:, 0]
    surface = normalize((rotation @ roster.surface[..., None])[..., 0] + 0.1 * normal, dim=1)
    sight_lines(count, surfaces.cloud, position, normal, surface, roster.template[:, 3:5].contiguous(), sight)

    moment, up = min(seconds, 0.1), surfaces.views.up.expand(count, 3)
    turning = torch.linalg.cross(nodes.spin[node], normal) * moment
    directions = torch.stack([normal, up, velocity * moment / 0.05, turning / 0.1, surface], 1)
    directions = torch.cat([directions, nodes.urges[node] / 0.008], 1)
    directions = directions / (1 + directions.square().sum(-1, keepdim=True) / 4).sqrt()
    clocks = torch.stack([nodes.doubt, nodes.unseen, nodes.adrift, nodes.resting, nodes.calm, nodes.age / 4], 1)[node]
    sizes = [nodes.travelled()[node], (position @ up[0] - surfaces.views.floor[3]).clamp(0, 9) * 2, roster.steps / 8]
    sizes += [torch.full_like(seen, seconds * 5), roster.template[:, 5] / 0.02, (nodes.body[node] >= 0).float()]
    amounts = torch.cat([clocks * 4, torch.stack(sizes, 1)], 1)
    state = torch.cat([seen.logit(1e-3)[:, None] / 4, nodes.found[node], amounts / (1 + amounts.abs())], 1)
    return Observation(position, rotation, directions, points, roster.template, sight, state)


def _measured_normal(points: Tensor) -> Tensor:
    """[N, 3] the sum of the normals of points [N, K, POINT], as far as those are near."""
    return ((points[..., :3].square().sum(-1) / -(0.03**2)).exp()[:, None] @ points[..., 3:6])[:, 0]


def _template(points: Tensor, normal: Tensor) -> Tensor:
    """[N, 6] from the nearest points [N, NEAREST, POINT]."""
    offset = points[..., :3]
    weight = torch.softmax(offset.square().sum(-1) / -(0.015**2) - 1e3 * (points[..., 3:6] == 0).all(-1), 1)
    return (weight[:, None] @ torch.cat([points[..., LOOK], offset @ normal[..., None]], -1))[:, 0]
