"""Links between nodes that have moved together. They come from the nodes' histories alone."""

import torch
from torch import Tensor

from .nearby import k_nearest, neighbours
from .nodes import Nodes
from .planar import cross, dot, pick, planes

NEAR_LINKS, HUB_LINKS = 8, 4  # of each node
HUB_EVERY, MAX_HUBS = 12, 64  # one node in so many is a hub
REACH = 0.35  # metres beyond which a link soon stops pulling
STIFFNESS = 0.12
RESTLESS = 2.0  # how much a link's past variance weakens the pull to its usual shape
TEARING = 0.7  # the power of the miss by which a spring gives way; at 1 a limb can be torn off and left behind


class Graph:
    """Each node's E links: to its nearest nodes, and to the nearest hubs, which are a sparse sample of them."""

    def __init__(self, nodes: Nodes) -> None:
        paths = nodes.paths()
        hubs = torch.arange(0, len(nodes), max(HUB_EVERY, len(nodes) // MAX_HUBS), device=paths.device)
        to_hubs = k_nearest(paths, paths[hubs], HUB_LINKS)
        self.cluster, self.clusters = to_hubs[:, 0].contiguous(), len(hubs)  # [N] each node's hub; their count
        self.links = planes(torch.cat([neighbours(paths, NEAR_LINKS + 1)[:, 1:], hubs[to_hubs]], 1))  # [E, N]

        position = planes(nodes.past_position.mT)  # [3, HISTORY, N]
        rotation = planes(nodes.past_rotation.permute(0, 2, 3, 1))  # [3, 3, HISTORY, N]
        past = dot(rotation[..., None, :], (pick(position, self.links) - position[:, :, None])[:, None])
        self.usual = past.mean(1)  # [3, E, N] where the far end has been, in the node's frame
        self.variance = (past - self.usual[:, None]).square_().mean(1).sum(0)  # [E, N] square metres
        self.apart = _across(nodes.position, self.links)  # [3, E, N] where it is, in the room frame
        self.length = dot(self.apart, self.apart).sqrt()


class Springs:
    """Two springs a link, acting as one: the first keeps its present shape, the second restores its usual one.

    Both are as stiff as the link has been steady, so trunks and trolleys are rigid and elbows are not.
    """

    def __init__(self, graph: Graph, nodes: Nodes, seconds: float) -> None:
        self.links, self.cluster, self.clusters = graph.links, graph.cluster, graph.clusters
        slip = _across(nodes.velocity, graph.links) - cross(planes(nodes.spin)[:, None], graph.apart)
        slip = slip * min(seconds, 0.1)
        give = (0.004 + 0.04 * graph.length) ** 2  # square metres, even in the steadiest link
        short = 1 / (give + 0.1 * graph.variance + dot(slip, slip))
        long = 1 / (4 * give + RESTLESS * graph.variance)
        kin = (nodes.body == nodes.body[graph.links]) & ((nodes.body >= 0) | (graph.length < REACH))
        other = graph.links != torch.arange(len(nodes), device=slip.device)
        share = (kin & other) / (1 + (graph.length / REACH) ** 6)
        self._stiffness = STIFFNESS * share * (short + long)
        self._tolerance = 4 / (short + long)
        present = dot(planes(nodes.rotation)[:, :, None], (graph.apart + 0.5 * slip)[:, None])
        self._rest = torch.lerp(present, graph.usual, long / (short + long))  # [3, E, N] in the node's frame

    def arms(self, rotation: Tensor) -> Tensor:
        """[3, E, N] where nodes with these rotations [N, 3, 3] want the far ends, relative to themselves."""
        return dot(planes(rotation.mT)[:, :, None], self._rest[:, None])

    def strain(self, position: Tensor, rotation: Tensor, looseness: float) -> tuple[Tensor, Tensor]:
        """Each spring's miss [3, E, N], and its weight [E, N], which falls as it tears."""
        miss = _across(position, self.links) - self.arms(rotation)
        return miss, self._stiffness / (1 + dot(miss, miss) / (self._tolerance * looseness**2)) ** TEARING


def _across(vectors: Tensor, links: Tensor) -> Tensor:
    """[3, E, N] the far end's vector minus the node's own, from vectors [N, 3]."""
    vectors = planes(vectors)
    return pick(vectors, links).sub_(vectors[:, None])
