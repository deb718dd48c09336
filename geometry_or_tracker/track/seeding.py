"""With no queries: choose tracks on what moves, and retire those that have served."""

import torch
from torch import Tensor

from .nodes import Nodes
from .roster import Roster
from .table import where

PROBATION = 0.25  # seconds for which a node must have been followed
TRAVELLED = 0.05  # metres that it must have moved
IDLE = 10.0  # seconds at rest after which a track gives way to a new one, when there is no room


def seed_candidates(nodes: Nodes, roster: Roster) -> Tensor:
    """Nodes that move, are sound, are part of a body and carry no track; the bodies take turns."""
    travelled = (nodes.past_position - nodes.position[:, None]).norm(dim=-1).amax(1)
    ready = (nodes.age > PROBATION) & (nodes.resting < nodes.age) & (travelled > TRAVELLED) & (nodes.body >= 0)
    ready &= (nodes.doubt < 0.05) & (nodes.unseen == 0) & (nodes.resting < 1) & (nodes.calm == 0)
    free = where(ready.index_fill_(0, roster.node[roster.riding], False))
    body, order = nodes.body[free].sort(stable=True)
    tracked = roster.body.sort().values
    turn = torch.arange(len(free), device=free.device) - torch.searchsorted(body, body)
    turn += torch.searchsorted(tracked, body, right=True) - torch.searchsorted(tracked, body)
    return free[order[turn.argsort(stable=True)]]


def idle_seeds(nodes: Nodes, roster: Roster, count: int) -> Tensor:
    """The rows of up to `count` seeded tracks that have rested longest."""
    resting = roster.of_node(nodes.resting, 0) * roster.seeded
    rows = resting.argsort(descending=True, stable=True)[:count]
    return rows[resting[rows] > IDLE]
