"""Equations 2 to 5 of the paper: undistort, correct depth, back-project, describe, and fuse in the room frame."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..geometry import Camera, FrameSet, Rig
from ..geometry.lens import pixel_grid
from ..kernels import kernel_device, upload
from ..settings import Settings, setting
from .cloud import FEATURES, FeatureCloud
from .features import Grids, contrast, describe
from .grid import grid_intrinsics, placed_cameras
from .sampling import MARGIN, drop_flying, sample_colour, sample_depth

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
        self.rig, self.settings, self.device = rig, settings or LifterSettings(), kernel_device(device)
        self._cameras = placed_cameras(rig)
        cameras = self._cameras.values()
        width = min(self.settings.cloud_width, max(camera.width for camera in cameras))
        self._shape = (max(8, round(width * float(np.mean([c.height / c.width for c in cameras])))), max(8, width))
        self._K = torch.tensor(np.stack([grid_intrinsics(camera, *self._shape) for camera in cameras])).float()
        self._corners = torch.stack([self._corner(view, camera) for view, camera in enumerate(cameras)]).to(self.device)
        self._taps: dict[str, tuple[tuple[int, ...], Tensor]] = {}
        room_from_camera = torch.tensor(np.stack([np.asarray(c.room_from_camera) for c in cameras])).float()
        pinhole = self._K[:, [0, 1, 0, 1], [0, 1, 2, 2]]
        slope = (STEEPEST / pinhole[:, :2].amin(1)).clamp_min(0.02)
        grids = (pinhole, room_from_camera[:, :3, :3], room_from_camera[:, :3, 3], slope)
        self._grids, self._slopes = Grids(*(part.contiguous().to(self.device) for part in grids)), slope.tolist()
        padded = (side + 2 * MARGIN for side in self._shape)
        self._planes = torch.zeros(4, len(cameras), *padded, device=self.device)  # workspace; its margins stay 0

    @torch.inference_mode()
    def step(self, frames: FrameSet) -> FeatureCloud:
        """The cloud of one set. A camera that is missing from it gives no points."""
        for name, camera in self._cameras.items():
            if name in frames.views:
                camera.check(name, frames.views[name])
        (raw, depth, fine, blurred), shape = self._planes, self._corners.shape
        rows, grids = shape[0] * shape[1], self._grids
        xyz, rgb = raw.new_empty(*shape, 3), raw.new_empty(*shape, 3, dtype=torch.uint8)
        packed, light = raw.new_empty(shape, dtype=torch.long), raw.new_empty(shape)
        for view, name in enumerate(self._cameras):
            self._sample_depth(view, name, frames, raw[view])
        drop_flying(rows, raw, grids.slope, self.settings.max_depth, depth)
        sample_colour(rows, self._shrunk(frames).flatten(1), self._corners, rgb.flatten(2), light, packed)
        contrast(rows, depth, pad(light.log_(), (MARGIN,) * 4, "replicate"), grids.slope, fine, blurred)
        describe(rows, grids, depth, fine, blurred, xyz.flatten(2), packed)
        features = packed.view(torch.uint8).view(*shape, FEATURES)
        return FeatureCloud(frames.stamp_ns, self.rig.revision, xyz, rgb, features)

    def _pixels(self, view: int, camera: Camera, offset: tuple[float, float] = (0, 0)) -> Tensor:
        """[H, W, 2] where the points of a view's grid lie in the camera's colour image."""
        grid = pad(pixel_grid(*self._shape) + torch.tensor(offset), (0, 1), value=1.0)
        return camera.project(grid @ self._K[view].inverse().T).unflatten(0, self._shape)

    def _corner(self, view: int, camera: Camera) -> Tensor:
        """[H, W] where each grid point lies in the shrunk image, as `sample_colour` reads it."""
        size = torch.tensor(self._shape[::-1])
        at = (self._pixels(view, camera) + 0.5) / torch.tensor([camera.width, camera.height]) * size - 0.5
        at = at.nan_to_num().clamp_min(0).minimum(size - 1)
        first = at.long().minimum(size - 2)
        (x, y), (across, down) = first.unbind(-1), ((at - first) * 128).round().long().unbind(-1)
        return (y * size[0] + x) << 16 | down << 8 | across

    def _shrunk(self, frames: FrameSet) -> Tensor:
        """Colour [V, H, W, 3]. Images shrink before they travel to the device."""
        small = np.zeros((len(self._cameras), *self._shape, 3), np.uint8)
        for view, name in enumerate(self._cameras):
            if name in frames.views:
                image: np.ndarray = frames.views[name].color
                while image.shape[1] >= 2 * self._shape[1]:  # averaging by halves is many times quicker than at once
                    image = cv2.resize(
                        image, (image.shape[1] // 2, max(len(image) // 2, 1)), interpolation=cv2.INTER_AREA
                    )
                small[view] = cv2.resize(image, self._shape[::-1], interpolation=cv2.INTER_LINEAR)
        return upload(small, self.device)

    def _sample_depth(self, view: int, name: str, frames: FrameSet, out: Tensor) -> None:
        if name not in frames.views:
            out.zero_()
            return
        camera, sensor = self._cameras[name], np.require(frames.views[name].depth, np.float32, ["C", "W"])
        if name not in self._taps or self._taps[name][0] != sensor.shape:
            pixels = torch.stack([self._pixels(view, camera, tap) for tap in TAPS], 1)
            index, inside = camera.depth_index(pixels, sensor.shape)
            self._taps[name] = sensor.shape, torch.where(inside, index, -1).int().contiguous().to(self.device)
        correction = float(camera.depth.scale), float(camera.depth.offset)
        samples = upload(sensor, self.device).flatten()
        sample_depth(self._shape[0], samples, self._taps[name][1], *correction, self._slopes[view], out)
