"""Compile the lifter's and the tracker's kernels before the first real frames, which would otherwise wait for that."""

import numpy as np

from ..geometry import Camera, FrameSet, Rig, View
from ..lift import Lifter
from .results import Query
from .tracker import Tracker

_SIDE = 32  # pixels


def warm_up(device: str = "auto") -> None:
    """Follow one point on a small wall. The compiled code is cached on disk, so only the first call is slow."""
    K = np.array([[_SIDE, 0, _SIDE / 2], [0, _SIDE, _SIDE / 2], [0, 0, 1]])
    rig = Rig({"camera": Camera(_SIDE, _SIDE, K, room_from_camera=np.eye(4))})
    wall = View(np.zeros((_SIDE, _SIDE, 3), np.uint8), np.ones((_SIDE, _SIDE), np.float32))
    lifter, tracker = Lifter(rig, device=device), Tracker(rig, device=device)
    tracker.add([Query((0, 0, 1))])
    for frame in range(2):
        tracker.step(lifter.step(FrameSet(frame * 10**8, {"camera": wall})))
