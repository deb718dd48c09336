"""The colour of surface points: patterns fixed to their parts, under soft light from the ceiling."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from .patterns import Array, Atlas
from .shapes import Parts, Shape, unit_vector

_VOXEL = 0.07  # metres
_BEVEL = 0.02  # metres over which a box's edge looks rounded


@dataclass(frozen=True, eq=False)
class Lighting:
    """Light levels are linear; 1 shows a colour as it is given."""

    tint: Array  # [3] RGB
    key: Array  # [3] towards the strongest light
    spot: Array  # [3] where the surgical lamps point
    spot_level: float

    @staticmethod
    def draw(rng: np.random.Generator, spot: Array, level: float = 1.0) -> "Lighting":
        """Some light, warm or cold."""
        tint = level * rng.uniform(0.9, 1.15) * (1 + rng.uniform(-0.08, 0.08) * np.array([1, 0, -1]))
        azimuth = rng.uniform(0, 2 * np.pi)
        return Lighting(tint, unit_vector(np.array([np.cos(azimuth), np.sin(azimuth), 1.2])), spot, rng.uniform(0.5, 1))


class Skylight:
    """How much of the ceiling's light reaches each place among the fixed parts. It spreads as it falls."""

    def __init__(self, parts: Parts, low: Array, high: Array) -> None:
        self._low, counts = low, np.ceil((high - low) / _VOXEL).astype(int)
        self._size = (counts - 1) * _VOXEL
        solid = occupancy(parts, low, counts, _VOXEL, 0.3 * _VOXEL)
        volume, light = np.empty(counts[::-1], np.float32), np.ones(counts[1::-1], np.float32)
        for layer in reversed(range(counts[2])):
            free = (~solid[..., layer].T).astype(np.float32)
            light = 0.012 + 0.988 * np.asarray(cv2.GaussianBlur(light * (0.55 + 0.45 * free), (0, 0), 0.9))
            volume[layer] = light
            light *= 0.3 + 0.7 * free if layer < counts[2] - 3 else 1
        self._volume = torch.from_numpy(volume)[None, None]

    def at(self, points: Array) -> Array:
        """Shares [M] from 0 to 1 at points [3, M]."""
        grid = torch.from_numpy(((points.T - self._low) * (2 / self._size) - 1).astype(np.float32))[None, None, None]
        return torch.nn.functional.grid_sample(self._volume, grid, "bilinear", "border", True).numpy().ravel()


def occupancy(parts: Parts, low: Array, counts: NDArray, step: float, margin: float) -> NDArray[np.bool_]:
    """Which nodes of a grid [X, Y, Z] that starts at `low` lie within `margin` of a part."""
    solid = np.zeros(counts, bool)
    nodes = np.stack(np.meshgrid(*(np.arange(n, dtype=np.float32) * step for n in counts), indexing="ij"), -1) + low
    reach = (np.abs(parts.rotation) @ (parts.bounds() + margin)[..., None])[..., 0]
    first, last = (np.ceil((parts.centre + side * reach - low) / step).astype(int).clip(0) for side in (-1, 1))
    for index in range(len(parts)):
        window = tuple(map(slice, first[index], last[index]))
        solid[window] |= parts.contains(index, nodes[window], margin)
    return solid


