"""Look-ups in a feature cloud. Each view is an image, so projection finds a point's neighbours without a tree."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, normalize

from ..geometry.lens import pixel_grid
from ..lift.cloud import FEATURES, NORMAL, TEXTURE, TINT, FeatureCloud, decode_features
from .planar import dot, pick
from .views import Views

NOWHERE = 1e3  # metres; every coordinate of a pixel that measured nothing


def depth_noise(depth: Tensor) -> Tensor:
    """The change of depth, in metres, that a still surface at this depth hardly ever shows."""
    return 0.015 + 0.003 * depth.square()


@dataclass(frozen=True, eq=False)
class Sight:
    """How each view sees N points. Every field starts [N, V]."""

    u: Tensor
    v: Tensor
    z: Tensor  # the point's own depth, metres
    inside: Tensor  # it projects into the image
    measured: Tensor  # and that pixel has depth
    gap: Tensor  # that depth minus z: negative behind a surface, positive in free space
    towards: Tensor  # [N, V, 3] unit vector to the camera

    def facing(self, normal: Tensor) -> Tensor:
        """[N, V] cosine between the points' normals [N, 3] and the way to each camera."""
        return (self.towards * normal[:, None]).sum(-1)


class Surfaces:
    """One cloud, flattened for gathering. An index counts pixels through all views."""

    def __init__(self, cloud: FeatureCloud, views: Views) -> None:
        self.views, self.stamp_ns, self.device = views, cloud.stamp_ns, views.origin.device
        xyz = cloud.xyz.to(self.device).permute(3, 0, 1, 2).contiguous().flatten(2)  # [3, V, H * W]
        to_depth = views.image_from_room[:, 2].T[..., None]
        self.depth = dot(to_depth[:3], xyz).add_(to_depth[3]).nan_to_num_(0).view(cloud.xyz.shape[:3])  # [V, H, W]
        self._xyz = xyz.nan_to_num(NOWHERE).flatten(1)
        features = cloud.features.to(self.device)
        self._features = features.contiguous().view(torch.int64).flatten()  # all eight bytes in one gather
        self._texture = decode_features(features[..., TEXTURE].permute(3, 0, 1, 2).contiguous()).flatten(1, 2)

    def index(self, view: Tensor, u: Tensor, v: Tensor) -> Tensor:
        """The nearest pixel; the border for what lies outside."""
        row = v.round().clamp_(0, self.views.height - 1).int() + (view * self.views.height).int()
        return u.round().clamp_(0, self.views.width - 1).int().add_(row, alpha=self.views.width)

    def points(self, index: Tensor) -> Tensor:
        """[3, ...] in the room frame."""
        return pick(self._xyz, index)

    def depths(self, index: Tensor) -> Tensor:
        """[...] metres along each pixel's camera axis; 0 = none."""
        return pick(self.depth.view(-1), index)

    def features(self, index: Tensor, channels: slice = slice(None)) -> Tensor:
        """[C, ...] in -1..1."""
        packed = self._features.index_select(0, index.flatten()).view(torch.uint8).view(-1, FEATURES)
        return decode_features(torch.stack(packed[:, channels].unbind(1))).unflatten(1, index.shape)

    def texture(self, level: int, view: Tensor, u: Tensor, v: Tensor) -> Tensor:
        """[M, P] one level of texture, between pixels."""
        image = self._texture[level]
        height, width = image.shape
        grid = torch.stack([u * (2 / (width - 1)) - 1, (v + view * self.views.height) * (2 / (height - 1)) - 1], -1)
        return grid_sample(image[None, None], grid[None], align_corners=True)[0, 0]

    def sight(self, points: Tensor) -> Sight:
        """Project points [N, 3] into every view."""
        views = self.views
        turn, shift = views.image_from_room[..., :3], views.image_from_room[..., 3]
        x, y, z = (torch.einsum("vij,nj->nvi", turn, points) + shift).unbind(-1)
        u, v = x / z.clamp_min(0.01), y / z.clamp_min(0.01)
        inside = (z > 0.1) & (u > -0.5) & (u < views.width - 0.5) & (v > -0.5) & (v < views.height - 0.5)
        depth = self.depths(self.index(torch.arange(views.count, device=self.device), u, v))
        return Sight(
            u, v, z, inside, inside & (depth > 0), depth - z, normalize(views.origin - points[:, None], dim=-1)
        )

    def window(self, sight: Sight, reach: int, stride: int = 1) -> Tensor:
        """Indices [N, V, (2 reach + 1)^2] of the pixels round each projection, row by row."""
        du, dv = (pixel_grid(2 * reach + 1, 2 * reach + 1).to(self.device) - reach).T * stride
        view = torch.arange(self.views.count, device=self.device)[:, None]
        return self.index(view, sight.u[..., None] + du, sight.v[..., None] + dv)

    def describe(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The normals [N, 3] and tints [N, 2] of the surface at points [N, 3], from their nearest neighbours."""
        index = self.window(self.sight(points), 1).flatten(1)
        apart = self.points(index) - points.T[..., None]
        features = (self.features(index) * torch.softmax(dot(apart, apart) / -(0.025**2), 1)).sum(-1).T
        return normalize(features[:, NORMAL], dim=-1), features[:, TINT]
