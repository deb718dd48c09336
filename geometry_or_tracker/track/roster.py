"""The tracks that have started, and how each sits on its node."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .nodes import Nodes
from .table import Table, where

PAST, WIDTH = 6, 48  # earlier steps that the refiner attends to, and the size of its tokens
HABITS = 12  # numbers whose running means the refiner is shown
LOOSE = -1  # the node of a track that is lost for good


@dataclass(eq=False)
class Roster(Table):
    """One row a track, in order of id."""

    id: Tensor  # [N]
    node: Tensor  # [N]
    local: Tensor  # [N, 2, 3] its offset from the node in metres, and its normal, in the node's frame
    position: Tensor  # [N, 3] metres, room frame
    body: Tensor  # [N] its id
    seeded: Tensor  # [N] the tracker chose it, and may retire it
    steps: Tensor  # [N] that it has been through
    shift: Tensor  # [N, 3] metres by which the refiner corrects its position
    template: Tensor  # [N, 8] what it looked like at its start; see `Observation`
    surface: Tensor  # [N, 3] a running mean of the normals measured round it, in its node's frame
    habits: Tensor  # [N, HABITS]
    past: Tensor  # [N, PAST, WIDTH + 3] the refiner's latest estimates of it

    @classmethod
    def empty(cls, device: torch.device) -> "Roster":
        """No tracks."""
        none = torch.zeros(0, dtype=torch.long, device=device)
        return cls._fresh(
            none, none, torch.zeros(0, 2, 3, device=device), torch.zeros(0, 3, device=device), none, False
        )

    @classmethod
    def _fresh(cls, ids: Tensor, node: Tensor, local: Tensor, points: Tensor, body: Tensor, seeded: bool) -> "Roster":
        blank = (points.new_zeros(len(ids), *shape) for shape in ((3,), (8,), (3,), (HABITS,), (PAST, WIDTH + 3)))
        flags = torch.full_like(ids, seeded, dtype=torch.bool)
        return cls(ids, node, local, points, body, flags, torch.zeros_like(ids), *blank)

    def with_tracks(
        self, ids: Tensor, points: Tensor, normals: Tensor, nodes: Nodes, node: Tensor, seeded: bool
    ) -> "Roster":
        """Add tracks at points [N, 3] with normals [N, 3], each fixed to its `node` [N]."""
        rows, local, body = where(node != LOOSE), points.new_zeros(len(ids), 2, 3), torch.full_like(ids, -1)
        local[rows] = (
            torch.stack([points[rows] - nodes.position[node[rows]], normals[rows]], 1) @ nodes.rotation[node[rows]]
        )
        both = self.join(self._fresh(ids, node, local, points, body, seeded))
        return both.take(both.id.argsort())

    @property
    def riding(self) -> Tensor:
        """The rows that have a node."""
        return where(self.node != LOOSE)

    def follow(self, nodes: Nodes) -> tuple[Tensor, Tensor]:
        """Move with the nodes. Gives velocities and normals [N, 3], which are 0 for loose tracks."""
        if not len(nodes):
            return torch.zeros_like(self.position), torch.zeros_like(self.position)
        node, riding = self.node, (self.node != LOOSE)[:, None]
        offset, normal = (self.local @ nodes.rotation[node].mT).unbind(1)
        self.position = torch.where(riding, nodes.position[node] + offset, self.position)
        self.body = torch.where(riding[:, 0], nodes.body_id[node], self.body)
        return (nodes.velocity[node] + torch.linalg.cross(nodes.spin[node], offset)) * riding, normal * riding

    def of_node(self, values: Tensor, loose: float) -> Tensor:
        """Each track's node's value, from values [nodes]; `loose` where it has no node."""
        return torch.cat([values, values.new_full((1,), loose)])[self.node]
