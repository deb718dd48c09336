"""Put a new calibration back into a recording's own frame, where that recording's x,y,z queries are."""

from dataclasses import replace

import torch
from torch import Tensor

from ..geometry import Camera, InputError, Rig, rigid

ADVICE = "give the queries as frame,camera,u,v, or run `rectify` and give x,y,z in its frame, with --rig"
_AGREEMENT = 0.6  # metres that two poses of one camera may move its view: about 10 degrees and 30 cm
_VIEW = ((0, 0, 0), (-1, -1, 3), (1, -1, 3), (-1, 1, 3), (1, 1, 3))  # a camera, and the middle of what it sees


def in_own_frame(estimated: Rig, given: Rig) -> Rig:
    """`estimated`, moved as a whole onto the given poses. Most of those must agree on how."""
    names = [name for name in estimated.placed if name in given.placed]
    if not names:
        raise InputError(f"no camera with a given pose could be placed, so x,y,z cannot be located; {ADVICE}")
    points_estimated, points_given = (torch.stack([_view(r.cameras[n]) for n in names]) for r in (estimated, given))
    proposals = rigid.fit(points_estimated, points_given)  # given_from_estimated, by each camera
    agree = _distance(rigid.transform(proposals[:, None], points_estimated), points_given) < _AGREEMENT
    agreeing = agree[agree.sum(1).argmax()]
    if 2 * agreeing.sum() <= len(names):
        raise InputError(f"the recording's poses contradict each other, so x,y,z cannot be located; {ADVICE}")
    points_estimated, points_given = points_estimated[agreeing].flatten(0, 1), points_given[agreeing].flatten(0, 1)
    given_from_estimated = rigid.fit(points_estimated, points_given)
    moved = rigid.transform(given_from_estimated, points_estimated)
    if _distance(moved, points_estimated) <= _distance(moved, points_given):
        return estimated  # the rectifier kept the frame, as nearly as the given poses define it
    cameras = {
        name: replace(camera, room_from_camera=given_from_estimated.numpy() @ camera.room_from_camera)
        for name, camera in estimated.placed.items()
    }
    words = f"the recording's own, fitted to the given poses of {int(agreeing.sum())} cameras"
    return replace(estimated, cameras=estimated.cameras | cameras, room_frame=words)


def _view(camera: Camera) -> Tensor:
    return rigid.transform(torch.tensor(camera.room_from_camera), torch.tensor(_VIEW).double())


def _distance(a: Tensor, b: Tensor) -> Tensor:
    """Root mean square [...] between points [..., N, 3]."""
    return (a - b).square().sum(-1).mean(-1).sqrt()
