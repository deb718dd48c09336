"""Put a new calibration back into a recording's own frame, where that recording's x,y,z queries are."""

from dataclasses import replace

import torch
from torch import Tensor

from ..geometry import InputError, Rig, rigid

ADVICE = "give the queries as frame,camera,u,v, or run `rectify` and give x,y,z in its frame, with --rig"
_AGREEMENT = 0.6  # metres that two poses of one camera may move its view: about 10 degrees and 30 cm
_VIEW = ((0, 0, 0), (-1, -1, 3), (1, -1, 3), (-1, 1, 3), (1, 1, 3))  # a camera, and the middle of what it sees


def in_own_frame(estimated: Rig, given: Rig) -> Rig:
    """`estimated`, moved as a whole onto the given poses. Most of those must agree on how."""
    names = [name for name in estimated.placed if name in given.placed]
    if not names:
        raise InputError(f"no camera with a given pose could be placed, so x,y,z cannot be located; {ADVICE}")
    given_from_estimated, agreeing = fit_frames(estimated, given)
    if 2 * len(agreeing) <= len(names):
        raise InputError(f"the recording's poses contradict each other, so x,y,z cannot be located; {ADVICE}")
    points_estimated, points_given = (_views(rig, agreeing).flatten(0, 1) for rig in (estimated, given))
    moved = rigid.transform(given_from_estimated, points_estimated)
    if _distance(moved, points_estimated) <= _distance(moved, points_given):
        return estimated  # the rectifier kept the frame, as nearly as the given poses define it
    cameras = {
        name: replace(camera, room_from_camera=given_from_estimated.numpy() @ camera.room_from_camera)
        for name, camera in estimated.placed.items()
    }
    words = f"the recording's own, fitted to the given poses of {len(agreeing)} cameras"
    return replace(estimated, cameras=estimated.cameras | cameras, room_frame=words)


def fit_frames(estimated: Rig, given: Rig) -> tuple[Tensor, list[str]]:
    """given_from_estimated [4, 4], fitted to the largest group of cameras that agree on it, and their names.

    The rigs must share a placed camera.
    """
    names = [name for name in estimated.placed if name in given.placed]
    points_estimated, points_given = _views(estimated, names), _views(given, names)
    proposals = rigid.fit(points_estimated, points_given)  # by each camera
    agree = _distance(rigid.transform(proposals[:, None], points_estimated), points_given) < _AGREEMENT
    agreeing = agree[agree.sum(1).argmax()]
    given_from_estimated = rigid.fit(points_estimated[agreeing].flatten(0, 1), points_given[agreeing].flatten(0, 1))
    return given_from_estimated, [name for name, agrees in zip(names, agreeing.tolist(), strict=True) if agrees]


def _views(rig: Rig, names: list[str]) -> Tensor:
    """[C, 5, 3] in the room frame."""
    poses = torch.stack([torch.tensor(rig.cameras[name].room_from_camera) for name in names])
    return rigid.transform(poses, torch.tensor(_VIEW).double())


def _distance(a: Tensor, b: Tensor) -> Tensor:
    """Root mean square [...] between points [..., N, 3]."""
    return (a - b).square().sum(-1).mean(-1).sqrt()
