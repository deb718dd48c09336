"""After each step: which nodes rest, how fast the others move, and how far each can be trusted."""

import torch
from torch import Tensor

from ..geometry import rigid
from .nodes import Nodes, Poses
from .refine import Fit
from .surfaces import Surfaces

SEEN, RECOGNIZED = 0.3, 0.4  # shares of a recent patch, and of a keyframe, that must be found
REST_TOGETHER, REST_ALONE = 0.005, 0.025  # metres that a node's neighbours on average, and it alone, may stray at rest
REST_AFTER = 0.4  # seconds within those bounds, after which a node is held still
# The share of its speed that an unseen node keeps after a second, when its body is recognized and when it is not.
COASTING, COASTING_ADRIFT = 0.8, 0.2
SPIN_KEPT = 0.95  # a step, as nothing stops a smooth round thing from seeming to spin
MAX_DOUBT = 4.0  # seconds, so that a node that is found again recovers quickly


def accept(nodes: Nodes, fit: Fit, links: Tensor, surfaces: Surfaces, seconds: float) -> None:
    """Move the nodes to their fitted poses, and run their clocks. `links` [E, N] are each node's neighbours."""
    seen, recognized = fit.recent > SEEN, fit.anchored > RECOGNIZED
    held = recognized | _body_recognized(nodes.body, recognized)
    position, rotation = _hold_resting(nodes, fit.poses, links, seconds)
    kept = torch.where(seen, 1, torch.where(held, COASTING**seconds, COASTING_ADRIFT**seconds))[:, None]
    nodes.velocity = (position - nodes.position) / seconds * kept
    nodes.spin = rigid.vector_from_rotation(rotation @ nodes.rotation.mT) / seconds * kept * SPIN_KEPT
    nodes.position, nodes.rotation, nodes.settled = position, rotation, torch.ones_like(seen)

    against = min(seconds, 0.15) * _contradiction(surfaces, position, seen, tried=fit.anchored >= 0)
    nodes.doubt = torch.where(recognized, nodes.doubt / 2, (nodes.doubt + against).clamp_max(MAX_DOUBT))
    waiting = (nodes.resting >= REST_AFTER) & (nodes.doubt < 0.5)  # what rests and is merely hidden is still there
    nodes.adrift = (nodes.adrift + min(seconds, 0.5) * ~waiting) * ~held
    nodes.unseen = (nodes.unseen + seconds) * ~seen
    nodes.age = nodes.age + seconds


def _hold_resting(nodes: Nodes, poses: Poses, links: Tensor, seconds: float) -> Poses:
    """Noise must not add up to motion. Slow real motion does: the keyframes pull harder until the node breaks free."""
    stray = poses.position - nodes.rest_position
    still = (stray[links].mean(0).norm(dim=1) < REST_TOGETHER) & (stray.norm(dim=1) < REST_ALONE)
    nodes.resting = (nodes.resting + seconds + REST_AFTER * ~nodes.settled) * still
    held = (nodes.resting >= REST_AFTER)[:, None]
    position = torch.where(held, nodes.position, poses.position)
    nodes.rest_position = torch.where(still[:, None] & ~held, nodes.rest_position, position)
    return Poses(position, torch.where(held[..., None], nodes.rotation, poses.rotation))


def _contradiction(surfaces: Surfaces, position: Tensor, seen: Tensor, tried: Tensor) -> Tensor:
    """[N] for nodes that were not recognized: 1 on a surface that looks wrong, 2 in thin air, 0 if merely hidden."""
    sight = surfaces.sight(position)
    in_the_open = (sight.measured & (sight.gap > 0.08)).any(1) & (tried | ~seen)
    on_surface = (sight.measured & (sight.gap.abs() < 0.04)).any(1)
    return torch.where(on_surface, tried.float(), 2.0 * in_the_open)


def _body_recognized(body: Tensor, recognized: Tensor) -> Tensor:
    """[N] whether enough of each node's body is recognized to carry the rest."""
    group = body.unique(return_inverse=True)[1]
    enough = group.bincount(recognized.float()) >= (0.05 * group.bincount()).clamp_min(2)
    return enough[group] & (body >= 0)
