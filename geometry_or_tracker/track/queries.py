"""Check queries against a rig, and find the points that they name."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..geometry import InputError, Rig, rigid
from ..geometry.errors import refuse_unknown
from .results import Pixel, Query
from .surfaces import Surfaces

MAX_RANGE = 30.0  # metres from the nearest camera; no depth camera reaches further
HOLE = 4  # pixels of the cloud that are searched for depth round a pixel that has none


def check_place(at: tuple[float, float, float] | Pixel, rig: Rig) -> None:
    """Refuse a pixel that the rig does not have, or a point that none of its cameras could reach."""
    if isinstance(at, Pixel):
        refuse_unknown([at.camera], rig.cameras, "camera")
        width, height = rig.cameras[at.camera].width, rig.cameras[at.camera].height
        if not (-0.5 <= at.u <= width - 0.5 and -0.5 <= at.v <= height - 0.5):
            raise InputError(f"pixel ({at.u:g}, {at.v:g}) is outside the {width}x{height} image of {at.camera}")
        return
    point = "({:g}, {:g}, {:g})".format(*at)
    if not all(map(math.isfinite, at)):
        raise InputError(f"{point} is not finite")
    origins = (np.asarray(camera.room_from_camera)[:3, 3] for camera in rig.placed.values())
    if (distance := min((math.dist(at, origin) for origin in origins), default=0)) > MAX_RANGE:
        raise InputError(f"{point} is {distance:.0f} m from the nearest camera; x,y,z must be metres, not millimetres")


def locate(queries: Sequence[Query], rig: Rig, surfaces: Surfaces) -> Tensor:
    """Points [N, 3] in the room frame. NaN for a pixel with no depth near it, or of an unplaced camera."""
    points = (
        torch.tensor([(math.nan,) * 3 if isinstance(q.at, Pixel) else q.at for q in queries])
        .float()
        .to(surfaces.device)
    )
    for view, (name, camera) in enumerate(rig.placed.items()):
        asked = {
            row: (q.at.u, q.at.v) for row, q in enumerate(queries) if isinstance(q.at, Pixel) and q.at.camera == name
        }
        if asked:
            rays = camera.rays(points.new_tensor(list(asked.values())))
            room_from_camera = points.new_tensor(camera.room_from_camera)
            depth = _depth_along(surfaces, view, rigid.transform(room_from_camera, rays.nan_to_num()))
            points[list(asked)] = rigid.transform(room_from_camera, rays * depth[:, None])
    return points


def _depth_along(surfaces: Surfaces, view: int, ahead: Tensor) -> Tensor:
    """[N] the depth of the measured pixel nearest to where points [N, 3] project; NaN if there is none."""
    sight = surfaces.sight(ahead)
    depth = surfaces.depths(surfaces.window(sight, HOLE)[:, view])
    steps = torch.arange(-HOLE, HOLE + 1, device=surfaces.device)
    du, dv = (steps + (at[:, view].round() - at[:, view])[:, None] for at in (sight.u, sight.v))
    distance = (du[:, None].square() + dv[..., None].square()).flatten(1)
    best = torch.where(depth > 0, distance, torch.inf).argmin(1, keepdim=True)
    return torch.threshold(depth.gather(1, best)[:, 0], 0, math.nan)
