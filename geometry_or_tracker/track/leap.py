"""Across a long gap nothing local works: move each whole body to its likeliest place that no other has taken."""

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


def leap(nodes: Nodes, surfaces: Surfaces, previous: Surfaces, seconds: float) -> Poses:
    """A guess for all nodes. A body that fits nowhere stays where it was."""
    scene, ranked = _survey(surfaces, previous), list[tuple[float, int, Option]]()
    for body in nodes.body[nodes.body >= 0].unique().tolist():
        sample = _sample(nodes, where(nodes.body == body))
        search = BodySearch(sample, surfaces, seconds + float(sample.adrift.median()))
        evidence = min(len(sample), 60) ** 0.5  # a few nodes fit anywhere, so large bodies choose first
        ranked += [(option.score * evidence, body, option) for option in search.options(scene) if option.score > 0]

    position, rotation = nodes.position.clone(), nodes.rotation.clone()
    taken, placed = torch.zeros_like(scene.stale), set[int]()
    for _, body, option in sorted(ranked, key=lambda entry: -entry[0]):
        if body not in placed and taken[option.claim].float().mean() <= SHARED:
            placed.add(body)
            members = nodes.body == body
            position[members] = rigid.transform(option.moved_from_old, nodes.position[members])
            rotation[members] = option.moved_from_old[:3, :3] @ nodes.rotation[members]
            taken |= nearest(scene.position, scene.position[option.claim])[0] < 1.6 * CELL
    return Poses(position, rotation)


def _sample(nodes: Nodes, members: Tensor) -> Nodes:
    """An even choice among the sounder members."""
    doubt = nodes.doubt[members]
    sound = members[doubt <= doubt.quantile(0.8)]
    return nodes.take(sound[torch.linspace(0, len(sound) - 1, min(len(sound), SAMPLE), device=sound.device).long()])


def _survey(surfaces: Surfaces, previous: Surfaces) -> Surfels:
    """The cloud, thinned to an even density."""
    lattice = surfaces.views.lattice
    index = lattice[surfaces.depths(lattice) > 0]
    index = index[one_per_cell(surfaces.points(index).T, CELL)]
    features, depth = surfaces.features(index), surfaces.depths(index)
    before = previous.depths(index) if previous.views is surfaces.views else torch.zeros_like(depth)
    stale = (depth - before).abs() < depth_noise(depth)
    return Surfels(surfaces.points(index).T, features[NORMAL].T, features[TINT].T, stale)
