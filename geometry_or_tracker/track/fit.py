"""Move all nodes from a guess onto a new cloud, coarse to fine."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .align import SAMPLED, Alignment, align
from .graph import Graph
from .lure import lure
from .memory import EMPTY, Memory
from .nearby import k_nearest
from .nodes import Nodes, Poses
from .patches import COARSE, FINE, MEDIUM, POINTS
from .sight import NOWHERE
from .solver import Solver
from .surfaces import Surfaces

# Each iteration's level of texture, and the factor on its tolerances.
SCHEDULE = ((COARSE, 4.0), (COARSE, 2.5), (MEDIUM, 1.5), (MEDIUM, 1.0), (FINE, 1.0))
WIDE = ((COARSE, 10.0),) * 3 + ((COARSE, 6.0),) * 3 + ((COARSE, 4.0),) * 2  # first, when velocities are unknown
LURE_FROM, LURE_ADRIFT = 2.0, 1.0  # the least looseness, and the most seconds adrift, at which nodes are lured
LURE_UNDER = 0.5  # of its recent patches found; a node that is followed may only be where two cameras disagree
DESCENTS = 12  # steps of conjugate gradients in each iteration
ACCELERATION = (30.0, 100.0)  # m/s^2 and rad/s^2. Generous, since the springs add up a whole body's inertia.
HIDDEN = 50.0  # times as much again for a node that no camera sees
BRUSHING, PASSING = 0.2, 1.0  # metres from a visible node, and m/s against it
COVERED = 0.05  # metres behind a measured surface
WITNESSES = 6  # visible nodes that are asked
AT_REST = (0.05, 0.5)  # metres and radians by which a node that has been resting may start in one step


@dataclass(frozen=True, eq=False)
class Fit:
    """Where the nodes are now, and how well each agrees with the cloud there."""

    poses: Poses
    found: Tensor  # [N, 4] as in `Nodes`
    urges: Tensor  # [N, 3, 3] likewise


def fit(
    nodes: Nodes,
    memory: Memory,
    graph: Graph,
    surfaces: Surfaces,
    guess: Poses,
    seconds: float,
    wide: bool,
    quick: bool,
) -> Fit:
    """Balance the patches, the springs and the `guess`, which is used up. `wide` searches further first."""
    count = len(nodes)
    work = (guess.position.new_empty(shape) for shape in ((count, SAMPLED, POINTS), (count, 6, 7), (count, 4)))
    trespassing = _trespassing(nodes, guess.position, surfaces)
    targets = memory.targets(surfaces, guess).masked_fill_(trespassing[:, None], EMPTY)
    alignment = Alignment(targets, nodes.held, surfaces.views.on_floor(nodes.birthplace), *work)
    free = ~(alignment.held | alignment.grounded | trespassing) & (nodes.adrift < LURE_ADRIFT)
    solver = Solver(graph, graph.springs(nodes.body), guess, _inertia(nodes, seconds))
    for level, looseness in (WIDE if wide else ()) + (SCHEDULE[::2] if quick else SCHEDULE):
        align(count, surfaces.cloud, memory.patches, guess, level, looseness, alignment)
        if looseness >= LURE_FROM:
            astray = free & (alignment.found[:, 0] < LURE_UNDER)
            lure(count, surfaces.cloud, guess.position, nodes.tint, astray, alignment.equations)
        solver.step(alignment.equations, looseness, DESCENTS // 2 if quick else DESCENTS)
    shifts = alignment.equations[:, :3]
    pull = shifts[..., 6] / (shifts.diagonal(dim1=1, dim2=2).sum(1, keepdim=True) + 1e4)
    return Fit(guess, alignment.found, torch.cat([pull[:, None], graph.drift], 1))


def _trespassing(nodes: Nodes, position: Tensor, surfaces: Surfaces) -> Tensor:
    """[N] hidden nodes that brush past another body or limb, whose surface they must not take for theirs."""
    sight = surfaces.sight(position)
    hidden = (nodes.unseen > 0) | ~(sight.measured & (sight.gap > -COVERED)).any(1)
    asking, visible = position - NOWHERE * ~hidden[:, None], position + NOWHERE * hidden[:, None]
    squared, other = k_nearest(asking, visible, WITNESSES, 1.1 * BRUSHING)
    passing = (nodes.velocity[:, None] - nodes.velocity[other]).norm(dim=-1) > PASSING
    return (passing & (squared < BRUSHING**2)).any(1)


def _inertia(nodes: Nodes, seconds: float) -> Tensor:
    """[N, 6] how firmly each node keeps to the guess. Hidden nodes hardly do, so that they follow visible ones."""
    spread = (1 + 4 * ~nodes.settled + HIDDEN * (nodes.unseen > 0)) * min(max(seconds, 0.03), 0.1) ** 2
    limits = zip(ACCELERATION, AT_REST, strict=True)
    both = [(spread * acceleration) ** -2 + (nodes.resting > 1) / start**2 for acceleration, start in limits]
    return torch.stack(both, 1)[..., None].expand(-1, 2, 3).flatten(1)
