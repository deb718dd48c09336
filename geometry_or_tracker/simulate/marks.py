"""Points fixed to moving parts: choosing them, and saying where they are and whether they are seen."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from ..geometry import Camera, InputError, Rig
from ..track.results import Pixel
from .patterns import Array
from .raycast import unblocked
from .render import Renderer
from .shapes import Parts

# How the tracks are shared between the kinds of part, as far as enough of each is in view.
SHARES = {
    "trunk": 26,
    "arm": 16,
    "head": 11,
    "leg": 11,
    "hand": 11,
    "trolley": 9,
    "instrument": 5,
    "instrument_tip": 4,
    "lamp": 4,
    "foot": 3,
}
_MEASURED = 0.03  # metres within which the sensor must have measured a point for it to be a query


@dataclass(frozen=True, eq=False)
class Mark:
    """A point on a part, and where it was first seen."""

    frame: int
    pixel: Pixel
    part: int
    offset: Array  # [3] metres in the part's frame


def candidates(camera: Camera, renderer: Renderer, moving: Parts, sensor: Array) -> tuple[NDArray, NDArray, Array]:
    """Pixels [M, 2] that show a labelled part and have a fair depth reading, their parts [M] and room points [M, 3]."""
    depth, seen = renderer.geometry(moving)
    flat = np.flatnonzero((seen >= 0) & (moving.label != "")[seen])
    pixels = np.stack([flat % camera.width, flat // camera.width], 1)
    measured = camera.depth_at(torch.from_numpy(pixels).float(), torch.from_numpy(sensor)).numpy()
    inner = ((pixels > 0) & (pixels < np.array([camera.width, camera.height]) - 1)).all(1)
    fair = inner & (np.abs(measured - depth.take(flat)) < _MEASURED)
    flat, pixels, part = flat[fair], pixels[fair], seen.take(flat[fair])
    return pixels, part, renderer.rays.points(depth, flat).T.astype(np.float64)


def choose_marks(
    rng: Generator, frame: int, count: int, rig: Rig, parts: tuple[Parts, Parts], found: dict
) -> list[Mark]:
    """`count` marks from each camera's `candidates`. `parts` are the fixed and the moving ones at that frame."""
    fixed, moving = parts
    names = np.repeat(list(found), [len(entry[0]) for entry in found.values()])
    pixels, part, points = (np.concatenate(column) for column in zip(*found.values(), strict=True))
    labels, turn = moving.label[part], np.empty(len(part))
    for label, share in SHARES.items():  # the kinds take turns, each as often as its share says
        mine = labels == label
        turn[mine] = (rng.permutation(np.count_nonzero(mine)) + rng.random()) / share
    drawn = np.argsort(turn)[: 2 * count + 16]
    drawn = drawn[visible(rig, fixed + moving, points[drawn]).any(1)][:count]  # a ray may graze an edge
    if len(drawn) < count:
        raise InputError(
            f"frame {frame} shows only {len(drawn)} points on moving things, and {count} tracks should start there; "
            "ask for fewer tracks, or more cameras, staff or width"
        )
    offsets = np.einsum("nij,ni->nj", moving.rotation[part[drawn]], points[drawn] - moving.centre[part[drawn]])
    return [
        Mark(frame, Pixel(str(names[i]), float(pixels[i, 0]), float(pixels[i, 1])), int(part[i]), offset)
        for i, offset in zip(drawn, offsets, strict=True)
    ]


def positions(moving: Parts, part: NDArray, offsets: Array) -> Array:
    """Room points [N, 3] at offsets [N, 3] in the frames of parts [N]."""
    return moving.centre[part] + np.einsum("nij,nj->ni", moving.rotation[part], offsets)


def visible(rig: Rig, parts: Parts, points: Array) -> NDArray[np.bool_]:
    """[N, V] whether each camera has each of the points [N, 3] in its colour image, with nothing in front."""
    seen = np.zeros((len(points), len(rig.cameras)), bool)
    for view, camera in enumerate(rig.cameras.values()):
        assert camera.room_from_camera is not None
        rotation, origin = camera.room_from_camera[:3, :3], camera.room_from_camera[:3, 3]
        pixels = camera.project(torch.from_numpy((points - origin) @ rotation)).numpy() + 0.5
        inside = ((pixels >= 0) & (pixels < [camera.width, camera.height])).all(1)
        seen[inside, view] = unblocked(parts, origin, points[inside])
    return seen
