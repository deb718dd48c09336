"""Batched look-ups in a feature cloud."""

from typing import NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..geometry.lens import pixel_grid
from ..kernels import Array, Span, items, kernel
from ..kernels.vectors import put, vector
from ..lift.cloud import FEATURES, NORMAL, TINT, FeatureCloud, decode_features
from .sight import NOWHERE, Cloud, glance, towards
from .views import Views

Depth = TypeVar("Depth", float, Tensor)


def depth_noise(depth: Depth) -> Depth:
    """The change of depth, in metres, that a still surface at this depth hardly ever shows."""
    return 0.015 + 0.003 * depth * depth


class Sight(NamedTuple):
    """How each view sees N points: the fields of `Glance`, as [N, V]."""

    u: Tensor
    v: Tensor
    z: Tensor
    gap: Tensor
    inside: Tensor
    measured: Tensor
    towards: Tensor  # [N, V, 3] unit vector to the camera

    def facing(self, normal: Tensor) -> Tensor:
        """[N, V] cosine between the points' normals [N, 3] and the way to each camera."""
        return (self.towards * normal[:, None]).sum(-1)


class Surfaces:
    """One cloud with its cameras. An index counts pixels through all views."""

    def __init__(self, cloud: FeatureCloud, views: Views) -> None:
        self.views, self.stamp_ns, self.device = views, cloud.stamp_ns, views.origin.device
        xyz, features = (part.to(self.device).contiguous() for part in (cloud.xyz, cloud.features))
        cameras = views.image_from_room, views.origin, views.focal, views.floor
        self.cloud = Cloud(xyz.view(-1, 3), features.view(torch.long).flatten(), *cameras, views.height, views.width)

    def points(self, index: Tensor) -> Tensor:
        """[..., 3] in the room frame; NOWHERE for none."""
        return self.cloud.xyz.index_select(0, index.flatten()).nan_to_num_(NOWHERE).view(*index.shape, 3)

    def depths(self, index: Tensor) -> Tensor:
        """[...] metres along each pixel's camera axis; 0 = none."""
        axis = self.views.image_from_room[index // (self.views.height * self.views.width), 2]
        return ((axis[..., :3] * self.cloud.xyz[index]).sum(-1) + axis[..., 3]).nan_to_num_(0)

    def features(self, index: Tensor) -> Tensor:
        """[..., FEATURES] in -1..1."""
        packed = self.cloud.features.index_select(0, index.flatten())
        return decode_features(packed.view(torch.uint8).view(*index.shape, FEATURES))

    def sight(self, points: Tensor) -> Sight:
        """Project points [N, 3] into every view."""
        shape = len(points), self.views.count
        numbers, flags = points.new_empty(4, *shape), points.new_empty(2, *shape, dtype=torch.bool)
        sight = Sight._make((*numbers, *flags, points.new_empty(*shape, 3)))
        _sight(len(points), self.cloud, points.contiguous(), sight)
        return sight

    def window(self, sight: Sight, reach: int, stride: int = 1) -> Tensor:
        """Indices [N, V, (2 reach + 1)^2] of the pixels round each projection, row by row."""
        views = self.views
        du, dv = (pixel_grid(2 * reach + 1, 2 * reach + 1).to(self.device) - reach).T * stride
        row = (sight.v[..., None] + dv).round_().clamp_(0, views.height - 1).long()
        row += torch.arange(views.count, device=self.device)[:, None] * views.height
        return (sight.u[..., None] + du).round_().clamp_(0, views.width - 1).long().add_(row, alpha=views.width)

    def describe(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The normals [N, 3] and tints [N, 2] of the surface at points [N, 3], from their nearest neighbours."""
        index = self.window(self.sight(points), 1).flatten(1)
        apart = (self.points(index) - points[:, None]).square_().sum(-1)
        features = (torch.softmax(apart / -(0.025**2), 1)[:, None] @ self.features(index))[:, 0]
        return normalize(features[:, NORMAL], dim=-1), features[:, TINT].contiguous()


@kernel
def _sight(span: Span, cloud: Cloud, points: Array, out: Sight) -> None:
    for n in items(span):
        point = vector(points, n)
        for view in range(len(cloud.focal)):
            seen = glance(cloud, view, point)
            out.u[n, view], out.v[n, view], out.z[n, view], out.gap[n, view] = seen.u, seen.v, seen.z, seen.gap
            out.inside[n, view], out.measured[n, view] = seen.inside, seen.measured
            put(out.towards[n], view, towards(cloud, view, point))
