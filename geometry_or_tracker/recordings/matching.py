"""Group images by their stamps. Cameras drop frames, and even wired ones stamp a little apart."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Stamps = NDArray[np.int64]  # [n] nanoseconds, strictly rising


def match(stamps: Stamps, anchors: Stamps, tolerance_ns: int) -> NDArray[np.int64]:
    """For each anchor, the index of the nearest of the stamps that are nearest to it; -1 if none is within reach."""
    chosen = np.full(len(anchors), -1)
    if len(anchors):
        nearest, gap = _nearest(stamps, anchors)
        order = np.argsort(gap, kind="stable")
        order = order[gap[order] <= tolerance_ns]
        taken, first = np.unique(nearest[order], return_index=True)
        chosen[taken] = order[first]
    return chosen


def synchronize(streams: Sequence[Stamps], tolerance_ns: int) -> NDArray[np.int64]:
    """[instants, streams] of indices, in order of time; -1 where a stream has nothing.

    The longest stream sets the instants, and the others add theirs where it has a gap.
    """
    anchors, *others = sorted(streams, key=len, reverse=True)
    for stamps in others:
        if len(stamps):
            anchors = np.union1d(anchors, stamps[_nearest(stamps, anchors)[1] > tolerance_ns])
    return np.stack([match(stamps, anchors, tolerance_ns) for stamps in streams], 1)


def _nearest(stamps: Stamps, anchors: Stamps) -> tuple[NDArray[np.int64], Stamps]:
    """Each stamp's nearest anchor, and how far away that is."""
    nearest = np.searchsorted(anchors[:-1] + np.diff(anchors) // 2, stamps)
    return nearest, abs(stamps - anchors[nearest])
