"""Nodes: small pieces of surface, each with a pose of its own. Tracks ride on them."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..geometry import rigid
from .nearby import nearest
from .table import Table, where

HISTORY = 8  # past poses of a node; each is about twice as old as the one before
REST_AFTER = 0.4  # seconds near its rest position, after which a node is held still
MAX_BODIES = 8192  # at once; more than the most nodes can make
KIN = 0.35  # metres within which a new node takes over its neighbour's motion and past


class Poses(NamedTuple):
    """Of N nodes."""

    position: Tensor  # [N, 3]
    rotation: Tensor  # [N, 3, 3] room_from_node


@dataclass(eq=False)
class Nodes(Table):
    """Metres, radians and seconds, in the room frame unless said otherwise."""

    position: Tensor  # [N, 3]
    rotation: Tensor  # [N, 3, 3] room_from_node
    velocity: Tensor  # [N, 3]
    spin: Tensor  # [N, 3]
    past_position: Tensor  # [N, HISTORY, 3]
    past_rotation: Tensor  # [N, HISTORY, 3, 3]
    normal: Tensor  # [N, 3] in the node's frame
    tint: Tensor  # [N, 2]
    # [N, 4] in the last step: the shares found of its best recent patch and of its best keyframe, then how well
    # their textures agreed; -1 with no such patch
    found: Tensor
    urges: Tensor  # [N, 3, 3] metres: how its patches pull it, how its links do, and how it has slipped past those
    body: Tensor  # [N] the group that it moves with, numbered anew at each grouping; -1 for none
    body_id: Tensor  # [N] the lasting id that tracks report; -1 for none
    settled: Tensor  # [N] whether its velocity has been measured
    age: Tensor  # [N]
    doubt: Tensor  # [N] time for which the cameras have contradicted it
    unseen: Tensor  # [N] time since a camera measured it
    adrift: Tensor  # [N] time since it, or its body, was recognized
    calm: Tensor  # [N] time since the images showed motion on its body
    resting: Tensor  # [N] time for which it has kept to its rest position
    rest_position: Tensor  # [N, 3]
    birthplace: Tensor  # [N, 3]

    @classmethod
    def at(cls, position: Tensor, normal: Tensor, tint: Tensor) -> "Nodes":
        """Nodes with no past."""
        count = len(position)
        identity = torch.eye(3, device=position.device)
        clocks = {name: position.new_zeros(count) for name in ("age", "doubt", "unseen", "adrift", "calm", "resting")}
        return cls(
            position=position,
            rotation=identity.repeat(count, 1, 1),
            velocity=torch.zeros_like(position),
            spin=torch.zeros_like(position),
            past_position=position[:, None].repeat(1, HISTORY, 1),
            past_rotation=identity.repeat(count, HISTORY, 1, 1),
            normal=normal,
            tint=tint,
            found=position.new_ones(count, 4),
            urges=position.new_zeros(count, 3, 3),
            body=position.new_full((count,), -1, dtype=torch.long),
            body_id=position.new_full((count,), -1, dtype=torch.long),
            settled=position.new_zeros(count, dtype=torch.bool),
            rest_position=position.clone(),
            birthplace=position.clone(),
            **clocks,
        )

    def inherit(self, elders: "Nodes") -> None:
        """Suppose that each node has always been fixed to the nearest sound elder of like colour."""
        new, old = (torch.cat([nodes.position, 0.5 * nodes.tint], 1) for nodes in (self, elders))
        distance, parent = nearest(new, old, (0.03 * (elders.doubt + elders.adrift)).sqrt(), KIN + 0.01)
        rows = where(distance < KIN)
        parents = elders.take(parent[rows])
        offset = self.position[rows] - parents.position
        turn = parents.past_rotation @ parents.rotation.mT[:, None]
        self.past_rotation[rows] = turn
        self.past_position[rows] = parents.past_position + (turn @ offset[:, None, :, None])[..., 0]
        self.velocity[rows] = parents.velocity + torch.linalg.cross(parents.spin, offset)
        self.spin[rows], self.settled[rows] = parents.spin, parents.settled
        self.body[rows], self.body_id[rows] = parents.body, parents.body_id
        self.resting[rows], self.calm[rows] = parents.resting.clamp_max(1), parents.calm

    def coast(self, seconds: float) -> Poses:
        """Where the nodes would be at their present speed."""
        return Poses(
            self.position + self.velocity * seconds, rigid.rotation_from_vector(self.spin * seconds) @ self.rotation
        )

    def remember(self, step: int) -> None:
        """Store the poses. Slot h is written every 2^(h + 1) steps, so the slots' ages spread out."""
        slot = min((step & -step).bit_length(), HISTORY) - 1
        self.past_position[:, slot], self.past_rotation[:, slot] = self.position, self.rotation

    def reframe(self, new_from_old: Tensor, scale: float) -> None:
        """Express everything in another room frame: scaled first, then moved by [4, 4]."""
        turn = new_from_old[:3, :3]
        for name in ("position", "past_position", "rest_position", "birthplace"):
            setattr(self, name, rigid.transform(new_from_old, scale * getattr(self, name)))
        self.rotation, self.past_rotation = turn @ self.rotation, turn @ self.past_rotation
        self.velocity, self.spin = scale * self.velocity @ turn.T, self.spin @ turn.T

    @property
    def held(self) -> Tensor:
        """[N] whether each is at rest."""
        return self.resting >= REST_AFTER

    def on_body(self, flag: Tensor) -> Tensor:
        """[N] how many nodes of each node's body have the flag [N]; 0 for a node with no body."""
        group = self.body + 1
        return group.new_zeros(MAX_BODIES).scatter_add_(0, group, flag.long())[group] * (self.body >= 0)

    def travelled(self) -> Tensor:
        """[N] metres from each node's birthplace."""
        return (self.position - self.birthplace).norm(dim=1)

    def paths(self) -> Tensor:
        """[N, 3 HISTORY] in which distance is the RMS distance between two nodes over their past."""
        return self.past_position.flatten(1) / HISTORY**0.5

    def normal_room(self) -> Tensor:
        """[N, 3]"""
        return (self.rotation @ self.normal[..., None])[..., 0]
