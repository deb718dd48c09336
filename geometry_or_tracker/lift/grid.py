"""The distortion-free image in which a camera's points are organized. It follows from the rig and the cloud's size."""

import numpy as np
import torch
from numpy.typing import NDArray

from ..geometry import Camera, InputError, Rig
from ..geometry.lens import pixel_grid

WIDEST = 1.3  # how far a grid may reach past the view of the same lens without distortion


def placed_cameras(rig: Rig) -> dict[str, Camera]:
    """The cameras that a cloud holds, in its order."""
    if not rig.placed:
        raise InputError("no camera of the rig has a pose; rectify it first")
    return rig.placed


def grid_intrinsics(camera: Camera, height: int, width: int) -> NDArray[np.float64]:
    """K [3, 3] of a pinhole image of this size that spans the camera's view."""
    pixels = pixel_grid(17, 17, torch.float64) / 16 * torch.tensor([camera.width, camera.height]) - 0.5
    xy = camera.rays(pixels)[:, :2].numpy()
    pinhole = (pixels[[0, -1]].numpy() - camera.K[:2, 2]) / camera.K.diagonal()[:2]
    reach = pinhole.mean(0) + WIDEST * (pinhole - pinhole.mean(0))
    low, high = np.fmax(np.nanmin(xy, 0), reach[0]), np.fmin(np.nanmax(xy, 0), reach[1])
    K = np.eye(3)
    K[[0, 1], [0, 1]] = focal = np.array([width, height]) / (high - low)
    K[:2, 2] = -low * focal - 0.5
    return K