@dataclass(frozen=True, eq=False)
class Shader:
    """Colours for one camera under one light."""

    atlas: Atlas
    skylight: Skylight
    lighting: Lighting
    eye: Array  # [3] room frame
    focal: float  # pixels

    def colors(self, parts: Parts, index: NDArray, points: Array) -> Array:
        """Displayed RGB [3, M], about 0 to 1, of room points [3, M] that lie on parts `index` [M]."""
        rotation, half = _each(parts.rotation, index), _each(parts.half, index)
        local = np.einsum("ijm,im->jm", rotation, points - _each(parts.centre, index))
        normal, tangent, place = _surface(parts.shape[index], local, half, _each(parts.taper, index))
        normal, tangent = (_normalized(np.einsum("ijm,jm->im", rotation, vector)) for vector in (normal, tangent))
        to_eye = self.eye.astype(np.float32)[:, None] - points
        distance = np.sqrt(_dot(to_eye, to_eye))
        to_eye /= distance
        pixel = distance / self.focal / np.sqrt(np.maximum(_dot(normal, to_eye), 0.1))  # metres on the surface
        texel = self._texels(parts, index, place, pixel)
        sky = self.skylight.at(points + 0.11 * normal)
        diffuse, shine = self._light(points, _normalized(normal + texel[3] * tangent), to_eye, sky)
        glow = _each(parts.glow, index)
        lit = np.sqrt(diffuse) * (1 - glow) + glow
        return _each(parts.color, index) * texel[:3] * lit + shine * _each(parts.gloss, index)

    def _texels(self, parts: Parts, index: NDArray, place: Array, pixel: Array) -> Array:
        tile = _each(parts.tile, index)
        size = np.where(tile > 0, tile, 2 * place[2:])
        start = _each(0.5 + (parts.tile > 0)[:, None] * np.arange(len(parts))[:, None] * [0.618, 0.414] % 1, index)
        u, v = place[:2] / size + start
        return self.atlas.sample(_each(parts.pattern, index), u, v, pixel / size[0])

    def _light(self, points: Array, normal: Array, to_eye: Array, sky: Array) -> tuple[Array, Array]:
        """Linear diffuse light [3, M] and the highlight [M]."""
        tint, key, spot = (v.astype(np.float32) for v in (self.lighting.tint, self.lighting.key, self.lighting.spot))
        facing, up = np.maximum(key @ normal, 0), 0.5 + 0.5 * normal[2]
        room = 0.1 + 0.1 * _dot(normal, to_eye) + 0.12 * (1 - normal[2] ** 2) + sky * (0.26 + 0.2 * up + 0.45 * facing)
        offset = points - spot[:, None]
        lamp = self.lighting.spot_level * up * up / np.square(1 + 5 * _dot(offset, offset))
        shine = np.maximum(_dot(normal, _normalized(to_eye + key[:, None])), 0.3) ** 24
        return np.maximum(tint[:, None] * room + lamp, 0), shine * sky * tint[1]


def _surface(shape: NDArray, local: Array, half: Array, taper: Array) -> tuple[Array, Array, Array]:
    """In the parts' frames: normals [3, M], tangents along u [3, M], and u, v and their half ranges [4, M]."""
    (x, y, z), (hx, hy, hz), zero = local, half, np.zeros_like(taper)
    inset = half - np.abs(local)
    on_z = (inset[2] < 1e-4) & (shape != Shape.BALL)
    box, tube = shape == Shape.BOX, shape == Shape.TUBE
    on_x, curved = box & ~on_z & (inset[0] < inset[1]), ~box & ~on_z

    flat = np.sign(local) * np.maximum(1 - inset / np.minimum(_BEVEL, 0.5 * half), 0)
    flat[:2] *= box
    bent = local / (half * half)
    bent[2] = np.where(tube, -taper * (1 + taper * z / hz) / hz, bent[2])
    girth = (hx + hy) / 2
    u = np.where(curved, np.arctan2(y * hx, x * hy) * girth, np.where(on_x, y, x))
    half_u = np.where(curved, np.pi * girth, np.where(on_x, hy, hx))
    tangent = np.stack([np.where(curved, 1e-6 - y, ~on_x), np.where(curved, x, on_x), zero])
    return np.where(curved, bent, flat), tangent, np.stack([u, np.where(on_z, y, -z), half_u, np.where(on_z, hy, hz)])


def _each(values: NDArray, index: NDArray) -> Array:
    """Per-part values [P, ...] for each point, as [..., M]."""
    return np.ascontiguousarray(np.moveaxis(values, 0, -1), np.float32).take(index, -1)


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("im,im->m", a, b)


def _normalized(vectors: Array) -> Array:
    return vectors / np.sqrt(_dot(vectors, vectors) + 1e-20)
