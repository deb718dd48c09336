"""TrackArray's flat arrays, to and from NumPy."""

from array import array
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ..track import Tracks

_ARRAYS = {  # type code, and the shape of one track's row
    "ids": ("I", ()),
    "positions": ("f", (3,)),
    "velocities": ("f", (3,)),
    "visibility": ("f", ()),
    "states": ("B", ()),
    "body_ids": ("i", ()),
}


def unpack_tracks(message: Any) -> dict[str, Any]:
    """A TrackArray as the fields of `Tracks`. The arrays share the message's memory.

    stamp_ns and revision; positions and velocities [N, 3]; ids, labels, visibility, states and body_ids [N].
    """
    stamp = message.header.stamp
    arrays = {
        name: np.asarray(getattr(message, name), code).reshape(len(message.ids), *row)
        for name, (code, row) in _ARRAYS.items()
    }
    stamp_ns = stamp.sec * 10**9 + stamp.nanosec
    return {"stamp_ns": stamp_ns, "revision": message.calibration_revision, "labels": tuple(message.labels)} | arrays


def track_fields(tracks: "Tracks") -> dict[str, Any]:
    """The fields of a TrackArray, but for its header."""
    arrays = {name: flat(getattr(tracks, name), code) for name, (code, _) in _ARRAYS.items()}
    return {"calibration_revision": tracks.revision, "labels": list(tracks.labels)} | arrays


def flat(values: Any, code: str = "B") -> array:
    """The one form that rclpy takes in bulk; any other it checks element by element."""
    packed = array(code)
    packed.frombytes(np.ascontiguousarray(values, code).ravel().view(np.uint8).data)
    return packed
