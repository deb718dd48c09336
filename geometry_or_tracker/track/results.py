"""What goes into a tracker and what comes out."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

MAX_TRACKS = 20_000  # alive at once


@dataclass(frozen=True)
class Pixel:
    """A place in a camera's original colour image."""

    camera: str
    u: float
    v: float


@dataclass(frozen=True)
class Query:
    """A point to follow."""

    at: tuple[float, float, float] | Pixel  # metres in the room frame, or the surface seen at a pixel
    frame: int | None = None  # the frame in which it is there; None is the latest one tracked
    label: str = ""


class State(IntEnum):
    """How far a track's position can be trusted."""

    VISIBLE = 0  # some camera sees it
    OCCLUDED = 1  # hidden; carried by its neighbours and its own momentum
    LOST = 2  # not recognized for a while: it follows its body if that is, and else keeps its last position
    ENDED = 3  # removed or retired; reported this once


@dataclass(frozen=True, eq=False)
class Tracks:
    """Every track that has started, at one instant, in order of id."""

    stamp_ns: int  # capture time
    revision: int  # of the rig
    ids: NDArray[np.uint32]  # [N], never reused by one tracker
    labels: tuple[str, ...]  # [N]
    positions: NDArray[np.float32]  # [N, 3] metres, room frame
    velocities: NDArray[np.float32]  # [N, 3] metres a second
    visibility: NDArray[np.float32]  # [N] 0 to 1
    states: NDArray[np.uint8]  # [N] of State
    body_ids: NDArray[np.int32]  # [N] shared by tracks that move as one body; -1 for none
