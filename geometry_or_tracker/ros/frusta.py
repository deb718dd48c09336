"""A rig as RViz markers."""

import numpy as np
from geometry_msgs.msg import Vector3
from visualization_msgs.msg import Marker, MarkerArray

from ..geometry import Camera, Rig
from ..track.views import frame_change
from ..view.palette import Health
from ..view.shapes import frustum, frustum_length
from . import markers
from .convert import header


class Frusta:
    """Each message is the whole picture. A camera that has lost its pose stays where it last was, in red."""

    def __init__(self) -> None:
        self._last_placed: dict[str, Camera] = {}

    def draw(self, rig: Rig) -> MarkerArray:
        """A pyramid and a caption for each camera, coloured by its health. One never placed is named at the origin."""
        if self._last_placed and frame_change(Rig(self._last_placed), rig):
            self._last_placed = {}
        self._last_placed |= rig.placed
        timeless, length = header(0), frustum_length(self._last_placed.values())
        drawn = [Marker(header=timeless, action=Marker.DELETEALL)]
        for number, (name, camera) in enumerate(rig.cameras.items()):
            health, at = Health.of(camera), np.array([0, 0, 0.15 * number])
            if name in self._last_placed:
                lines = frustum(self._last_placed[name], length)
                pyramid = markers.marker(timeless, "frusta", number, Marker.LINE_LIST, Vector3(x=0.012), health.value)
                pyramid.points, at = markers.points(lines.reshape(-1, 3)), lines[0, 0]
                drawn.append(pyramid)
            drawn.append(markers.caption(timeless, "names", number, f"{name}: {health.words}", at, health.value))
        return MarkerArray(markers=drawn)
