"""What a time-of-flight RGB-D camera makes of exact images."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ..geometry import Camera
from .patterns import Array

_EDGE = 0.04  # a step in depth, as a share of it, that mixes two surfaces in one pixel
_MAX_RANGE = 9.0  # metres


class Noise:
    """Normal noise, drawn once and then cut from a random place, which is many times faster than drawing it anew."""

    def __init__(self, rng: Generator, pixels: int) -> None:
        self._values = rng.standard_normal(3 * pixels + 2**20, np.float32)

    def draw(self, rng: Generator, shape: tuple[int, ...]) -> Array:
        """Up to three values a pixel."""
        count = int(np.prod(shape))
        start = rng.integers(len(self._values) - count)
        return self._values[start : start + count].reshape(shape)


class Sensor:
    """One camera's faults. `level` multiplies the random ones."""

    def __init__(self, rng: Generator, camera: Camera, noise: Noise, level: float) -> None:
        self._camera, self._noise, self._level = camera, noise, level
        self._depth_noise, self._color_noise = (level * rng.uniform([0.7, 1.0], [1.4, 3.0])).tolist()
        size, correction = np.array([camera.width, camera.height]), camera.depth
        pixels = np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), -1) + 0.5 - size / 2
        # The colour pixel that each depth pixel really measures: the inverse of the depth correction.
        self._source = ((pixels - correction.shift) / correction.zoom + size / 2 - 0.5).astype(np.float32)
        x, y = np.abs(pixels / (size / 2)).transpose(2, 0, 1)
        round_field, reach = rng.random() < 0.5, rng.uniform(1.05, 1.25)
        self._field = (np.hypot(x, 0.75 * y) if round_field else x + 0.4 * y) < reach
        gain = rng.uniform(0.92, 1.08) * rng.uniform(0.96, 1.04, 3)
        self._gain = (255 * gain * (1 - rng.uniform(0.02, 0.08) * (x * x + y * y))[..., None]).astype(np.float32)

    def color(self, rng: Generator, exact: Array) -> NDArray[np.uint8]:
        """RGB [H, W, 3] with lens blur, vignetting, white balance, flicker and grain."""
        image = cv2.GaussianBlur(exact, (3, 3), 0.6)
        image *= self._gain
        flicker, grain = 1 + 0.003 * self._level * rng.normal(), self._noise.draw(rng, exact.shape)
        return np.asarray(cv2.addWeighted(image, flicker, grain, self._color_noise, 0, dtype=cv2.CV_8U), np.uint8)

    def depth(self, rng: Generator, exact: Array) -> NDArray[np.float32]:
        """Metres [H, W] in whole millimetres, 0 = none."""
        depth, mixed, edge = self._misregistered(exact)
        slant = self._slant(depth)
        luck = self._noise.draw(rng, depth.shape)
        if self._level:
            np.copyto(depth, mixed, where=edge & (luck > 0.6 / self._level))  # flying pixels
        height, width = depth.shape
        patches = cv2.resize(self._noise.draw(rng, (height // 6, width // 6)), (width, height))
        spread = (0.001 + 0.00028 * depth * depth) * (1 + 0.3 * slant) * self._depth_noise
        depth += spread * (0.85 * self._noise.draw(rng, depth.shape) + 0.7 * patches)
        weak = self._level * (0.13 * slant + 0.05 * depth + 0.35 * (patches - 0.6 * luck)) > 1.25
        valid = self._field & ~weak & (depth > 0.25) & (depth < _MAX_RANGE)
        reading = np.rint((depth - self._camera.depth.offset) * (1000 / self._camera.depth.scale))
        return (reading * valid).astype(np.float32) / np.float32(1000)

    def _misregistered(self, exact: Array) -> tuple[Array, Array, NDArray[np.bool_]]:
        """Depth in the sensor's own pixels, the same blended across edges, and where those edges are."""
        inverse = 1 / np.minimum(exact, 2 * _MAX_RANGE)  # linear across a plane, so interpolation is exact there
        nearest, blended = (
            np.asarray(cv2.remap(inverse, self._source, None, method, None, border, -1.0), np.float32)  # type: ignore[call-overload]
            for method, border in ((cv2.INTER_NEAREST, cv2.BORDER_CONSTANT), (cv2.INTER_LINEAR, cv2.BORDER_REPLICATE))
        )
        bend = np.abs(cv2.Laplacian(nearest, cv2.CV_32F))
        edge = (bend > _EDGE * nearest) | (np.abs(blended - nearest) > _EDGE / 2 * nearest)
        return 1 / np.where(edge, nearest, blended), 1 / blended, edge

    def _slant(self, depth: Array) -> Array:
        """About the tangent of the angle between the ray and the surface's normal, up to 8."""
        across, down = (cv2.Sobel(depth, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
        return np.minimum(np.abs(cv2.magnitude(across, down) / depth) * float(self._camera.K[0, 0] / 2), 8)
