"""The scene as MVTracker was trained on it: z up, the floor at 0, the action at the origin, cameras 6.3 units away."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from ...geometry import Rig, lens, rigid
from ...lift import FeatureCloud
from ...lift.cloud import NORMAL, decode_features
from ...lift.grid import grid_intrinsics
from ...rectify.planes import level_with
from ...rectify.room import floor_among

CAMERA_DISTANCE = 6.3  # scene units
_SAMPLES = 12_000
_FLOOR_QUANTILE = 0.12  # of the heights, where no floor is seen


@dataclass(frozen=True, eq=False)
class Images:
    """One instant, as the network takes it."""

    rgb: Tensor  # [V, 3, H, W] 0 to 255
    depth: Tensor  # [V, 1, H, W] scene units along z, 0 = none
    K: Tensor  # [V, 3, 3]
    scene_from_camera: Tensor  # [V, 4, 4] rigid

    def points(self, pixels: Tensor, depth: Tensor) -> Tensor:
        """Scene points [V, N, 3] at the same pixels [N, 2] of every view, with depths [V, N]."""
        rays = torch.nn.functional.pad(pixels, (0, 1), value=1.0) @ self.K.inverse().mT
        return rigid.transform(self.scene_from_camera, rays * depth[..., None])

    def grid_points(self, across: int) -> Tensor:
        """[N, 3] the measured points of a regular grid in each view, which runs nearly from edge to edge."""
        height, width = self.depth.shape[2:]
        margin, size = width // 64, torch.tensor([width - 1, height - 1])
        pixels = (margin + lens.pixel_grid(across, across) / (across - 1) * (size - 2 * margin)).round().to(self.K)
        depth = self.depth[:, 0, pixels[:, 1].long(), pixels[:, 0].long()]
        return self.points(pixels, depth)[depth > 0]


def normalization(rig: Rig, cloud: FeatureCloud) -> Tensor:
    """scene_from_room [4, 4]: a rigid motion and a scale. The room frame may lie any way up."""
    poses = _poses(rig, cloud)
    xyz, measured = cloud.xyz.flatten(0, 2), cloud.xyz.isfinite().all(-1).flatten().nonzero()[:, 0]
    order = torch.randperm(len(measured), generator=torch.Generator().manual_seed(0))[:_SAMPLES]
    chosen, floor = measured[order.to(measured.device)], None
    if len(chosen):
        points, normals = xyz[chosen], decode_features(cloud.features.flatten(0, 2)[chosen][:, NORMAL])
        floor = floor_among(points, normals, _depth(poses, cloud).flatten()[chosen], poses[:, :3, :3])
    else:
        points = poses[:, :3, 3] + 3 * poses[:, :3, 2]
    scene_from_room = level_with((_guessed_floor(points, poses) if floor is None else floor)[None])[0]
    scene_from_room[:2, 3] -= rigid.transform(scene_from_room, points)[:, :2].mean(0)
    distance = rigid.transform(scene_from_room, poses[:, :3, 3]).norm(dim=1).median()
    scene_from_room[:3] *= CAMERA_DISTANCE / distance.clamp_min(0.05)
    return scene_from_room


def images_of(rig: Rig, cloud: FeatureCloud, scene_from_room: Tensor, size: tuple[int, int]) -> Images:
    """The cloud's views at this height and width."""
    poses, (height, width) = _poses(rig, cloud), size
    scale = scene_from_room[:3, 0].norm()
    scene_from_camera = scene_from_room @ poses
    scene_from_camera[:, :3, :3] /= scale
    planes = cloud.rgb.permute(0, 3, 1, 2).float(), scale * _depth(poses, cloud)[:, None]
    rgb, depth = (interpolate(plane, size, mode="nearest-exact") for plane in planes)
    K = poses.new_tensor(np.stack([grid_intrinsics(camera, height, width) for camera in rig.placed.values()]))
    return Images(rgb, depth, K, scene_from_camera)


def _poses(rig: Rig, cloud: FeatureCloud) -> Tensor:
    return cloud.xyz.new_tensor(np.array([camera.room_from_camera for camera in rig.placed.values()]))


def _depth(room_from_camera: Tensor, cloud: FeatureCloud) -> Tensor:
    """[V, H, W] metres; 0 = none."""
    points_camera = rigid.transform(rigid.invert(room_from_camera), cloud.xyz.flatten(1, 2))
    return points_camera[..., 2].nan_to_num(0).view(cloud.xyz.shape[:3])


def _guessed_floor(points: Tensor, room_from_camera: Tensor) -> Tensor:
    """A plane [4] under most points. Up is the top of the images, squared to their level edges where those differ."""
    right, down = room_from_camera[:, :3, 0], room_from_camera[:, :3, 1]
    up = torch.linalg.solve(right.T @ right + 0.05 * torch.eye(3).to(right), -down.mean(0))
    up = normalize(up if up.norm() > 1e-3 else -down[0], dim=0)
    return torch.cat([up, -(points @ up).quantile(_FLOOR_QUANTILE)[None]])
