"""The fused feature cloud, and its layout as PointCloud2 bytes."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..kernels.vectors import single, whole

FEATURES = 8  # bytes a point; each is 128 + 127 x, for x in -1..1
NORMAL = slice(0, 3)  # in the room frame, facing the camera
TEXTURE = slice(3, 6)  # fine contrast, medium contrast, blurred log brightness
TINT = slice(6, 8)  # red and blue against green, as shares of the brightness
COLOUR = slice(5, 8)  # the blurred brightness, then the tint
# One point of a PointCloud2. `rgb` holds the bits 0x00RRGGBB.
POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("rgb", "<f4"), ("features", "u1", (FEATURES,))])


def encoded(value: float) -> int:
    """For kernels: the byte of a value in -1..1."""
    return whole(value * 127.0 + 128.5)


def decoded(packed: int, channel: int) -> float:
    """For kernels: one value, from a point's features as a 64-bit integer."""
    return (single(packed >> 8 * channel & 255) - 128.0) / 127.0


def decode_features(features: Tensor) -> Tensor:
    """Values in -1..1 from bytes."""
    return features.float().sub_(128).div_(127)


@dataclass(frozen=True, eq=False)
class FeatureCloud:
    """Every placed camera's points in the room frame, organized as one undistorted image a camera, in rig order."""

    stamp_ns: int  # capture time
    revision: int  # of the rig that lifted it
    xyz: Tensor  # [V, H, W, 3] float32, metres; NaN where nothing was measured
    rgb: Tensor  # [V, H, W, 3] uint8
    features: Tensor  # [V, H, W, FEATURES] uint8

    def to_points(self) -> NDArray[np.void]:
        """[V * H, W] of POINT: the views one below the other."""
        bgr0 = torch.nn.functional.pad(self.rgb.flip(-1), (0, 1))
        raw = torch.cat([self.xyz.contiguous().view(torch.uint8), bgr0, self.features], -1).flatten(0, 1)
        return raw.cpu().numpy().view(POINT)[..., 0]

    @classmethod
    def from_points(cls, points: NDArray[np.void], views: int, stamp_ns: int, revision: int) -> "FeatureCloud":
        """The inverse of `to_points`, on the CPU."""
        raw = torch.from_numpy(points.view(np.uint8).reshape(views, -1, points.shape[1], POINT.itemsize).copy())
        xyz = raw[..., :12].contiguous().view(torch.float32)
        return cls(stamp_ns, revision, xyz, raw[..., 12:15].flip(-1), raw[..., 16:].contiguous())
