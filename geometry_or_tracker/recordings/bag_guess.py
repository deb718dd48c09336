"""Find cameras whose topics follow no known driver's names, by what their messages say."""

import logging
from collections.abc import Collection
from itertools import takewhile
from typing import Any

from rosbags.rosbag2 import Reader

from .bag_access import first_message
from .bag_topics import CameraTopics

_IMAGES, _INFO = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"), "sensor_msgs/msg/CameraInfo"
_NOT_COLOR = ("mono", "UC1", "FC1", "SC1", "bayer", "compressedDepth")  # in an encoding or a format
_log = logging.getLogger(__name__)


def guess_cameras(reader: Reader, known: Collection[str]) -> dict[str, CameraTopics]:
    """By namespace, outside those that are `known`.

    Depth is taken as registered to colour only if both are in one TF frame. Of several topics in that frame,
    the one whose name is nearest belongs to it.
    """
    kinds = {
        connection.topic: connection.msgtype
        for connection in reader.connections
        if connection.msgtype in (*_IMAGES, _INFO) and not any(connection.topic.startswith(f"{n}/") for n in known)
    }
    first = {topic: message for topic in sorted(kinds) if (message := first_message(reader, topic))}
    images = {topic: getattr(m, "encoding", "") or m.format for topic, m in first.items() if kinds[topic] != _INFO}
    colors = [topic for topic, kind in images.items() if not any(word in kind for word in _NOT_COLOR)]
    infos = [topic for topic in first if kinds[topic] == _INFO]
    pairs = [(_nearest(topic, colors, first), topic) for topic, kind in images.items() if _is_depth(topic, kind)]
    found: dict[str, CameraTopics] = {}
    for color, depth in sorted(pairs, key=lambda pair: -len(_shared(*pair))):
        namespace = "/".join(_shared(color, depth))
        info = color and _nearest(color, [topic for topic in infos if topic.startswith(f"{namespace}/")], first)
        if info and namespace not in found and all(color != other.color for other in found.values()):
            found[namespace] = CameraTopics(color, depth, info, rectified="rect" in color.removeprefix(namespace))
            _log.warning(f"taking {color}, {depth} and {info} for one camera, as they share a TF frame")
    return found


def _is_depth(topic: str, kind: str) -> bool:
    """Infrared has 16 bits too."""
    return kind.startswith("32FC1") or ("depth" in topic.lower() and kind.startswith(("16UC1", "mono16")))


def _nearest(topic: str, others: list[str], first: dict[str, Any]) -> str:
    """Empty if none of `others` is in its frame, or if the nearest are different cameras'."""
    frame = first[topic].header.frame_id
    alike = [other for other in others if frame and first[other].header.frame_id == frame]
    most = max((len(_shared(topic, other)) for other in alike), default=0)
    best = [other for other in alike if len(_shared(topic, other)) == most]
    if len(best) > 1 and most <= 1:
        return ""
    return min(best, key=lambda other: (("rect" in other) != ("rect" in topic), len(other)), default="")


def _shared(a: str, b: str) -> list[str]:
    """The parts of the namespace that two topics have in common; the root is one part."""
    pairs = zip(a.split("/")[:-1], b.split("/")[:-1], strict=False)
    return [part for part, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
