"""The calibration of a set of RGB-D cameras. Values are checked here, wherever they come from."""

import re
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import lens
from .errors import InputError
from .frames import Mask, View

MAX_CAMERAS = 16
MAX_IMAGE_SIDE = 8192  # pixels


@dataclass(frozen=True)
class DepthCorrection:
    """True depth at colour pixel p is `scale * sensor(centre + zoom * (p - centre) + shift) + offset`.

    `centre` is the middle of the image. Pixels are the colour image's, whatever the size of the depth image.
    """

    scale: float = 1.0
    offset: float = 0.0  # metres
    zoom: float = 1.0
    shift: tuple[float, float] = (0.0, 0.0)  # pixels

    def __post_init__(self) -> None:
        if not np.isfinite([self.scale, self.offset, self.zoom, *self.shift]).all() or min(self.scale, self.zoom) <= 0:
            raise InputError("the depth correction must be finite, with scale and zoom above 0")

    def metres(self, sensor: Tensor) -> Tensor:
        """Corrected values of sensor depths; 0 stays 0."""
        return torch.add(sensor * self.scale, sensor.sign(), alpha=self.offset).clamp_min(0)


@dataclass(frozen=True)
class Quality:
    """How well a camera agrees with the rest of its rig."""

    score: float = 0.0  # 0 to 1
    residual: float | None = None  # median distance to the other cameras' surfaces, metres
    overlap: float = 0.0  # share of its depth that another camera also sees
    note: str = ""  # for a camera with no pose: why, and what would help


