"""The cameras of a cloud, as the tracker needs them."""

import numpy as np
import torch
from torch import Tensor

from ..geometry import Rig, rigid
from ..lift.grid import grid_intrinsics, placed_cameras

LATTICE = 3  # pixels between those that are searched for motion


class Views:
    """Where the cameras stand, and how they project onto the cloud's images."""

    def __init__(self, rig: Rig, height: int, width: int, device: torch.device) -> None:
        cameras = placed_cameras(rig)
        K = torch.tensor(np.stack([grid_intrinsics(camera, height, width) for camera in cameras.values()]))
        room_from_camera = torch.tensor(np.stack([np.asarray(camera.room_from_camera) for camera in cameras.values()]))
        self.rig, self.names, self.count, self.height, self.width = rig, list(cameras), len(K), height, width
        self.image_from_room = (K @ rigid.invert(room_from_camera)[:, :3]).float().contiguous().to(device)  # [V, 3, 4]
        self.origin = room_from_camera[:, :3, 3].float().contiguous().to(device)  # [V, 3]
        self.focal = K[:, 0, 0].float().to(device)  # [V] pixels
        self.up = _vertical(room_from_camera[:, :3, :3]).float().to(device)  # [3]
        self.floor = torch.cat([self.up, self.up.new_full((1,), -torch.inf)])  # as in `Cloud`; the model finds it
        index = torch.arange(self.count * height * width, device=device)
        cells = index.view(-1, height, width).unfold(1, LATTICE, LATTICE).unfold(2, LATTICE, LATTICE)
        self.cells = cells.shape[:3]
        self.lattice = cells[..., LATTICE // 2, LATTICE // 2].flatten()  # the middle pixel of each cell

    def on_floor(self, points: Tensor) -> Tensor:
        """[N] for points [N, 3]."""
        return points @ self.up <= self.floor[3]

    def places_in(self, other: "Views") -> Tensor:
        """[V] each view's index among the other's, or -1."""
        places = [other.names.index(name) if name in other.names else -1 for name in self.names]
        return torch.tensor(places, device=self.origin.device)


def frame_change(old: Rig, new: Rig) -> tuple[Tensor, float] | None:
    """How the room frame moved between two calibrations: a scale, then new_from_old [4, 4].

    None if it did not, which one camera that kept its pose is enough to show.
    """
    names = [name for name in old.placed if name in new.placed]
    if not names:
        return None
    before, after = (torch.stack([_tripod(rig, name) for name in names]) for rig in (old, new))
    if (after - before).norm(dim=-1).amax(1).min() < 0.05:
        return None
    # The camera whose own change explains most of the others': a mean would follow one that was moved.
    scale = (after[:, 1] - after[:, 0]).norm(dim=-1).div((before[:, 1] - before[:, 0]).norm(dim=-1)).median()
    options = rigid.fit(scale * before, after)
    misses = (rigid.transform(options[:, None], scale * before) - after).norm(dim=-1).amax(-1)
    return options[misses.clamp_max(0.2).sum(1).argmin()].float(), float(scale)


def _tripod(rig: Rig, name: str) -> Tensor:
    """[4, 3] a camera's centre, and the points that its sensor puts 2 m along each of its axes."""
    camera = rig.cameras[name]
    points = torch.eye(4, dtype=torch.float64)[:, 1:] * 2 * camera.depth.scale
    return rigid.transform(torch.tensor(camera.room_from_camera), points)


def _vertical(room_from_camera: Tensor) -> Tensor:
    """The axis that bodies turn about. A given rig need not be z up, but its cameras look somewhat down."""
    guess = torch.nn.functional.normalize((room_from_camera[..., 1] + 0.7 * room_from_camera[..., 2]).mean(0), dim=0)
    axis = torch.eye(3, dtype=guess.dtype)[guess.abs().argmax()]
    return axis if abs(axis @ guess) > 0.7 or not guess.any() else guess
