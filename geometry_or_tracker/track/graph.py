"""Links between nodes that have moved together. They come from the nodes' histories alone."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..kernels import Array, Span, items, kernel
from ..kernels.vectors import ZERO, cross, dot, matrix, minus, plus, plus_times, put, times, turned, turned_back, vector
from .nearby import k_nearest
from .nodes import HISTORY, Nodes, Poses

NEAR_LINKS, HUB_LINKS = 8, 4  # of each node
HUB_EVERY, MAX_HUBS = 12, 64  # one node in so many is a hub
MAX_CLUSTERS = 40  # that the solver also moves as rigid wholes
REACH = 0.35  # metres beyond which a link soon stops pulling
STIFFNESS = 0.16
RESTLESS = 2.0  # how much a link's past variance weakens the pull to its usual shape
PAST = float(HISTORY)


class Springs(NamedTuple):
    """Two springs a link, acting as one: the first keeps its present shape, the second restores its usual one.

    Both are as stiff as the link has been steady, so trunks and trolleys are rigid and elbows are not.
    """

    links: Array  # [N, E] the node at the far end
    rest: Array  # [N, E, 3] where that should be, in the node's frame
    stiffness: Array  # [N, E]
    tolerance: Array  # [N, E] square metres of miss at which it gives way


class Graph:
    """Each node's E links: to its nearest nodes, and to the nearest hubs, which are a sparse sample of them."""

    def __init__(self, nodes: Nodes, seconds: float) -> None:
        paths, every = nodes.paths(), max(HUB_EVERY, len(nodes) // MAX_HUBS)
        to_hubs = k_nearest(paths, paths[::every], HUB_LINKS)[1] * every
        self.links = links = torch.cat([k_nearest(paths, paths, NEAR_LINKS + 1)[1][:, 1:], to_hubs], 1)  # [N, E]
        centres = paths[:: max(HUB_EVERY, -(-len(nodes) // MAX_CLUSTERS))]
        self.cluster, self.clusters = k_nearest(paths, centres, 1)[1].flatten(), len(centres)  # [N]; their count
        # [N, E] metres, and square metres by which the far end has wandered in the node's frame
        self.length, self.variance, stiffness, tolerance = paths.new_empty(4, *links.shape)
        self._springs = Springs(links, paths.new_empty(*links.shape, 3), stiffness, tolerance)
        # [N, 2, 3] against its links: metres to where it usually sits, and by which it has just slipped
        self.drift = paths.new_empty(len(nodes), 2, 3)
        now, past = Poses(nodes.position, nodes.rotation), Poses(nodes.past_position, nodes.past_rotation)
        motion = nodes.velocity, nodes.spin, min(seconds, 0.1)
        _tension(len(nodes), now, past, *motion, self._springs, self.length, self.variance, self.drift)

    def springs(self, body: Tensor) -> Springs:
        """Those within one body [N] pull; the others are slack."""
        kin = (body[:, None] == body[self.links]) & ((body[:, None] >= 0) | (self.length < REACH))
        return self._springs._replace(stiffness=self._springs.stiffness * kin)


@kernel
def _tension(
    span: Span,
    now: Poses,
    past: Poses,
    velocity: Array,
    spin: Array,
    seconds: float,
    out: Springs,
    lengths: Array,
    variances: Array,
    drift: Array,
) -> None:
    for n in items(span):
        displaced, slipped, count = ZERO, ZERO, 1e-6
        for link in range(out.links.shape[1]):
            far, total, squares = out.links[n, link], ZERO, 0.0
            for then in range(HISTORY):
                apart = minus(vector(past.position[far], then), vector(past.position[n], then))
                total = plus(total, turned_back(matrix(past.rotation[n], then), apart))
                squares += dot(apart, apart)
            usual = times(1.0 / PAST, total)
            variance = abs(squares / PAST - dot(usual, usual))
            apart = minus(vector(now.position, far), vector(now.position, n))
            slip = times(
                seconds, minus(minus(vector(velocity, far), vector(velocity, n)), cross(vector(spin, n), apart))
            )
            length = math.sqrt(dot(apart, apart))
            give = (0.004 + 0.04 * length) ** 2  # square metres, even in the steadiest link
            short, long = 1.0 / (give + 0.1 * variance + dot(slip, slip)), 1.0 / (4.0 * give + RESTLESS * variance)
            present = turned_back(matrix(now.rotation, n), plus_times(apart, 0.5, slip))
            near = 1.0 / (1.0 + (length / REACH) ** 6)
            displaced, slipped = plus_times(displaced, near, minus(present, usual)), plus_times(slipped, -near, slip)
            count += near
            put(out.rest[n], link, plus_times(present, long / (short + long), minus(usual, present)))
            out.stiffness[n, link] = STIFFNESS * (short + long) * near if far != n else 0.0
            out.tolerance[n, link], lengths[n, link], variances[n, link] = 4.0 / (short + long), length, variance
        put(drift[n], 0, turned(matrix(now.rotation, n), times(1.0 / count, displaced)))
        put(drift[n], 1, times(1.0 / count, slipped))
