"""Group nodes into bodies: upright things whose parts have stayed together."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .graph import Graph
from .nearby import nearest
from .nodes import HISTORY, MAX_BODIES, Nodes
from .table import where

TRUNK = 0.2  # metres; the scale at which nodes are counted
TALL = 5.0  # how much further that count reaches upwards
JOINT = 0.2  # metres; a longer or more restless link does not hold a body together
VALLEY = 0.7  # a dip to less than this share of the lower peak's density parts two bodies
LIMB_NODES, LIMB_GAP = 25, 0.3  # a smaller group within so many metres of a larger one is its hand or foot
MIN_NODES = 4  # of a body
APART = 0.4  # metres, seen from above, between two things that may keep their own ids within one body


class _Part(NamedTuple):
    """The nodes of one body that had one id."""

    body: int
    id: int
    size: int
    centre: list[float]


def find_bodies(nodes: Nodes, graph: Graph, up: Tensor) -> Tensor:
    """A group number for each node [N].

    Seen from above, trunks are peaks of node density. Each node climbs along its links to a peak, so that a hand
    which touches someone else still belongs to its own arm. Peaks with no real valley between them are one body.
    """
    density = _density(nodes, up)
    near, link = (graph.length**2 + 2 * graph.variance < JOINT**2).nonzero().T
    far = graph.links[near, link]
    near, far = torch.cat([near, far]), torch.cat([far, near])
    order = density.argsort(stable=True)
    rank = order.argsort()
    peak = order[rank.scatter_reduce(0, near, rank[far], "amax")]
    for _ in range(8):
        peak = peak[peak]
    peaks, basin = peak.unique(return_inverse=True)
    pairs, pair = (basin[near] * len(peaks) + basin[far]).unique(return_inverse=True)
    passes = density.new_zeros(len(pairs)).scatter_reduce_(0, pair, torch.minimum(density[near], density[far]), "amax")
    return _adopt_limbs(nodes, _join_basins(density[peaks], pairs, passes)[basin])


def _density(nodes: Nodes, up: Tensor) -> Tensor:
    """[N] how many other nodes have stayed in the column round each."""
    paths = nodes.past_position - (1 - 1 / TALL) * (nodes.past_position @ up)[..., None] * up
    paths = (paths - paths.mean((0, 1))).flatten(1) / (TRUNK * HISTORY**0.5)
    return torch.cdist(paths, paths[:: 1 + len(paths) // 1024]).square_().clamp_max_(30).neg_().exp_().sum(1)


def _join_basins(heights: Tensor, pairs: Tensor, passes: Tensor) -> Tensor:
    """A group for each basin, from peak heights [B] and the highest pass between pairs of them, a * B + b."""
    group, height = list(range(len(heights))), heights.tolist()

    def root(basin: int) -> int:
        while group[basin] != basin:
            basin = group[basin]
        return basin

    for level, pair in sorted(zip(passes.tolist(), pairs.tolist(), strict=True), reverse=True):
        low, high = sorted(map(root, divmod(pair, len(group))), key=lambda basin: height[basin])
        if level > VALLEY * height[low]:
            group[low] = high
    return pairs.new_tensor([root(basin) for basin in range(len(group))])


def _adopt_limbs(nodes: Nodes, group: Tensor) -> Tensor:
    """Feet and hands often show apart from their body: give each small group to the nearest large one."""
    paths, sizes = nodes.paths(), group.bincount()
    small, large = where(sizes[group] < LIMB_NODES), where(sizes[group] >= LIMB_NODES)
    distance, other = nearest(paths[small], paths[large])
    least = distance.new_full(sizes.shape, torch.inf).scatter_reduce_(0, group[small], distance, "amin")
    rows = where((distance == least[group[small]]) & (distance < LIMB_GAP))
    joined = torch.arange(len(sizes), device=group.device)
    joined.scatter_reduce_(0, group[small[rows]], group[large[other[rows]]], "amin", include_self=False)
    return joined[group]


class BodyIds:
    """Gives groups ids that last. Two that have been seen apart, like a porter and a trolley, keep theirs in touch."""

    def __init__(self) -> None:
        self._next = 0

    def assign(self, nodes: Nodes, group: Tensor, up: Tensor) -> None:
        """Make the groups [N] the nodes' bodies, but for those that are too small, and carry the ids over."""
        large = group.bincount() >= MIN_NODES
        nodes.body = (large.cumsum(0) * large - 1)[group]
        keys = (nodes.body_id + 1) * MAX_BODIES + nodes.body + 1
        parts, part, sizes = keys.unique(return_inverse=True, return_counts=True)
        flat = nodes.position - (nodes.position @ up)[:, None] * up
        centres = flat.new_zeros(len(parts), 3).index_add_(0, part, flat) / sizes[:, None]
        columns = parts % MAX_BODIES - 1, parts // MAX_BODIES - 1, sizes, centres
        ids = self._ids(list(map(_Part, *(column.tolist() for column in columns))))
        nodes.body_id = group.new_tensor(ids)[part]

    def _ids(self, parts: list[_Part]) -> list[int]:
        """An id stays with the largest part that had it. Other parts take that of their body's largest such part."""
        main: dict[int, _Part] = {}
        keepers: dict[int, _Part] = {}
        for part in sorted(parts, key=lambda part: -part.size):
            if part.body >= 0 and part.id >= 0 and part.id not in keepers:
                first = main.setdefault(part.body, part)
                if first is part or (part.size >= LIMB_NODES and math.dist(part.centre, first.centre) > APART):
                    keepers[part.id] = part
        ids = {-1: -1} | {body: part.id for body, part in main.items()}
        for body in sorted({part.body for part in parts} - ids.keys()):
            ids[body], self._next = self._next, self._next + 1
        return [part.id if keepers.get(part.id) is part else ids[part.body] for part in parts]
