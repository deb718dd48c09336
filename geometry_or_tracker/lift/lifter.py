"""Equations 2 to 5 of the paper: undistort, correct depth, back-project, describe, and fuse in the room frame."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from ..geometry import Camera, FrameSet, Rig, pick_device
from ..geometry.lens import pixel_grid
from ..settings import Settings, setting
from . import features
from .cloud import FeatureCloud, encode_features
from .grid import grid_intrinsics, placed_cameras

STEEPEST = 6.0  # tangent of the most grazing view of a surface; steeper steps are gaps between surfaces
TAPS = ((-0.25, -0.25), (0.25, -0.25), (-0.25, 0.25), (0.25, 0.25))  # depth samples within a pixel of the cloud


@dataclass(frozen=True)
class LifterSettings(Settings):
    """How images become points."""

    cloud_width: int = setting(320, "points across each camera's view; more are finer and slower", (32, 1280))
    max_depth: float = setting(12.0, "metres beyond which depth is ignored", (0.1, 100.0))


class Lifter:
    """Lifts the placed cameras of one rig. It keeps nothing from one set to the next."""

    def __init__(self, rig: Rig, settings: LifterSettings | None = None, device: str = "auto") -> None:
        self.rig, self.settings, self.device = rig, settings or LifterSettings(), pick_device(device)
        self._cameras = placed_cameras(rig)
        cameras = self._cameras.values()
        width = min(self.settings.cloud_width, max(camera.width for camera in cameras))
        self._shape = (max(8, round(width * float(np.mean([c.height / c.width for c in cameras])))), max(8, width))
        self._K = torch.tensor(np.stack([grid_intrinsics(camera, *self._shape) for camera in cameras])).float()
        rays = torch.stack([self._rays(view) for view in range(len(cameras))])
        sizes = torch.tensor([[[camera.width, camera.height]] for camera in cameras])
        pixels = torch.stack([camera.project(view) for camera, view in zip(cameras, rays, strict=True)])
        self._color_grid = ((pixels + 0.5) / sizes * 2 - 1).nan_to_num().unflatten(1, self._shape).to(self.device)
        self._rays_camera = rays.mT.unflatten(2, self._shape).contiguous().to(self.device)  # [V, 3, H, W]
        room_from_camera = torch.tensor(np.stack([np.asarray(c.room_from_camera) for c in cameras])).float()
        self._rotation, self._origin = room_from_camera.to(self.device)[:, :3].split(3, -1)
        self._rays_room = self._rotation @ self._rays_camera.flatten(2)  # [V, 3, H * W]
        self._focal = self._K.diagonal(dim1=1, dim2=2)[:, :2].to(self.device)  # [V, 2] pixels
        self._slope = (STEEPEST / self._focal.amin(1)).clamp_min(0.02)[:, None, None]
        self._taps: dict[str, tuple[tuple[int, ...], Tensor, Tensor]] = {}

    @torch.inference_mode()
    def step(self, frames: FrameSet) -> FeatureCloud:
        """The cloud of one set. A camera that is missing from it gives no points."""
        for name, camera in self._cameras.items():
            if name in frames.views:
                camera.check(name, frames.views[name])
        rgb = self._color(frames)
        taps = torch.stack([self._depth(view, name, frames) for view, name in enumerate(self._cameras)])
        depth = features.drop_flying(features.nearest_surface(taps, self._slope), self._slope)
        depth = -torch.threshold(-depth, -self.settings.max_depth, 0)
        normals = features.normals(depth, self._slope, self._rays_camera, self._focal)
        described = features.describe(rgb, depth, self._slope, (self._rotation @ normals.flatten(2)).view_as(normals))
        measured = torch.threshold(depth, 0, torch.nan).flatten(1)[:, None]
        xyz = torch.addcmul(self._origin, self._rays_room, measured).view_as(normals)
        planes = (xyz, rgb.add_(0.5).byte(), encode_features(described))
        return FeatureCloud(frames.stamp_ns, self.rig.revision, *(plane.permute(0, 2, 3, 1) for plane in planes))

    def _rays(self, view: int, offset: tuple[float, float] = (0, 0)) -> Tensor:
        """[H * W, 3] with z = 1, through the pixels of a view's grid."""
        pixels = pixel_grid(*self._shape) + torch.tensor(offset)
        return torch.nn.functional.pad(pixels, (0, 1), value=1.0) @ self._K[view].inverse().T

    def _color(self, frames: FrameSet) -> Tensor:
        """Undistorted colour [V, 3, H, W] in 0..255. Images shrink before they travel to the device."""
        small = np.zeros((len(self._cameras), *self._shape, 3), np.uint8)
        for view, name in enumerate(self._cameras):
            if name in frames.views:
                small[view] = cv2.resize(frames.views[name].color, self._shape[::-1], interpolation=cv2.INTER_AREA)
        images = torch.from_numpy(small).to(self.device).permute(0, 3, 1, 2).float()
        return grid_sample(images, self._color_grid, padding_mode="border", align_corners=False)

    def _depth(self, view: int, name: str, frames: FrameSet) -> Tensor:
        """Corrected depth samples [len(TAPS), H, W] of one camera."""
        if name not in frames.views:
            return torch.zeros(len(TAPS), *self._shape, device=self.device)
        camera, sensor = self._cameras[name], frames.views[name].depth
        if name not in self._taps or self._taps[name][0] != sensor.shape:
            self._taps[name] = (sensor.shape, *self._tap_index(view, camera, sensor.shape))
        _, index, inside = self._taps[name]
        samples = torch.as_tensor(sensor, dtype=torch.float32, device=self.device).flatten().index_select(0, index)
        return camera.depth.metres(samples.nan_to_num_(0, 0, 0).mul_(inside)).view(len(TAPS), *self._shape)

    def _tap_index(self, view: int, camera: Camera, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        index, inside = camera.depth_index(camera.project(torch.cat([self._rays(view, tap) for tap in TAPS])), shape)
        return index.int().to(self.device), inside.float().to(self.device)
