"""Across a long gap nothing local works: move each whole body to its likeliest place that no other has taken."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..geometry import rigid
from ..lift.cloud import NORMAL, TINT
from .body_search import BodySearch, Option, Surfels
from .nearby import nearest, one_per_cell
from .nodes import Nodes, Poses
from .surfaces import Surfaces, depth_noise
from .table import where

SAMPLE = 96  # nodes that stand for a body
CELL = 0.05  # metres between surfels
SHARED = 0.35  # the share of its surfels that a body may have in common with those placed before it
WORST = -0.2  # the least score of a place that is taken
POOR, SPLIT_GAIN, HALF_NODES = 0.3, 0.1, 30  # under this score a body is tried as two, each of which must gain this


@dataclass(frozen=True, eq=False)
class _Mover:
    members: Tensor  # node indices
    options: list[Option]

    @property
    def best(self) -> float:
        return max((option.score for option in self.options), default=-1.0)


def leap(nodes: Nodes, surfaces: Surfaces, previous: Surfaces, seconds: float) -> tuple[Poses, Tensor]:
    """A guess for all nodes, and a group [N] for each: its body, or the half of it that went its own way.

    A body that fits nowhere stays where it was.
    """
    scene = _survey(surfaces, previous)

    def search(members: Tensor) -> _Mover:
        sample = _sample(nodes, members)
        return _Mover(members, BodySearch(sample, surfaces, seconds + float(sample.adrift.median())).options(scene))

    movers = []
    for body in nodes.body[nodes.body >= 0].unique():
        whole = search(where(nodes.body == body))
        poor = whole.best < POOR and len(whole.members) >= 2 * HALF_NODES
        halves = [search(half) for half in _halves(nodes, whole.members, surfaces.views.up)] if poor else []
        movers += halves if halves and min(half.best for half in halves) > whole.best + SPLIT_GAIN else [whole]

    group = torch.arange(len(nodes), device=surfaces.device) + len(movers)
    for number, mover in enumerate(movers):
        group[mover.members] = number
    return _place(nodes, movers, scene), group


def _place(nodes: Nodes, movers: list[_Mover], scene: Surfels) -> Poses:
    """The surest choose first. A few nodes fit anywhere, so size counts too."""
    position, rotation = nodes.position.clone(), nodes.rotation.clone()
    taken, placed = torch.zeros_like(scene.stale), set[_Mover]()
    choices = [(mover, option) for mover in movers for option in mover.options if option.score > WORST]
    for mover, option in sorted(
        choices, key=lambda pair: (WORST - pair[1].score) * min(len(pair[0].members), 60) ** 0.5
    ):
        if mover not in placed and taken[option.claim].float().mean() <= SHARED:
            placed.add(mover)
            position[mover.members] = rigid.transform(option.moved_from_old, nodes.position[mover.members])
            rotation[mover.members] = option.moved_from_old[:3, :3] @ nodes.rotation[mover.members]
            taken |= nearest(scene.position, scene.position[option.claim], within=2 * CELL)[0] < 1.6 * CELL
    return Poses(position, rotation)


def _halves(nodes: Nodes, members: Tensor, up: Tensor) -> list[Tensor]:
    """Two people who stood together, if that is what these nodes are: two means, seen from above."""
    flat = nodes.position[members] - nodes.position[members].mean(0)
    flat = flat - (flat @ up)[:, None] * up
    side = flat @ torch.linalg.eigh(flat.T @ flat).eigenvectors[:, -1] > 0
    for _ in range(4):
        if min(side.sum(), (~side).sum()) < HALF_NODES:
            return []
        halves = [members[side], members[~side]]
        side = nearest(flat, torch.stack([flat[~side].mean(0), flat[side].mean(0)]))[1] > 0
    return halves


def _sample(nodes: Nodes, members: Tensor) -> Nodes:
    """An even choice among the sounder members."""
    doubt = nodes.doubt[members]
    sound = members[doubt <= doubt.quantile(0.8)]
    return nodes.take(sound[torch.linspace(0, len(sound) - 1, min(len(sound), SAMPLE), device=sound.device).long()])


def _survey(surfaces: Surfaces, previous: Surfaces) -> Surfels:
    """The cloud, thinned to an even density."""
    lattice = surfaces.views.lattice
    index = lattice[surfaces.depths(lattice) > 0]
    index = index[one_per_cell(surfaces.points(index), CELL)]
    features, depth = surfaces.features(index), surfaces.depths(index)
    before = previous.depths(index) if previous.views is surfaces.views else torch.zeros_like(depth)
    stale = (depth - before).abs() < depth_noise(depth)
    return Surfels(surfaces.points(index), features[:, NORMAL], features[:, TINT], stale)
