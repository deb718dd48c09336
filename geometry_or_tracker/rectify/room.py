"""Choose the room frame of a rig whose cameras are placed relative to each other."""

import numpy as np
import torch
from torch import Tensor

from ..geometry import Camera, Rig, lens, rigid
from .chart import DEPTH, NORMAL, POINT
from .planes import find_planes, fit_plane, floor_likeness, heights, level_with, spread_pixels, uprightness
from .survey import Survey

_FLOOR_AREA = 1.0  # square metres; anything smaller is furniture
_FLOOR_SHARE = 0.04  # of the measured pixels
_AGREEING = np.radians(10), 0.3  # turn, and shift in metres, within which given poses keep their origin and heading
_UNMOVED = 0.02  # of range: how far two calibrations of a camera that was not moved may differ

GIVEN_FRAME = "z up with the floor at 0; origin and heading are those of the given poses"
RIG_FRAME = "z up with the floor at 0; the origin is under the middle of the rig and x points towards {}"
CAMERA_FRAME = "no floor was found, so this is the optical frame of {}: z is not up"


def find_floor(survey: Survey, rig_from_camera: Tensor) -> Tensor | None:
    """The floor's plane [4] in the rig's frame, if the cameras see one."""
    pixels = [spread_pixels(chart, 12000 // len(survey)) for chart in survey.charts]
    order = torch.randperm(sum(map(len, pixels)), generator=torch.Generator().manual_seed(0)).to(survey.device)
    posed = list(zip(rig_from_camera, pixels, strict=True))
    points = torch.cat([rigid.transform(pose, rows[:, POINT]) for pose, rows in posed])[order]
    normals = torch.cat([rows[:, NORMAL] @ pose[:3, :3].T for pose, rows in posed])[order]
    return floor_among(points, normals, torch.cat(pixels)[order, DEPTH], rig_from_camera[:, :3, :3])


def floor_among(points: Tensor, normals: Tensor, depth: Tensor, rotations: Tensor) -> Tensor | None:
    """The same for shuffled points [N, 3], seen at `depth` [N] by cameras with `rotations` [C, 3, 3]."""
    reach = 0.008 * depth
    planes, members = find_planes(points, normals, reach)
    best = int(floor_likeness(planes, members, points, reach, rotations).argmax())
    plane, member = planes[best], members[best]
    if (
        member.sum() <= _FLOOR_SHARE * len(member) + 3
        or (heights(plane[None], points)[0] < -6 * reach).float().mean() > 0.05
    ):
        return None
    area = 12 * torch.linalg.eigvalsh(points[member].T.cov())[1:].prod().sqrt()
    if area < _FLOOR_AREA or uprightness(plane[None], rotations) < 0.3:
        return None
    for _ in range(4):
        height = heights(plane[None], points)[0] / reach
        plane = fit_plane(points, normals, member / (reach * (1 + (3 * height) ** 2)) ** 2)
    return plane


def choose_room(rig_from_camera: dict[str, Tensor], floor: Tensor | None, given: Rig) -> tuple[Tensor, str]:
    """room_from_rig, and in words what it is."""
    first, poses = next(iter(rig_from_camera)), torch.stack(list(rig_from_camera.values()))
    if floor is None:
        return rigid.invert(poses[0]), CAMERA_FRAME.format(first)
    level_from_rig = level_with(floor[None])[0]
    given_from_level = _given_frame({name: level_from_rig @ pose for name, pose in rig_from_camera.items()}, given)
    if given_from_level is not None:
        return given_from_level @ level_from_rig, GIVEN_FRAME
    level = level_from_rig @ poses
    middle = level[:, :2, 3].mean(0)
    towards = level[0, :2, 3] - middle
    if towards.norm() < 0.05:  # it hangs over the origin: take the direction behind it, or below its image
        towards = level[0, :2, 1] - level[0, :2, 2]
    level_from_room = _on_floor(torch.atan2(towards[1], towards[0]), middle)
    return rigid.invert(level_from_room) @ level_from_rig, RIG_FRAME.format(first)


def keep_room(
    cameras: dict[str, Camera], rig_from_camera: dict[str, Tensor], floor: Tensor | None, previous: Rig, reach: float
) -> Tensor | None:
    """room_from_rig that keeps what the unmoved cameras see, `reach` metres away, where `previous` had it.

    None if none of the cameras was placed before.
    """
    names = [name for name in cameras if name in previous.placed]
    if not names:
        return None
    poses = torch.stack([rig_from_camera[name] for name in names])
    old_poses = poses.new_tensor(np.array([previous.cameras[name].room_from_camera for name in names]))
    new = rigid.transform(poses, torch.stack([_sighted(cameras[name], reach) for name in names]).to(poses))
    old = rigid.transform(old_poses, torch.stack([_sighted(previous.cameras[name], reach) for name in names]).to(poses))
    votes = rigid.fit(new, old)
    agree = (rigid.transform(votes[:, None], new) - old).norm(dim=-1).mean(-1) < _UNMOVED * reach
    agree |= torch.eye(len(names), dtype=torch.bool, device=agree.device)
    backing = agree.sum(1).float()
    if floor is not None:  # between equals, believe the camera that keeps the floor level
        backing -= 0.25 * (votes[:, 2, :3] - floor[:3]).norm(dim=1)
    stayed = agree[backing.argmax()]
    return rigid.fit(new[stayed].flatten(0, 1), old[stayed].flatten(0, 1))


def _sighted(camera: Camera, reach: float) -> Tensor:
    """Points [8, 3] behind fixed pixels, which stay put even if a turn is traded against the principal point."""
    rays = camera.rays((lens.pixel_grid(2, 2) / 2 + 0.25) * torch.tensor([camera.width, camera.height]))
    return torch.cat([rays * (0.6 * reach), rays * (1.4 * reach)])


def _given_frame(level_from_camera: dict[str, Tensor], given: Rig) -> Tensor | None:
    """given_from_level, a turn about z and a shift along the floor, if most given poses then agree with ours."""
    names = [name for name in level_from_camera if name in given.placed]
    if not names:
        return None
    ours = torch.stack([level_from_camera[name] for name in names])
    theirs = ours.new_tensor(np.array([given.cameras[name].room_from_camera for name in names]))
    subsets = torch.cat([torch.ones_like(ours[None, :, 0, 0]), torch.eye(len(names)).to(ours)])
    for slack in (2, 1, 1):
        motions = _fit_on_floor(ours, theirs, subsets)
        subsets = _within(motions[:, None] @ ours, theirs, (slack * _AGREEING[0], slack * _AGREEING[1])).to(ours)
    best = subsets.sum(1).argmax()
    return motions[best] if subsets[best].sum() > len(names) / 2 else None


def _fit_on_floor(ours: Tensor, theirs: Tensor, subsets: Tensor) -> Tensor:
    """[S, 4, 4] level motions that best bring each subset [S, C] of our poses [C, 4, 4] onto theirs."""
    axes = torch.eye(4, 3).to(ours)
    a, b = (torch.view_as_complex(rigid.transform(poses, axes)[..., :2].contiguous()) for poses in (ours, theirs))
    share = (subsets / subsets.sum(1, keepdim=True).clamp_min(1))[..., None] / len(axes)
    middle_a, middle_b = (share * a).sum((1, 2)), (share * b).sum((1, 2))
    angle = (share * (b - middle_b[:, None, None]) * (a - middle_a[:, None, None]).conj()).sum((1, 2)).angle()
    return _on_floor(angle, torch.view_as_real(middle_b - (1j * angle).exp() * middle_a))


def _on_floor(angle: Tensor, shift: Tensor) -> Tensor:
    pad = torch.nn.functional.pad
    return rigid.compose(rigid.rotation_from_vector(pad(angle[..., None], (2, 0))), pad(shift, (0, 1)))


def _within(first: Tensor, second: Tensor, limits: tuple[float, float]) -> Tensor:
    turn = rigid.rotation_angle(first[..., :3, :3] @ second[..., :3, :3].mT)
    return (turn < limits[0]) & ((first - second)[..., :3, 3].norm(dim=-1) < limits[1])
