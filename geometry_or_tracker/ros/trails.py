"""Tracks as RViz markers."""

from functools import cache

import numpy as np
from geometry_msgs.msg import Vector3
from numpy.typing import NDArray
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from ..track import State, Tracks
from ..view.palette import captioned_rows, shown_rows, track_colors
from . import markers
from .convert import header

MAX_DRAWN = 1000  # a marker costs a Python object a point
_color = cache(markers.color)


class Trails:
    """Each message holds the heads, the labels, and only the newest segments, which replace those `length` ago."""

    def __init__(self, length: int) -> None:
        self._length, self._drawn, self._captions = length, 0, 0
        self._previous: Tracks | None = None

    def skip(self) -> None:
        """A frame goes undrawn, so that the next starts afresh."""
        self._previous = None

    def draw(self, tracks: Tracks) -> MarkerArray:
        """Colours tell bodies apart; hidden tracks are dimmed, and lost ones left out."""
        stamped, shown = header(tracks.stamp_ns), shown_rows(tracks, MAX_DRAWN)
        rgb = track_colors(tracks.body_ids, tracks.states == State.VISIBLE)
        heads = markers.marker(stamped, "heads", 0, Marker.SPHERE_LIST, Vector3(x=0.03, y=0.03, z=0.03))
        heads.points = markers.points(tracks.positions[shown])
        heads.colors = [_color(tuple(color)) for color in rgb[shown].tolist()]
        segments = markers.marker(stamped, "trails", self._drawn % self._length, Marker.LINE_LIST, Vector3(x=0.008))
        before, wipe = self._previous, []
        if before and before.revision == tracks.revision and before.stamp_ns < tracks.stamp_ns:
            earlier = shown_rows(before, MAX_DRAWN)
            _, now, then = np.intersect1d(tracks.ids[shown], before.ids[earlier], return_indices=True)
            starts = zip(now, markers.points(before.positions[earlier[then]]), strict=True)
            segments.points = [point for row, start in starts for point in (start, heads.points[row])]
            segments.colors = [heads.colors[row] for row in now.repeat(2)]
        else:
            wipe = [Marker(header=stamped, action=Marker.DELETEALL)]
        for marker in (heads, segments):
            marker.action = Marker.ADD if marker.points else Marker.DELETE
        self._previous, self._drawn = tracks, self._drawn + 1
        return MarkerArray(markers=[*wipe, heads, segments, *self._labels(stamped, tracks, shown, rgb)])

    def _labels(self, stamped: Header, tracks: Tracks, shown: NDArray[np.intp], rgb: NDArray) -> list[Marker]:
        captions = [
            markers.caption(stamped, "labels", number, tracks.labels[row], tracks.positions[row], rgb[row].tolist())
            for number, row in enumerate(captioned_rows(tracks, shown))
        ]
        stale, self._captions = range(len(captions), self._captions), len(captions)
        return captions + [Marker(header=stamped, ns="labels", id=number, action=Marker.DELETE) for number in stale]
