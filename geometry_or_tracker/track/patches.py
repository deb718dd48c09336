"""Equation 6 of the paper: the points of the cloud around a node, kept in that node's own frame."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..geometry.lens import pixel_grid
from ..lift.cloud import NORMAL, TEXTURE, TINT
from .nodes import Nodes
from .surfaces import Sight, Surfaces
from .table import Table, where

SIDE, PITCH = 5, 0.03  # points along a patch, and metres between them where the pixels are that fine
RADIUS = 3.75  # pitches from the node, in 3D, at which a point's weight reaches 0
OTHER_COLOUR = 0.3  # the weight of a point whose tint is not the node's, and which may be on something else
MIN_WEIGHT = 1.5  # of a whole patch


@dataclass(eq=False)
class Patches(Table):
    """M patches of P points. A patch is what one camera saw of one node's neighbourhood."""

    node: Tensor  # [M]
    view: Tensor  # [M]
    towards: Tensor  # [M, 3] direction to that camera
    vectors: Tensor  # [M, 3, 5, P] offset (metres), normal, and each texture's gradient (per metre)
    texture: Tensor  # [M, 3, P] fine, medium and coarse
    tint: Tensor  # [M, 2, P]
    weight: Tensor  # [M, P] 0 to 1, falling with distance from the node


def retrieve(surfaces: Surfaces, nodes: Nodes, sight: Sight, node: Tensor, view: Tensor, step: int) -> Patches:
    """The 3D neighbourhood of each `node` [M] among the points of each `view` [M]. `sight` is of all the nodes."""
    views = surfaces.views
    z = sight.z[node, view, None]
    pixels_per_metre = views.focal[view, None] / z
    pitch = (PITCH * pixels_per_metre).clamp_min(1)
    du, dv = _lattice(0.7 * step, z.device)
    u, v = (sight.u[node, view, None] + pitch * du).round_(), (sight.v[node, view, None] + pitch * dv).round_()
    inside = (u >= 1) & (u <= views.width - 2) & (v >= 1) & (v <= views.height - 2)
    u, v = u.clamp_(1, views.width - 2), v.clamp_(1, views.height - 2)
    index = surfaces.index(view[:, None], u, v)
    offset, features = surfaces.points(index) - nodes.position[node].T[..., None], surfaces.features(index)
    radius = RADIUS * pitch / pixels_per_metre
    unlike = (features[TINT] - nodes.tint[node].T[..., None]).square().sum(0)
    weight = (1 - offset.square().sum(0) / radius**2).clamp_min_(0) * inside
    weight = weight * (OTHER_COLOUR + (1 - OTHER_COLOUR) / (1 + unlike / 0.05**2))

    gradient = _gradients(surfaces, index, view, u, v) / z
    vectors = torch.cat([(offset * weight.sign())[:, None], features[NORMAL, None], gradient], 1).permute(2, 0, 1, 3)
    node_from_room = nodes.rotation[node].mT
    patches = Patches(
        node=node,
        view=view,
        towards=(node_from_room @ sight.towards[node, view, :, None])[..., 0],
        vectors=(node_from_room @ vectors.flatten(2)).view(vectors.shape),
        texture=features[TEXTURE].transpose(0, 1),
        tint=features[TINT].transpose(0, 1),
        weight=weight,
    )
    return patches.take(where(weight.sum(1) > MIN_WEIGHT))


def _lattice(angle: float, device: torch.device) -> Tensor:
    """[2, SIDE^2] a square of unit pitch. It turns from step to step, so that no pixel's noise is used for ever."""
    turn = torch.tensor([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return (turn @ (pixel_grid(SIDE, SIDE).T - (SIDE - 1) / 2)).to(device)


def _gradients(surfaces: Surfaces, index: Tensor, view: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """[3, 3, M, P] how each texture changes as a point at depth 1 moves along the room's axes."""
    du, dv = (
        (surfaces.features(index + step, TEXTURE) - surfaces.features(index - step, TEXTURE)) / 2
        for step in (1, surfaces.views.width)
    )
    to_u, to_v, to_z = surfaces.views.image_from_room[view, :, :3].permute(1, 2, 0)[:, :, None, :, None]
    return du * (to_u - u * to_z) + dv * (to_v - v * to_z)
