"""After each step: which nodes rest, how fast the others move, and how far each can be trusted."""

import torch
from torch import Tensor

from ..geometry import rigid
from .fit import Fit
from .nodes import REST_AFTER, Nodes, Poses
from .surfaces import Surfaces

SEEN, RECOGNIZED = 0.3, 0.4  # shares of a recent patch, and of a keyframe, that must be found
REST_TOGETHER, REST_ALONE = 0.005, 0.025  # metres that a node's neighbours on average, and it alone, may stray at rest
CALM_AFTER, CALM_SLACK = 0.5, 2.5  # seconds without any on its body, after which the bounds are so much wider
# The share of its speed that an unseen node keeps after a second, when its body is recognized and when it is not.
COASTING, COASTING_ADRIFT = 0.8, 0.2
SPIN_KEPT = 0.95  # a step, as nothing stops a smooth round thing from seeming to spin
OUTVOTED = 4  # contradicted nodes for each recognized one, beyond which their body is adrift
DOUBT_STEP = 0.3  # seconds that one cloud can count for
MAX_DOUBT = 4.0  # seconds, so that a node that is found again recovers quickly


def accept(nodes: Nodes, fit: Fit, links: Tensor, surfaces: Surfaces, stirred: Tensor, seconds: float) -> None:
    """Move the nodes to their fitted poses, and run their clocks.

    `links` [N, E] are each node's neighbours, and `stirred` [N] says where the images show motion.
    """
    stirred = stirred | (nodes.on_body(stirred) >= 2)
    nodes.calm = (nodes.calm + seconds + CALM_AFTER * ~nodes.settled) * ~stirred
    recent, anchored = fit.found[:, 0], fit.found[:, 1]
    seen, recognized = recent > SEEN, anchored > RECOGNIZED
    against = _contradiction(surfaces, fit.poses.position, seen, tried=anchored >= 0) * ~recognized
    voices, objections = nodes.on_body(recognized), nodes.on_body(against > 0)
    carried = torch.where(nodes.body < 0, recognized, voices >= (objections / OUTVOTED).clamp_min(2))
    was_held = nodes.held
    position, rotation = _hold_resting(nodes, fit.poses, links, seconds)
    kept = torch.where(seen, 1, torch.where(carried, COASTING**seconds, COASTING_ADRIFT**seconds))
    kept = torch.where(nodes.calm < CALM_AFTER, kept, 0.5)
    kept = torch.where(was_held, 0.5, kept)[:, None]  # the step that breaks free has been building up
    nodes.velocity = (position - nodes.position) / seconds * kept
    nodes.spin = rigid.vector_from_rotation(rotation @ nodes.rotation.mT) / seconds * kept * SPIN_KEPT
    nodes.position, nodes.rotation, nodes.settled = position, rotation, torch.ones_like(seen)

    against = against * min(seconds, DOUBT_STEP)
    nodes.doubt = torch.where(recognized, nodes.doubt / 2, (nodes.doubt + against).clamp_max(MAX_DOUBT))
    # What was hardly moving when it was hidden is still there.
    waiting = (nodes.adrift == 0) & (nodes.velocity.norm(dim=1) < 0.15) & (nodes.doubt < 0.5)
    nodes.adrift = (nodes.adrift + min(seconds, 0.5) * ~waiting) * ~carried
    nodes.unseen = (nodes.unseen + seconds) * ~seen
    nodes.age, nodes.found, nodes.urges = nodes.age + seconds, fit.found, fit.urges


def _hold_resting(nodes: Nodes, poses: Poses, links: Tensor, seconds: float) -> Poses:
    """Noise must not add up to motion. Slow real motion does: a held node keeps its patches until it breaks free."""
    stray = poses.position - nodes.rest_position
    stray = torch.where(nodes.calm[:, None] < CALM_AFTER, stray, stray / CALM_SLACK)
    still = (stray[links].mean(1).norm(dim=1) < REST_TOGETHER) & (stray.norm(dim=1) < REST_ALONE)
    nodes.resting = (nodes.resting + seconds + REST_AFTER * ~nodes.settled) * still
    held = nodes.held[:, None]
    position = torch.where(held, nodes.position, poses.position)
    nodes.rest_position = torch.where(still[:, None] & ~held, nodes.rest_position, position)
    return Poses(position, torch.where(held[..., None], nodes.rotation, poses.rotation))


def _contradiction(surfaces: Surfaces, position: Tensor, seen: Tensor, tried: Tensor) -> Tensor:
    """[N] for nodes that were not recognized: 1 on a surface that looks wrong, 2 in thin air, 0 if merely hidden."""
    sight = surfaces.sight(position)
    in_the_open = (sight.measured & (sight.gap > 0.08)).any(1) & (tried | ~seen)
    on_surface = (sight.measured & (sight.gap.abs() < 0.04)).any(1)
    return torch.where(on_surface, tried.float(), 2.0 * in_the_open)
