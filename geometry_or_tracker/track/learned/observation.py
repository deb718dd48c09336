"""What the refiner is shown. It is all relative to the track, so no room, frame or camera layout can be learned."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...lift.cloud import NORMAL
from ..nodes import MAX_BODIES, Nodes
from ..roster import HABITS, Roster
from ..surfaces import Surfaces
from .retrieval import MEASURED, NEAREST, POINT, SCALES, SIGHT, retrieve, sight_lines

STATE, DIRECTIONS = 19 + 2 * HABITS, 10
FORGETTING = 0.04  # the least share of a running mean that a step replaces
LOOK = slice(3 + NORMAL.stop, POINT)  # of a retrieved point: its texture and tint


class Observation(NamedTuple):
    """Of N tracks at one instant, in the room frame. In training, more axes come first."""

    position: Tensor  # [N, 3] where the geometric tracker has it
    rotation: Tensor  # [N, 3, 3] of its node
    # [N, DIRECTIONS, 3] its normal, up, its last move, the way its normal turns, the measured normal, its node's three
    # urges, the way out from its body's axis, and its velocity against its body's
    directions: Tensor
    points: Tensor  # [N, SCALES, NEAREST, POINT]
    template: Tensor  # [N, 8] texture and tint at its start, and how far the surface then lay above it at each scale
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
    roster.template = torch.where(roster.steps[:, None] == 0, _template(points, normal), roster.template)
    rotation = nodes.rotation[node]
    roster.surface = 0.9 * roster.surface + (_measured_normal(points[:, :2].flatten(1, 2))[:, None] @ rotation)[:, 0]
    surface = normalize((rotation @ roster.surface[..., None])[..., 0] + 0.1 * normal, dim=1)
    sight_lines(count, surfaces.cloud, position, normal, surface, roster.template, sight)

    moment, up = min(seconds, 0.1), surfaces.views.up.expand(count, 3)
    turning = torch.linalg.cross(nodes.spin[node], normal) * moment
    directions = torch.stack([normal, up, velocity * moment / 0.05, turning / 0.1, surface], 1)
    directions = torch.cat([directions, nodes.urges[node] / 0.008, _on_body(nodes, node, position, velocity, up)], 1)
    directions = directions / (1 + directions.square().sum(-1, keepdim=True) / 4).sqrt()
    state = _state(surfaces, nodes, roster, directions, _rises(points, surface), seen, seconds)
    return Observation(position, rotation, directions, points, roster.template, sight, state)


def _state(
    surfaces: Surfaces, nodes: Nodes, roster: Roster, directions: Tensor, rises: Tensor, seen: Tensor, seconds: float
) -> Tensor:
    """[N, STATE]. Its habits, which are running means, give the network a longer memory than its attention has."""
    node, lengths = roster.node, directions.norm(dim=-1)
    pull, displacement, _, out, swing = lengths[:, 5:].unbind(1)
    now = torch.cat([nodes.found[node], rises, torch.stack([pull, displacement, swing, 8 * out, seen], 1)], 1)
    roster.habits = roster.habits.lerp(now, (1 / (roster.steps[:, None] + 1)).clamp_min(FORGETTING))
    clocks = torch.stack([nodes.doubt, nodes.unseen, nodes.adrift, nodes.resting, nodes.calm, nodes.age / 4], 1)[node]
    height = (roster.position.nan_to_num() @ surfaces.views.up - surfaces.views.floor[3]).clamp(0, 9)
    sizes = [nodes.travelled()[node], 2 * height, roster.steps / 8, torch.full_like(seen, seconds * 5)]
    sizes += [roster.template[:, 5] / 0.02, (nodes.body[node] >= 0).float(), *roster.template[:, 6:].unbind(1)]
    amounts = torch.cat([clocks * 4, torch.stack(sizes, 1), roster.habits, 2 * (now - roster.habits)], 1)
    return torch.cat([seen.logit(1e-3)[:, None] / 4, nodes.found[node], amounts / (1 + amounts.abs())], 1)


def _rises(points: Tensor, normal: Tensor) -> Tensor:
    """[N, SCALES] centimetres by which each scale's points lie above the track, on average."""
    return (points[..., :3] @ normal[:, None, :, None]).mean((2, 3)) / 0.01


def _measured_normal(points: Tensor) -> Tensor:
    """[N, 3] the sum of the normals of points [N, K, POINT], as far as those are near."""
    return ((points[..., :3].square().sum(-1) / -(0.03**2)).exp()[:, None] @ points[..., 3:6])[:, 0]


def _template(points: Tensor, normal: Tensor) -> Tensor:
    """[N, 8] from the retrieved points."""
    finest, offset = points[:, 0], points[:, 0, :, :3]
    weight = torch.softmax(offset.square().sum(-1) / -(0.015**2) - 1e3 * (finest[..., 3:6] == 0).all(-1), 1)
    near = (weight[:, None] @ torch.cat([finest[..., LOOK], offset @ normal[..., None]], -1))[:, 0]
    return torch.cat([near, _rises(points, normal)[:, 1:]], 1)


def _on_body(nodes: Nodes, node: Tensor, position: Tensor, velocity: Tensor, up: Tensor) -> Tensor:
    """[N, 2, 3] the way out from its body's upright axis, and its velocity against its body's; 0 with no body."""
    group = nodes.body + 1
    own = torch.stack([nodes.position, nodes.velocity, nodes.spin, torch.ones_like(nodes.spin)], 1)
    sums = own.new_zeros(MAX_BODIES, 4, 3).index_add_(0, group, own)[group[node]]
    centre, travel, spin = (sums[:, :3] / sums[:, 3:]).unbind(1)
    out = position - centre
    swing = velocity - travel - torch.linalg.cross(spin, out)
    out = out - up * (out * up).sum(1, keepdim=True)
    return torch.stack([out / 0.2, swing / 0.5], 1) * (group[node] > 0)[:, None, None]
