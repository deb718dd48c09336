"""With no queries: choose tracks on what moves, and retire those that have served."""

import torch
from torch import Tensor

from .nodes import Nodes
from .roster import Roster
from .surfaces import Surfaces
from .table import where

PROBATION = 0.25  # seconds for which a node must have been followed
TRAVELLED = 0.05  # metres that it must have moved
VACATED = 0.05  # the share of its body that must have left empty space
IDLE = 10.0  # seconds at rest after which a track gives way to a new one, when there is no room


def choose_seeds(nodes: Nodes, roster: Roster, surfaces: Surfaces, room: int) -> tuple[Tensor, Tensor]:
    """Up to `room` nodes to start tracks on, and the rows of seeded tracks that should make way for others.

    Bodies take turns. Idle tracks make way for anything, and a body's tracks for one that has under half as many.
    """
    free = where(_moving(nodes, surfaces).index_fill_(0, roster.node[roster.riding], False))
    tracked = roster.body.sort().values
    already = torch.searchsorted(tracked, nodes.body_id[free], right=True) - torch.searchsorted(
        tracked, nodes.body_id[free]
    )
    turn, order = (already + _rank_in_body(nodes.body_id[free])).sort(stable=True)
    idle = roster.of_node(nodes.resting, 0) > IDLE
    surplus = torch.where(idle, torch.inf, _rank_in_body(roster.body) / 2) * roster.seeded
    surplus, rows = surplus.nan_to_num(0).sort(descending=True, stable=True)
    waiting = turn[room:][: len(rows)]
    return free[order[:room]], rows[: len(waiting)][surplus[: len(waiting)] > waiting]


def _moving(nodes: Nodes, surfaces: Surfaces) -> Tensor:
    """[N]. Noise and shadows can make a node creep along a surface, but only a real body leaves empty space behind."""
    sight = surfaces.sight(nodes.birthplace)
    vacated = (sight.measured & (sight.gap > 0.1)).any(1) & ~(sight.measured & (sight.gap.abs() < 0.1)).any(1)
    sound = (nodes.doubt < 0.05) & (nodes.unseen == 0)
    travelled = sound & (nodes.travelled() > TRAVELLED)
    body_moves = nodes.on_body(vacated & travelled) >= (VACATED * nodes.on_body(sound)).clamp_min(3)
    return body_moves & travelled & (nodes.age > PROBATION) & ~nodes.held


def _rank_in_body(body: Tensor) -> Tensor:
    """[N] how many earlier rows have the same body."""
    ordered, order = body.sort(stable=True)
    rank = torch.arange(len(body), device=body.device) - torch.searchsorted(ordered, ordered)
    return rank[order.argsort()]
