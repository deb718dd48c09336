"""One Gauss-Newton step for all nodes at once: each node's own equations, joined by springs."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..geometry import rigid
from ..kernels import Array, Span, add, items, kernel, lanes, rows, sync
from ..kernels.vectors import (
    ZERO,
    cross,
    dot,
    matrix,
    minus,
    plus,
    plus_outer,
    plus_times,
    put,
    rotation,
    times,
    turned,
    turned_back,
    vector,
)
from .align import add_blocks
from .descent import Clusters, System, descend
from .graph import Graph, Springs
from .nodes import Poses

TEARING = 0.7  # the power of the miss by which a spring gives way; at 1 a limb can be torn off and left behind


class Inertia(NamedTuple):
    """What keeps nodes near their guess. Six numbers are a shift, then a turn about the node."""

    firmness: Array  # [N, 6]
    moved: Array  # [N, 6] from the guess, so far


class Solver:
    """Moves `poses` in place. Few visible nodes can move a whole body, since clusters are also solved as wholes."""

    def __init__(self, graph: Graph, springs: Springs, poses: Poses, firmness: Tensor) -> None:
        self._graph, self._springs, self._poses = graph, springs, poses
        self._inertia, self._arms = Inertia(firmness, torch.zeros_like(firmness)), torch.empty_like(springs.rest)
        self._weights = torch.empty_like(springs.stiffness)
        self._clusters: Clusters | None = None

    def step(self, equations: Tensor, looseness: float, iterations: int) -> None:
        """Balance the nodes' own equations [N, 6, 7] with their inertia and their springs."""
        count = len(equations)
        system = System(equations, equations.new_empty(count, 6, 7), self._springs.links, self._arms, self._weights)
        _linearize(1, self._springs, self._poses, self._inertia, looseness, system)
        if self._clusters is None:
            self._clusters = self._rigid_clusters(equations[..., :6])
        vectors, sums = equations.new_zeros(4, count, 6), equations.new_zeros(iterations, 2)
        descend(1, system, self._clusters, vectors, sums)
        _move(count, vectors[0], self._poses, self._inertia.moved)

    def _rigid_clusters(self, own: Tensor) -> Clusters:
        """The problem in which every cluster is rigid. Its twists are about one origin, which needs float64."""
        cluster, count, links = self._graph.cluster, self._graph.clusters, self._springs.links
        place = self._poses.position - self._poses.position.mean(0)
        identity = torch.eye(6, dtype=torch.float64, device=own.device)
        spread = identity.repeat(len(own), 1, 1)
        spread[:, :3, 3:] = -rigid.skew(place)
        # A spring's stiffness, about the common origin, depends only on where its far end is.
        pair = (links * count + cluster[:, None]).flatten()
        pulled = spread.new_zeros(len(own) * count).scatter_add_(0, pair, self._weights.flatten().double())
        pulled, blocks = pulled.view(len(own), count), (spread[:, :3].mT @ spread[:, :3]).flatten(1)
        between = spread.new_zeros(count, count, 36)
        _between(1, cluster, pulled, blocks, between)
        matrix = -(between + between.transpose(0, 1))
        inner = (spread.mT @ own.double() @ spread).flatten(1)
        diagonal = (1e-3 * identity).flatten().repeat(count, 1).index_add_(0, cluster, inner)
        matrix.view(-1, 36)[:: count + 1] += diagonal - matrix.sum(1)
        matrix = matrix.view(count, count, 6, 6).transpose(1, 2).reshape(6 * count, -1)
        inverse = torch.linalg.inv_ex(matrix).inverse.contiguous()
        return Clusters(cluster, place, inverse, inverse.new_zeros(2, 6 * count))


@kernel
def _between(span: Span, cluster: Array, pulled: Array, blocks: Array, between: Array) -> None:
    for _ in rows(span):
        for n in lanes(len(cluster)):
            for source in range(len(between)):
                for i in range(36 if pulled[n, source] > 0.0 else 0):
                    add(between[source, cluster[n]], i, pulled[n, source] * blocks[n, i])


@kernel
def _linearize(span: Span, springs: Springs, poses: Poses, inertia: Inertia, looseness: float, out: System) -> None:
    for _ in rows(span):
        for n in lanes(len(out.own)):
            for i in range(6):
                out.own[n, i, i] += inertia.firmness[n, i]
                out.own[n, i, 6] -= inertia.firmness[n, i] * inertia.moved[n, i]
                for j in range(7):
                    out.whole[n, i, j] = out.own[n, i, j]
            centre, turn = vector(poses.position, n), matrix(poses.rotation, n)
            total, lever, force, torque, second = 0.0, ZERO, ZERO, ZERO, (ZERO, ZERO, ZERO)
            for link in range(springs.links.shape[1]):
                arm = turned(turn, vector(springs.rest[n], link))
                miss = minus(minus(vector(poses.position, springs.links[n, link]), centre), arm)
                strain = dot(miss, miss) / (springs.tolerance[n, link] * looseness**2)
                out.weights[n, link] = weight = springs.stiffness[n, link] / (1.0 + strain) ** TEARING
                put(out.arms[n], link, arm)
                total, lever, second = (
                    total + weight,
                    plus_times(lever, weight, arm),
                    plus_outer(second, times(-weight, arm), arm),
                )
                force, torque = plus_times(force, weight, miss), plus_times(torque, weight, cross(arm, miss))
            (x, y, z), trace = lever, -(second[0][0] + second[1][1] + second[2][2])
            shifts = (total, 0.0, 0.0), (0.0, total, 0.0), (0.0, 0.0, total)
            add_blocks(out.whole[n], shifts, ((0.0, z, -y), (-z, 0.0, x), (y, -x, 0.0)), second, force, torque)
            for i in range(3, 6):
                out.whole[n, i, i] += trace
        sync()
        for n in lanes(len(out.own)):  # the far ends
            for link in range(springs.links.shape[1]):
                far, weight = springs.links[n, link], out.weights[n, link]
                miss = minus(minus(vector(poses.position, far), vector(poses.position, n)), vector(out.arms[n], link))
                for i in range(3):
                    add(out.whole[far, i], i, weight)
                    add(out.whole[far, i], 6, -weight * miss[i])


@kernel
def _move(span: Span, motion: Array, poses: Poses, moved: Array) -> None:
    for n in items(span):
        old, turn = matrix(poses.rotation, n), rotation((motion[n, 3], motion[n, 4], motion[n, 5]))
        put(poses.position, n, plus(vector(poses.position, n), vector(motion, n)))
        for row in range(3):
            put(poses.rotation[n], row, turned_back(old, turn[row]))
        for i in range(6):
            moved[n, i] += motion[n, i]
