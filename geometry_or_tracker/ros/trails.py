"""Tracks as RViz markers."""

from colorsys import hsv_to_rgb

import numpy as np
from geometry_msgs.msg import Point, Vector3
from numpy.typing import NDArray
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from ..track import State, Tracks
from .convert import header

MAX_DRAWN = 1000  # a marker costs a Python object a point
HUES = 24
_COLORS = {  # by hue, and by whether the track is visible
    (hue, seen): ColorRGBA(r=r, g=g, b=b, a=1.0 if seen else 0.3)
    for hue in range(HUES)
    for r, g, b in [hsv_to_rgb(hue * 0.618 % 1, 0.8, 1.0)]
    for seen in (False, True)
}


class Trails:
    """Each message holds the heads and only the newest segments, which replace those of `length` frames ago."""

    def __init__(self, length: int) -> None:
        self._length, self._drawn = length, 0
        self._previous: Tracks | None = None

    def skip(self) -> None:
        """A frame goes undrawn, so that the next starts afresh."""
        self._previous = None

    def draw(self, tracks: Tracks) -> MarkerArray:
        """Colours tell bodies apart; hidden tracks are dimmed."""
        shown = np.flatnonzero((tracks.states <= State.OCCLUDED) & np.isfinite(tracks.positions).all(1))
        labelled = np.array([bool(tracks.labels[row]) for row in shown], bool)
        shown = np.concatenate([shown[labelled], shown[~labelled]])[:MAX_DRAWN]
        hues = np.where(tracks.body_ids >= 0, tracks.body_ids, tracks.ids)[shown] % HUES
        colors = [
            _COLORS[key] for key in zip(hues.tolist(), (tracks.states[shown] == State.VISIBLE).tolist(), strict=True)
        ]
        heads = _marker(tracks, "heads", 0, Marker.SPHERE_LIST, Vector3(x=0.03, y=0.03, z=0.03))
        heads.points, heads.colors = _points(tracks.positions[shown]), colors
        segments = _marker(tracks, "trails", self._drawn % self._length, Marker.LINE_LIST, Vector3(x=0.008))
        if (previous := self._previous) and previous.revision == tracks.revision:
            _, now, before = np.intersect1d(tracks.ids[shown], previous.ids, return_indices=True)
            starts = zip(now, _points(previous.positions[before]), strict=True)
            segments.points = [point for row, start in starts for point in (start, heads.points[row])]
            segments.colors = [colors[row] for row in now.repeat(2)]
        for marker in (heads, segments):
            marker.action = Marker.ADD if marker.points else Marker.DELETE
        self._previous, self._drawn = tracks, self._drawn + 1
        return MarkerArray(markers=[heads, segments])


def _marker(tracks: Tracks, namespace: str, number: int, kind: int, scale: Vector3) -> Marker:
    white = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
    return Marker(header=header(tracks.stamp_ns), ns=namespace, id=number, type=kind, scale=scale, color=white)


def _points(positions: NDArray[np.float32]) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in positions.tolist()]
