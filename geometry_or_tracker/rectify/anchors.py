"""Tie a calibrated rig to the physical world. Each function gives a new revision, which recalibration then keeps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ..geometry import Camera, InputError, Rig, rigid
from ..geometry.errors import refuse_unknown

_MOST_RESCALING = 1.15  # depth sensors err by a few percent; more than this is a wrong point or unit
_LEAST_SPREAD = 0.02  # metres that points must stand off a common line
_MISFIT = 0.03, 0.03  # metres, plus a share of their spread, by which measured and known points may differ


def pin_scale(rig: Rig, first: Sequence[float] | str, second: Sequence[float] | str, metres: float) -> Rig:
    """Rescale the room about its origin, and all depth with it, so that two things are `metres` apart.

    Each is a point (x, y, z) of the rig's present room frame, or the name of a placed camera.
    """
    ends = [_pose(rig, end)[:3, 3] if isinstance(end, str) else _points([end], "a point")[0] for end in (first, second)]
    measured = float(np.linalg.norm(ends[0] - ends[1]))
    if not measured / _MOST_RESCALING < metres < measured * _MOST_RESCALING:
        raise InputError(
            f"the cameras measure {measured:.3f} m between these points, too far from {metres:g} m to be an error "
            "of scale; check the points, and that the distance is in metres"
        )
    cameras = {name: rescaled(camera, metres / measured) for name, camera in rig.cameras.items()}
    return replace(rig, cameras=cameras, revision=rig.revision + 1)


def tie_to_points(rig: Rig, measured: ArrayLike, known: ArrayLike | None = None) -> Rig:
    """Move the room frame so that points `measured` [N, 3] in the present one get the coordinates `known` [N, 3].

    Without `known` there are three: the new origin, a point on its +x axis, and one on its xy plane towards +y.
    """
    points = _points(measured, "the measured points")
    if len(points) < 3 or (known is None and len(points) > 3):
        raise InputError(f"{'' if known is None else 'at least '}three points are needed, not {len(points)}")
    if np.linalg.svd(points - points.mean(0), compute_uv=False)[1] < _LEAST_SPREAD:
        raise InputError("the points lie on one line, which leaves the frame free to turn; choose a wide triangle")
    targets = _along_axes(points) if known is None else _points(known, "the known points")
    if len(targets) != len(points):
        raise InputError(f"there are {len(points)} measured points but {len(targets)} known ones")
    new_from_room = rigid.fit(torch.tensor(points), torch.tensor(targets)).numpy()
    misfit = np.linalg.norm(points @ new_from_room[:3, :3].T + new_from_room[:3, 3] - targets, axis=1).max()
    if misfit > _MISFIT[0] + _MISFIT[1] * np.linalg.norm(points.std(0)):
        raise InputError(
            f"the measured and known points differ in shape, by up to {misfit:.3f} m; "
            "check that they are in the same order, and in metres"
        )
    return _moved(rig, new_from_room, f"tied to {len(points)} measured points")


def tie_to_camera(rig: Rig, name: str, room_from_camera: ArrayLike) -> Rig:
    """Move the room frame so that one camera has the pose `room_from_camera` [4, 4] (metres, optical axes)."""
    present = _pose(rig, name)
    known = replace(rig.cameras[name], room_from_camera=room_from_camera).room_from_camera  # type: ignore[arg-type]
    if known is None:
        raise InputError(f"no pose was given for {name}")
    rotation, _, back = np.linalg.svd(known[:3, :3])  # a pose typed with few digits must not shear the rig
    known[:3, :3] = rotation @ back
    return _moved(rig, known @ np.linalg.inv(present), f"tied to the known pose of {name}")


def rescaled(camera: Camera, factor: float) -> Camera:
    """The camera in a room that is `factor` times as large."""
    depth = replace(camera.depth, scale=camera.depth.scale * factor, offset=camera.depth.offset * factor)
    if camera.room_from_camera is None:
        return replace(camera, depth=depth)
    room_from_camera = camera.room_from_camera.copy()
    room_from_camera[:3, 3] *= factor
    return replace(camera, depth=depth, room_from_camera=room_from_camera)


def _moved(rig: Rig, new_from_room: NDArray[np.float64], words: str) -> Rig:
    if not rig.placed:
        raise InputError("no camera is placed, so there is no room frame to move")
    moved = {name: replace(c, room_from_camera=new_from_room @ _pose(rig, name)) for name, c in rig.placed.items()}
    return replace(rig, cameras=rig.cameras | moved, revision=rig.revision + 1, room_frame=words)


def _along_axes(points: NDArray[np.float64]) -> NDArray[np.float64]:
    along, across = points[1:] - points[0]
    length = np.linalg.norm(along)
    x, y = across @ along / length, np.linalg.norm(np.cross(along, across)) / length
    return np.array([[0, 0, 0], [length, 0, 0], [x, y, 0]])


def _pose(rig: Rig, name: str) -> NDArray[np.float64]:
    refuse_unknown([name], rig.cameras, "camera")
    room_from_camera = rig.cameras[name].room_from_camera
    if room_from_camera is None:
        raise InputError(f"{name} is not placed: {rig.unplaced[name]}")
    return room_from_camera


def _points(values: ArrayLike, what: str) -> NDArray[np.float64]:
    try:
        points = np.array(values, np.float64)
    except (TypeError, ValueError):
        points = np.zeros(0)
    if points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all():
        raise InputError(f"{what} must be given as x, y, z in finite numbers")
    return points
