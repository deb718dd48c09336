"""One call of MapAnything: our cameras and views in, and its answers back in our pixels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...geometry import MAX_CAMERAS, Camera, View, lens
from .network import Network

_WIDEST = 640  # pixels of a depth image that comes back; the network has 518
_LEAST_DEPTH = 0.015  # share of the pixels, for a sensor to count as working
_POWERS = np.array([2, 4, 1, 1, 6, 2, 4, 6])  # of the focal length, by which each distortion coefficient scales


@dataclass(frozen=True, eq=False)
class Prediction:
    """For one camera's original colour image. Nothing in it has been checked."""

    K: NDArray[np.float64]  # [3, 3]
    dist: NDArray[np.float64]  # [8]
    world_from_camera: NDArray[np.float64]  # [4, 4] metres; the world is about the first camera's frame
    depth: NDArray[np.float32]  # [h, w] metres along z, 0 = none

    def scaled(self, factor: float) -> "Prediction":
        """In a world that is so many times larger."""
        pose = self.world_from_camera.copy()
        pose[:3, 3] *= factor
        return replace(self, world_from_camera=pose, depth=self.depth * np.float32(factor))


def has_depth(view: View) -> bool:
    """Whether its sensor measured more than specks."""
    return bool((view.depth[::4, ::4] > 0).mean() > _LEAST_DEPTH)


def predict(
    network: Network, cameras: Mapping[str, Camera], views: Mapping[str, View], inputs: Collection[str]
) -> dict[str, Prediction]:
    """For the cameras of `views`. `inputs` are among k, pose and depth; a camera that lacks one goes without it."""
    names = sorted(views, key=lambda name: cameras[name].room_from_camera is None)  # if any has a pose, the first must
    lenses = {name: cameras[name] if "k" in inputs else _without_distortion(cameras[name]) for name in names}
    prepared = network.preprocess([_request(lenses[name], views[name], inputs) for name in names])
    # K always goes through the resize and crop, since what becomes of it tells exactly what they were.
    crops = [_array(view["intrinsics"]) for view in prepared]
    answers = network.infer(
        [{k: v for k, v in view.items() if k != "intrinsics" or "k" in inputs} for view in prepared]
    )
    found = {n: _prediction(lenses[n], K, answer) for n, K, answer in zip(names, crops, answers, strict=True)}
    return {name: found[name] for name in views}


def measured_depth(camera: Camera, view: View, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """The sensor's corrected depth as an image of this shape."""
    return camera.depth_at(_pixels(camera, *shape), _sensor(view)).view(shape).numpy()


def _without_distortion(camera: Camera) -> Camera:
    return replace(camera, dist=np.zeros(8))


def _sensor(view: View) -> Tensor:
    return torch.from_numpy(view.depth).nan_to_num(0, 0, 0).clamp_min(0)


def _request(camera: Camera, view: View, inputs: Collection[str]) -> dict[str, Any]:
    """The network knows only pinholes, so the images are undistorted."""
    size = camera.width, camera.height
    source = cv2.initUndistortRectifyMap(camera.K, camera.dist, np.eye(3), camera.K, size, cv2.CV_32FC2)[0]
    image = cv2.remap(view.color, source[..., 0], source[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    request: dict[str, Any] = {"img": image, "intrinsics": camera.K.astype(np.float32)}
    if "depth" in inputs and has_depth(view):
        request["depth_z"] = camera.depth_at(torch.from_numpy(source), _sensor(view)).numpy()
    if "pose" in inputs and camera.room_from_camera is not None:
        request["camera_poses"] = camera.room_from_camera.astype(np.float32)
    return request


def _prediction(camera: Camera, cropped_K: NDArray, answer: Mapping[str, Any]) -> Prediction:
    """Depth and translation arrive in metres: `metric_scaling_factor` only tells what has been applied."""
    K = camera.K @ np.linalg.inv(cropped_K) @ _array(answer["intrinsics"])
    dist = camera.dist * (K[0, 0] / camera.K[0, 0]) ** _POWERS  # bends the same pixels as before
    source = (_rays(camera) @ cropped_K[:2].T).astype(np.float32)
    depth = np.nan_to_num(_array(answer["depth_z"])[..., 0].astype(np.float32), posinf=0).clip(0)
    depth = cv2.remap(depth, source[..., 0], source[..., 1], cv2.INTER_NEAREST)
    return Prediction(K, dist, _array(answer["camera_poses"]), np.asarray(depth, np.float32))


@lru_cache(MAX_CAMERAS)
def _rays(camera: Camera) -> NDArray[np.float32]:
    """[h, w, 3] through the pixels of the depth image that comes back; far outside the view where there is none."""
    width = min(camera.width, _WIDEST)
    height = round(camera.height * width / camera.width)
    return camera.rays(_pixels(camera, height, width)).nan_to_num(10).view(height, width, 3).numpy()


def _pixels(camera: Camera, height: int, width: int) -> Tensor:
    """The colour pixels [height * width, 2] of a smaller image of the same view."""
    return (lens.pixel_grid(height, width) + 0.5) * torch.tensor([camera.width / width, camera.height / height]) - 0.5


def _array(batch: Tensor) -> NDArray[np.float64]:
    return batch[0].detach().cpu().double().numpy()
