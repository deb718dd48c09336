"""The kinds of RViz marker that we draw."""

import unicodedata
from collections.abc import Sequence

from geometry_msgs.msg import Point, Pose, Vector3
from numpy.typing import NDArray
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker

_TEXT_HEIGHT = 0.1  # metres
_WHITE = (255, 255, 255)


def color(rgb: Sequence[int]) -> ColorRGBA:
    """Always opaque: RViz blends a whole line list, or not, by the alpha of its last point."""
    return ColorRGBA(r=rgb[0] / 255, g=rgb[1] / 255, b=rgb[2] / 255, a=1.0)


def points(positions: NDArray) -> list[Point]:
    """From [N, 3]."""
    return [Point(x=x, y=y, z=z) for x, y, z in positions.tolist()]


def marker(
    header: Header, namespace: str, number: int, kind: int, scale: Vector3, rgb: Sequence[int] = _WHITE
) -> Marker:
    """Without points."""
    return Marker(header=header, ns=namespace, id=number, type=kind, scale=scale, color=color(rgb))


def caption(header: Header, namespace: str, number: int, text: str, at: NDArray, rgb: Sequence[int]) -> Marker:
    """Text just above a point [3]. RViz draws it byte by byte, so it is made ASCII; scale.x is a space's width."""
    scale = Vector3(x=_TEXT_HEIGHT / 2, z=_TEXT_HEIGHT)
    result = marker(header, namespace, number, Marker.TEXT_VIEW_FACING, scale, rgb)
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    result.text = "".join(letter if " " <= letter <= "~" else "?" for letter in letters)
    x, y, z = at.tolist()
    result.pose = Pose(position=Point(x=x, y=y, z=z + _TEXT_HEIGHT))
    return result
