"""Equation 7 of the paper, done geometrically: move all nodes from a guess onto a new cloud, coarse to fine."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..geometry import rigid
from .align import COARSE, FINE, MEDIUM, Alignment
from .graph import Springs
from .memory import Memory
from .nodes import Nodes, Poses
from .solver import Solver
from .surfaces import Surfaces

# Each iteration's level of texture, and the factor on its tolerances. Keyframes join once the level is not coarse.
SCHEDULE = ((COARSE, 4.0), (COARSE, 2.5), (MEDIUM, 1.5), (MEDIUM, 1.0), (FINE, 1.0))
WIDE = ((COARSE, 10.0),) * 3 + ((COARSE, 6.0),) * 3 + ((COARSE, 4.0),) * 2  # first, when velocities are unknown
RECENT_WEIGHT, KEYFRAME_WEIGHT = 0.3, 0.5  # below 1, as neighbouring patches share their points
RECENT_TEXTURE, KEYFRAME_TEXTURE = 1.5, 0.6  # shading changes as a surface turns away from its keyframe
SLACK = 0.004  # metres of depth error for a keyframe's age, and again if another camera took it
ACCELERATION = (30.0, 100.0)  # m/s^2 and rad/s^2. Generous, since the springs add up a whole body's inertia.
HIDDEN = 50.0  # times as much again for a node that no camera sees
AT_REST = (0.05, 0.5)  # metres and radians by which a node that has been resting may start in one step


@dataclass(frozen=True, eq=False)
class Fit:
    """Where the nodes are now, and how well each agrees with the cloud there."""

    poses: Poses
    recent: Tensor  # [N] share of its best recent patch that was found; -1 if it has none
    anchored: Tensor  # [N] the same for its keyframes


def refine(
    nodes: Nodes, memory: Memory, springs: Springs, surfaces: Surfaces, guess: Poses, seconds: float, wide: bool
) -> Fit:
    """Balance the patches, the springs and the guess. `wide` searches further first."""
    position, rotation = guess
    anchors, foreign = memory.anchors(rotation, surfaces.sight(position))
    trust = position.new_full((3, len(memory.recent)), RECENT_TEXTURE)
    trust[COARSE] = ~nodes.held[memory.recent.node]  # blurred brightness takes in whatever passes in front
    recent = Alignment(memory.recent, surfaces, rotation, position.new_zeros(len(memory.recent)), trust)
    anchored = Alignment(
        anchors, surfaces, rotation, SLACK * (1 + foreign), position.new_full((3, len(anchors)), KEYFRAME_TEXTURE)
    )
    inertia, solver = _inertia(nodes, seconds), Solver(springs, position, rotation)
    moved = torch.zeros_like(inertia)
    for level, looseness in (WIDE if wide else ()) + SCHEDULE:
        room_from_node = rigid.compose(rotation, position)
        equations = RECENT_WEIGHT * recent.equations(room_from_node, level, looseness)
        if level != COARSE:
            equations += KEYFRAME_WEIGHT * anchored.equations(room_from_node, MEDIUM, looseness)
        equations[..., :6].diagonal(dim1=1, dim2=2).add_(inertia)
        equations[..., 6] -= inertia * moved
        motion = solver.step(equations, *springs.strain(position, rotation, looseness))
        position, rotation = position + motion[:, :3], rigid.rotation_from_vector(motion[:, 3:]) @ rotation
        moved += motion
    return Fit(Poses(position, rotation), recent.found(len(nodes)), anchored.found(len(nodes)))


def _inertia(nodes: Nodes, seconds: float) -> Tensor:
    """[N, 6] how firmly each node keeps to the guess. Hidden nodes hardly do, so that they follow visible ones."""
    spread = nodes.position.new_tensor(ACCELERATION).repeat_interleave(3) * min(max(seconds, 0.03), 0.1) ** 2
    inertia = (spread * (1 + 4 * ~nodes.settled + HIDDEN * (nodes.unseen > 0))[:, None]) ** -2
    return inertia + (nodes.resting > 1)[:, None] * nodes.position.new_tensor(AT_REST).repeat_interleave(3) ** -2
