"""Compile the lifter's and the tracker's kernels before the first real frames, which would otherwise wait for that."""

import numpy as np

from ..geometry import Camera, FrameSet, Rig, View
from ..lift import Lifter
from .results import Query
from .tracker import Tracker

_SIDE = 32  # pixels


def warm_up(device: str = "auto") -> None:
    """Follow a small wall. The compiled code is cached on disk, so only the first call is slow."""
    K = np.array([[_SIDE, 0, _SIDE / 2], [0, _SIDE, _SIDE / 2], [0, 0, 1]])
    rig = Rig({"camera": Camera(_SIDE, _SIDE, K, room_from_camera=np.eye(4))})
    wall = View(np.zeros((_SIDE, _SIDE, 3), np.uint8), np.ones((_SIDE, _SIDE), np.float32))
    lifter, tracker = Lifter(rig, device=device), Tracker(rig, device=device)
    tracker.add([Query((x / 20, y / 20, 1)) for x in range(3) for y in range(3)])
    for tenths in (0, 1, 5):  # the gap needs the search for whole bodies
        tracker.step(lifter.step(FrameSet(tenths * 10**8, {"camera": wall})))