@dataclass(frozen=True, eq=False)
class Camera:
    """K and dist describe the original colour image."""

    width: int
    height: int
    K: NDArray[np.float64]  # [3, 3]
    dist: NDArray[np.float64] = field(default_factory=lambda: np.zeros(8))  # k1 k2 p1 p2 k3 k4 k5 k6; padded to 8
    room_from_camera: NDArray[np.float64] | None = None  # [4, 4], metres, optical axes; None if not placed
    depth: DepthCorrection = DepthCorrection()
    quality: Quality | None = None

    def __post_init__(self) -> None:
        check_image_size(self.width, self.height)
        object.__setattr__(self, "K", _checked_intrinsics(self.K))
        object.__setattr__(self, "dist", _checked_distortion(self.dist))
        if self.room_from_camera is not None:
            object.__setattr__(self, "room_from_camera", _checked_pose(self.room_from_camera))

    def project(self, points_camera: Tensor) -> Tensor:
        """Colour pixels [..., N, 2] of camera-frame points [..., N, 3]; NaN behind the lens."""
        return lens.project(points_camera, points_camera.new_tensor(self.K), points_camera.new_tensor(self.dist))

    def rays(self, pixels: Tensor) -> Tensor:
        """Camera-frame rays [..., N, 3] with z = 1 through colour pixels [..., N, 2]."""
        return lens.rays(pixels, pixels.new_tensor(self.K), pixels.new_tensor(self.dist))

    def depth_index(self, pixels: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        """Where colour pixels [..., 2] are measured in a depth image of `shape`: flat index, and whether inside."""
        size, depth_size = pixels.new_tensor([self.width, self.height]), pixels.new_tensor([shape[1], shape[0]])
        source = size / 2 + self.depth.zoom * (pixels + 0.5 - size / 2) + pixels.new_tensor(self.depth.shift)
        source = (source * (depth_size / size)).floor()
        inside = ((source >= 0) & (source < depth_size)).all(-1)
        u, v = torch.where(inside[..., None], source, 0).long().unbind(-1)
        return v * shape[1] + u, inside

    def depth_at(self, pixels: Tensor, sensor: Tensor) -> Tensor:
        """Corrected depth [...] in metres at colour pixels [..., 2] of a depth image [h, w]; 0 = none."""
        index, inside = self.depth_index(pixels, sensor.shape)
        return self.depth.metres(sensor.flatten()[index] * inside)

    def check(self, name: str, view: View) -> None:
        """Refuse images that this calibration does not describe."""
        (width, height), (depth_height, depth_width) = view.size, view.depth.shape
        if (width, height) != (self.width, self.height):
            raise InputError(
                f"{name}: colour is {width}x{height}, but its calibration is for {self.width}x{self.height}"
            )
        if not self._same_view(view.depth.shape):
            raise InputError(
                f"{name}: depth of {depth_width}x{depth_height} is not registered to colour of {width}x{height}; "
                "use the driver's depth in the colour view"
            )
        if view.mask is not None:
            self.check_mask(name, view.mask)

    def check_mask(self, name: str, mask: Mask) -> None:
        """Refuse a mask that is not of the colour image's view."""
        if not self._same_view(mask.shape):
            size = f"{mask.shape[1]}x{mask.shape[0]}"
            raise InputError(f"{name}: a mask of {size} does not fit colour of {self.width}x{self.height}")

    def _same_view(self, shape: tuple[int, ...]) -> bool:
        return abs(shape[1] * self.height / (shape[0] * self.width) - 1) <= 0.02


@dataclass(frozen=True, eq=False)
class Rig:
    """Cameras by name, in a fixed order."""

    cameras: dict[str, Camera]
    fps: float | None = None
    revision: int = 0  # rises with every new calibration; 0 is one that was only given
    room_frame: str = ""  # in words: how the rectifier chose the origin and axes

    def __post_init__(self) -> None:
        if not 1 <= len(self.cameras) <= MAX_CAMERAS:
            raise InputError(f"a rig has 1 to {MAX_CAMERAS} cameras, not {len(self.cameras)}")
        for name in self.cameras:
            if not re.fullmatch(r"\w[\w .-]*", name):  # names become folders
                raise InputError(f"camera name {name!r} may hold only letters, digits, spaces, '_', '-' and '.'")
        if self.fps is not None and not 0 < self.fps < np.inf:
            raise InputError(f"fps must be above 0, not {self.fps}")
        if not 0 <= self.revision < 2**32:
            raise InputError(f"revision must be 0 to {2**32 - 1}, not {self.revision}")

    @property
    def placed(self) -> dict[str, Camera]:
        """The cameras that have a pose."""
        return {name: camera for name, camera in self.cameras.items() if camera.room_from_camera is not None}

    @property
    def unplaced(self) -> dict[str, str]:
        """Why each of the other cameras has no pose."""
        return {
            name: camera.quality.note if camera.quality and camera.quality.note else "the rig gives it no pose"
            for name, camera in self.cameras.items()
            if camera.room_from_camera is None
        }


def check_image_size(width: int, height: int) -> None:
    """Refuse an image past the limit."""
    if not (0 < width <= MAX_IMAGE_SIDE and 0 < height <= MAX_IMAGE_SIDE):
        raise InputError(f"the image is {width}x{height}; each side must be 1 to {MAX_IMAGE_SIDE} pixels")


def _numbers(name: str, values: object, shape: tuple[int, ...] | None = None) -> NDArray[np.float64]:
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers, in rows of equal length") from None
    if shape is not None and array.shape != shape:
        raise InputError(f"{name} must be {shape[0]} rows of {shape[1]} numbers, but its shape is {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a value that is not a finite number")
    return array


def _checked_intrinsics(values: object) -> NDArray[np.float64]:
    K = _numbers("K", values, (3, 3))
    if min(K[0, 0], K[1, 1]) <= 0:
        raise InputError("K has no positive focal length: the camera is uncalibrated")
    if not np.allclose([K[0, 1], K[1, 0], *K[2]], [0, 0, 0, 0, 1], atol=1e-6):
        raise InputError("K must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]; is it transposed?")
    return K


def _checked_distortion(values: object) -> NDArray[np.float64]:
    dist = _numbers("dist", values).ravel()
    if dist[8:].any():
        raise InputError(f"dist has {len(dist)} coefficients; at most 8 are supported (k1 k2 p1 p2 k3 k4 k5 k6)")
    return np.pad(dist[:8], (0, 8 - len(dist[:8])))


def _checked_pose(values: object) -> NDArray[np.float64]:
    matrix = _numbers("room_from_camera", values, (4, 4))
    rotation = matrix[:3, :3]
    if not np.allclose(matrix[3], [0, 0, 0, 1], atol=1e-6):
        raise InputError("room_from_camera must end in the row [0, 0, 0, 1]; is it transposed?")
    if not np.allclose(rotation.T @ rotation, np.eye(3), atol=5e-3) or np.linalg.det(rotation) < 0:
        raise InputError("room_from_camera is not rigid: it scales, shears or mirrors")
    return matrix
