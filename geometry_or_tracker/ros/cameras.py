"""cameras.yaml: which cameras there are, their topics, and how their images are matched in time."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from rclpy.exceptions import InvalidTopicNameException
from rclpy.validate_full_topic_name import validate_full_topic_name

from ..geometry import MAX_CAMERAS, InputError
from ..geometry.errors import located, refuse_unknown
from ..recordings.messages import COLOR_TOPIC, DEPTH_TOPIC, INFO_TOPIC, camera_namespace
from .grouping import SyncSettings

_TOPICS = {"color": COLOR_TOPIC, "depth": DEPTH_TOPIC, "info": INFO_TOPIC}


@dataclass(frozen=True)
class CameraTopics:
    """One camera's full topic names."""

    name: str
    color: str
    depth: str
    info: str


def camera_topics(name: str, namespace: str | None = None, **topics: str) -> CameraTopics:
    """By default the Azure Kinect driver's, under /<name>. A topic that starts with a slash ignores the namespace."""
    prefix = f"/{camera_namespace(name) if namespace is None else namespace.strip('/')}".rstrip("/")
    full = {key: topic if topic.startswith("/") else f"{prefix}/{topic}" for key, topic in (_TOPICS | topics).items()}
    for topic in full.values():
        try:
            validate_full_topic_name(topic)
        except InvalidTopicNameException as error:
            raise InputError(f"{topic!r} is no topic name: {str(error).splitlines()[0].rstrip(':')}") from None
    return CameraTopics(name, **full)


def read_cameras(path: Path | str) -> tuple[list[CameraTopics], SyncSettings]:
    """Load a cameras.yaml. An unknown key is an error."""
    with located(path):
        try:
            entries = yaml.safe_load(Path(path).read_bytes())
        except yaml.YAMLError as error:
            raise InputError(f"not valid YAML: {error}") from None
        if not isinstance(entries, dict):
            raise InputError("expected `cameras:` and a list of cameras below it")
        refuse_unknown(entries, ["cameras", "synchronize"])
        listed, synchronize = entries.get("cameras"), entries.get("synchronize") or {}
        if not isinstance(listed, list) or not 1 <= len(listed) <= MAX_CAMERAS:
            raise InputError(f"cameras must be a list of 1 to {MAX_CAMERAS} cameras")
        if not isinstance(synchronize, dict):
            raise InputError("synchronize must map settings to their values")
        cameras = [_camera(number, entry) for number, entry in enumerate(listed, 1)]
        refuse_clashes(cameras)
        return cameras, SyncSettings.from_mapping(synchronize)


def refuse_clashes(cameras: Iterable[CameraTopics]) -> None:
    """No two cameras may end up with one frame or one image topic."""
    owners: dict[str, str] = {}
    for camera in cameras:
        for used in (f"the name {camera_namespace(camera.name)}", camera.color, camera.depth):
            if used in owners:
                raise InputError(f"cameras {owners[used]!r} and {camera.name!r} both use {used}")
            owners[used] = camera.name


def _camera(number: int, entry: Any) -> CameraTopics:
    with located(f"camera {number}"):
        entry = entry if isinstance(entry, dict) else {"name": entry}
        refuse_unknown(entry, ["name", "namespace", *_TOPICS])
        if entry.get("name") in (None, ""):
            raise InputError("name is missing")
        for key, value in entry.items():
            if not isinstance(value, str):
                raise InputError(f"{key} must be text, not {value!r}; put it in quotes")
        if not (entry["name"].isascii() and entry["name"].replace("_", "").replace("-", "").isalnum()):
            raise InputError(f"the name {entry['name']!r} may hold only letters, digits, '_' and '-'")
        return camera_topics(**entry)
