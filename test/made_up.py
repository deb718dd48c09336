"""Tracks at chosen places."""

import numpy as np

from geometry_or_tracker.recordings import TrackLog
from geometry_or_tracker.track import Tracks


def tracks_at(seconds, positions, revision=1, labels=None, start_ns=10**9, **arrays):
    """Visible, at rest and of body 0, unless `arrays` say otherwise."""
    count = len(positions)
    usual = {
        "ids": np.arange(count, dtype=np.uint32),
        "positions": np.float32(positions),
        "velocities": np.zeros((count, 3), np.float32),
        "visibility": np.ones(count, np.float32),
        "states": np.zeros(count, np.uint8),
        "body_ids": np.zeros(count, np.int32),
    }
    fields = {name: np.asarray(arrays.get(name, values), values.dtype) for name, values in usual.items()}
    return Tracks(start_ns + round(seconds * 1e9), revision, labels=tuple(labels or [""] * count), **fields)


def write_log(path, rigs, instants):
    with TrackLog(path) as log:
        for rig in rigs:
            log.add_rig(rig)
        for frame, tracks in enumerate(instants):
            log.append(tracks, frame)
    return path
