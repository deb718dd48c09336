"""Surface patterns, drawn anew for each seed. A texel holds an RGB factor and the slope of any folds."""

from enum import IntEnum
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # of floats: single precision for pixels, double for geometry
SIDE = 256  # texels
_LEVELS = 4  # each twice as blurred as the one before
_ROW = 1024  # OpenCV takes look-ups as an image


class Pattern(IntEnum):
    """The tiles of an atlas."""

    PLAIN = 0
    MOTTLED = 1
    FLOOR = 2
    WALL = 3
    FOLDS = 4
    CREASES = 5
    PRINT = 6
    VITALS = 7
    SCAN = 8
    NOTICE = 9
    BUTTONS = 10


class Atlas:
    """All patterns at several levels of blur, so that distant ones do not shimmer."""

    def __init__(self, rng: np.random.Generator) -> None:
        tiles = [
            _tile(np.ones((SIDE, SIDE))),
            _tile(1 + 0.025 * smooth_noise(rng, 14, 14) + 0.012 * smooth_noise(rng, 2, 2)),
            _floor(rng),
            _wall(rng),
            _cloth(rng, rng.uniform(2.5, 4.5), rng.uniform(18, 40)),
            _cloth(rng, rng.uniform(8, 14), rng.uniform(3, 6)),
            _tile(1 + 0.45 * (smooth_noise(rng, 6, 6) > 0.7)[..., None] * rng.uniform(-1, 1.5, 3)),
            _vitals(rng),
            _scan(rng),
            _notice(rng),
            _buttons(rng),
        ]
        self._texels = np.vstack([np.hstack([_blurred(tile, level) for tile in tiles]) for level in range(_LEVELS)])

    def sample(self, pattern: Array, u: Array, v: Array, footprint: Array) -> Array:
        """Texels [4, M] at u, v [M] in tiles, for pixels that span `footprint` tiles."""
        level = np.log2(np.maximum(footprint * SIDE, 1)).round().clip(0, _LEVELS - 1)
        places = np.zeros((2, -(-len(u) // _ROW), _ROW), np.float32)
        places.reshape(2, -1)[0, : len(u)] = (u - np.floor(u)) * SIDE + 0.5 + pattern * (SIDE + 2)
        places.reshape(2, -1)[1, : len(u)] = (v - np.floor(v)) * SIDE + 0.5 + level * (SIDE + 2)
        texels = cv2.remap(self._texels, places[0], places[1], cv2.INTER_LINEAR)
        return np.ascontiguousarray(texels.reshape(-1, 4)[: len(u)].T, np.float32)


def smooth_noise(rng: np.random.Generator, across: float, down: float) -> Array:
    """A seamless tile of unit variance, with features of the given sizes in texels."""
    fx, fy = np.fft.rfftfreq(SIDE) * across, np.fft.fftfreq(SIDE)[:, None] * down
    spectrum = np.fft.rfft2(rng.standard_normal((SIDE, SIDE))) * np.exp(-20 * (fx**2 + fy**2))
    field = np.fft.irfft2(spectrum)
    return (field - field.mean()) / field.std()


def _tile(factor: NDArray, slope: Array | float = 0.0) -> Array:
    tile = np.empty((SIDE, SIDE, 4), np.float32)
    tile[..., :3], tile[..., 3] = factor.reshape(SIDE, SIDE, -1), slope
    return tile


def _blurred(tile: Array, level: int) -> NDArray:
    wrapped = np.pad(tile, ((13, 13), (13, 13), (0, 0)), "wrap")
    return cv2.GaussianBlur(wrapped, (0, 0), 0.45 * 2**level)[12:-12, 12:-12]


def _floor(rng: np.random.Generator) -> Array:
    """Sheet vinyl, terrazzo or tiles."""
    factor = 1 + rng.uniform(0.005, 0.03) * smooth_noise(rng, 12, 12)
    chips = smooth_noise(rng, 0.9, 0.9)
    factor += rng.uniform(0.01, 0.09) * np.sign(chips) * np.maximum(np.abs(chips) - 0.8, 0)
    count = int(rng.choice([1, 2, 4, 8]))
    step = SIDE // count
    factor *= 1 + rng.uniform(0, 0.04) * np.kron(rng.standard_normal((count, count)), np.ones((step, step)))
    factor[::step] *= 0.85
    factor[:, ::step] *= 0.85 if count > 1 else 1
    return _tile(factor)


def _wall(rng: np.random.Generator) -> Array:
    """Paint, panels or tiles."""
    factor = 1 + 0.008 * smooth_noise(rng, 20, 20) + 0.006 * smooth_noise(rng, 1.5, 1.5)
    across, down = [(SIDE, SIDE), (128, SIDE), (64, 128), (32, 32), (32, 16)][rng.integers(5)]
    factor[::down] *= 0.82
    factor[:, ::across] *= 0.82
    return _tile(factor)


def _cloth(rng: np.random.Generator, across: float, down: float) -> Array:
    folds = smooth_noise(rng, across, down) + 0.35 * smooth_noise(rng, 3, 5)
    slope = np.roll(folds, 1, 1) - np.roll(folds, -1, 1)
    depth = rng.uniform(0.6, 1.3)
    return _tile(1 + 0.04 * depth * folds + 0.012 * smooth_noise(rng, 1.2, 1.2), 0.3 * depth * slope / slope.std())


def _vitals(rng: np.random.Generator) -> Array:
    image = np.full((SIDE, SIDE, 3), 18, np.uint8)
    x = np.arange(10, 175)
    for row, color in enumerate([(60, 255, 90), (255, 80, 70), (70, 220, 255), (255, 230, 70)]):
        beat = np.sin(x * rng.uniform(0.04, 0.1) + rng.uniform(0, 6)) ** (2 * int(rng.integers(1, 9)))
        cv2.polylines(image, [np.stack([x, 55 + 58 * row - 34 * beat], 1).astype(np.int32)], False, color, 4)
        cv2.putText(image, str(rng.integers(36, 99)), (186, 52 + 58 * row), cv2.FONT_HERSHEY_SIMPLEX, 1.5, color, 5)
    return _tile(image / 255)


def _scan(rng: np.random.Generator) -> Array:
    x, y = np.meshgrid(np.linspace(-1, 1, SIDE), np.linspace(-1, 1, SIDE))
    tissue = (0.55 + 0.17 * smooth_noise(rng, 12, 16) + 0.06 * smooth_noise(rng, 3, 3)) * (np.hypot(x * 1.2, y) < 0.9)
    return _tile(0.07 + tissue[..., None].clip(0, 1) * [(0.9, 0.95, 1), (1.2, 0.55, 0.5)][rng.integers(2)])


def _notice(rng: np.random.Generator) -> Array:
    image = np.full((SIDE, SIDE, 3), 255, np.uint8)
    image[14:50, 14:-14] = rng.integers(30, 220, 3)
    for top in range(70, 235, 22):
        image[top : top + 8, 20 : rng.integers(80, 236)] = rng.integers(70, 150)
    return _tile(image / 255)


def _buttons(rng: np.random.Generator) -> Array:
    image = np.full((SIDE, SIDE, 3), 255, np.uint8)
    image[30:130, 16:120] = rng.integers(10, 90, 3)
    for x in range(30, 240, 40):
        for y in (60, 120, 195) if x > 140 else (195,):
            cv2.circle(image, (x, y), int(rng.integers(7, 17)), rng.integers(20, 220, 3).tolist(), -1)
    return _tile(image / 255)
