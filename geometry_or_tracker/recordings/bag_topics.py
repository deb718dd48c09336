"""Find the cameras in a bag. They go by topic namespace, because stock Kinect drivers all share one frame id."""

import logging
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from ..geometry import InputError
from .messages import COLOR_TOPIC, DEPTH_TOPIC, INFO_TOPIC, MASK_TOPIC

RIG_TOPIC = "/recorded_rig"  # std_msgs/String holding a rig.json: what CameraInfo has no room for
LABELS_TOPIC = "/recorded_labels"  # likewise: the names of the masks' classes
_TRANSPORTS = ("", "/compressed", "/compressedDepth")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CameraTopics:
    """Where one camera publishes."""

    color: str
    depth: str  # in the colour image's view
    info: str
    maybe_unregistered: bool = False  # the depth topic keeps its name with registration off
    mask: str = ""
    rectified: bool = False  # the colour image is undistorted, so P describes it instead of K and d


_LAYOUTS = (
    CameraTopics(COLOR_TOPIC, DEPTH_TOPIC, INFO_TOPIC),  # Azure Kinect
    CameraTopics("rgb_to_depth/image_raw", "depth/image_raw", "depth/camera_info"),  # the same, in the depth view
    CameraTopics("color/image_raw", "aligned_depth_to_color/image_raw", "color/camera_info"),  # RealSense
    CameraTopics("color/image_raw", "depth/image_raw", "color/camera_info", maybe_unregistered=True),  # Femto
)
_ADVICE = (
    "each camera needs colour, its camera_info, and depth registered to it: depth_to_rgb/image_raw from a Kinect, "
    "depth_registration:=true on a Femto, align_depth.enable:=true on a RealSense"
)


def check_sqlite_path(path: Path) -> None:
    """rosbags hands a sqlite3 bag's path to SQLite as a URI, unescaped, which would then open another file."""
    if special := re.search(r"[#?]|%[0-9A-Fa-f]{2}", str(path)):
        raise InputError(f"the path of a sqlite3 bag cannot hold {special[0]!r}; use another name or folder")


def find_cameras(
    topics: Collection[str], guess: Callable[[Collection[str]], dict[str, CameraTopics]]
) -> dict[str, CameraTopics]:
    """Cameras by name: the last part of the namespace, or all of it where that is not enough.

    `guess` finds those of other drivers, given the namespaces that are taken.
    """
    found: dict[str, CameraTopics] = {}
    incomplete: dict[str, str] = {}
    for layout in _LAYOUTS:
        for namespace in _namespaces(topics, layout.color) - found.keys():
            color, depth = (_recorded(topics, f"{namespace}/{topic}") for topic in (layout.color, layout.depth))
            info = _recorded(topics, f"{namespace}/{layout.info}", depth.partition("/image_raw")[0] + "/camera_info")
            if depth and info:
                found[namespace] = CameraTopics(color, depth, info, layout.maybe_unregistered)
            else:
                incomplete.setdefault(namespace, f"{color} has no {'camera_info' if depth else 'registered depth'}")
    found |= guess(found)
    found = {space: replace(own, mask=_recorded(topics, f"{space}/{MASK_TOPIC}")) for space, own in found.items()}
    faults = [fault for namespace, fault in sorted(incomplete.items()) if namespace not in found]
    if not found:
        fault = faults[0] if faults else f"no camera is among its topics ({', '.join(sorted(topics)[:8]) or 'none'})"
        raise InputError(f"{fault}; {_ADVICE}")
    for fault in faults:
        _log.warning(f"{fault}, so that camera is left out; {_ADVICE}")
    return dict(sorted(zip(_names(list(found)), found.values(), strict=True)))


def _namespaces(topics: Collection[str], relative: str) -> set[str]:
    endings = [f"/{relative}{transport}" for transport in _TRANSPORTS]
    return {topic.removesuffix(ending) for topic in topics for ending in endings if topic.endswith(ending)}


def _recorded(topics: Collection[str], *wanted: str) -> str:
    """The first that is there, raw rather than compressed; empty if none is."""
    return next((topic + way for topic in wanted for way in _TRANSPORTS if topic + way in topics), "")


def _names(namespaces: list[str]) -> list[str]:
    parts = [namespace.strip("/").split("/") for namespace in namespaces]
    for names in ([part[-1] or "camera" for part in parts], ["_".join(part) or "camera" for part in parts]):
        if len(set(names)) == len(names):
            return names
    raise InputError(f"the namespaces {', '.join(namespaces)} do not give each camera a name of its own")
