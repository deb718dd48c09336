"""cameras.yaml: which cameras there are, their topics and drivers, and how their images are matched in time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path

import yaml
from rclpy.exceptions import InvalidTopicNameException
from rclpy.validate_full_topic_name import validate_full_topic_name

from ..geometry import MAX_CAMERAS, InputError
from ..geometry.errors import located, refuse_unknown
from ..recordings.messages import camera_namespace
from .drivers import AZURE_KINECT, DRIVERS, MAX_SUBORDINATES, Parameters, Preset
from .entries import at, keyword, mapping, read_entries, text, typed
from .grouping import SyncSettings

_FILE_KEYS = ("cameras", "driver", "master", "parameters", "synchronize")
_CAMERA_KEYS = ("name", "driver", "serial", "parameters", "namespace", "color", "depth", "info", "registered")


@dataclass(frozen=True)
class CameraTopics:
    """One camera's full topic names."""

    name: str
    color: str
    depth: str  # empty for a camera that has none
    info: str
    namespace: str = "/"
    driver: Preset = AZURE_KINECT
    registered: bool = False  # the user's word that depth is in the colour view, whatever its frame_id


@dataclass(frozen=True)
class Device:
    """A camera whose driver we can start."""

    topics: CameraTopics
    serial: str
    parameters: Parameters = field(default_factory=dict)  # the user's own


@dataclass(frozen=True)
class CameraList:
    """A cameras.yaml."""

    cameras: list[CameraTopics]
    devices: list[Device]
    master: str  # the camera that triggers the others by cable; empty if they run free
    synchronize: SyncSettings


def camera_topics(
    name: str, namespace: str | None = None, driver: Preset = AZURE_KINECT, registered: bool = False, **topics: str
) -> CameraTopics:
    """By default the driver's, under /<name>. A topic that starts with a slash ignores the namespace."""
    namespace = f"{driver.parent}/{camera_namespace(name)}" if namespace is None else namespace
    prefix = f"/{namespace.strip('/')}".rstrip("/")
    full = {key: topic if topic[:1] in "/" else f"{prefix}/{topic}" for key, topic in (driver.topics | topics).items()}
    for topic in (full["color"], full["info"], *filter(None, [full["depth"]])):
        try:
            validate_full_topic_name(topic)
        except InvalidTopicNameException as error:
            raise InputError(f"{topic!r} is no topic name: {str(error).splitlines()[0].rstrip(':')}") from None
    return CameraTopics(name, full["color"], full["depth"], full["info"], prefix or "/", driver, registered)


def read_cameras(path: Path | str) -> CameraList:
    """Load a cameras.yaml. An unknown key is an error."""
    with located(path):
        document = read_entries(Path(path))
        entries = mapping(document, _FILE_KEYS) if isinstance(document, yaml.MappingNode) else {}
        listed = entries.get("cameras")
        if not isinstance(listed, yaml.SequenceNode):
            raise InputError("expected `cameras:` and a list of cameras below it")
        items = [item for item in listed.value if not item.tag.endswith(":null")]
        if not 1 <= len(items) <= MAX_CAMERAS:
            raise InputError(f"there are {len(items)} cameras; there must be 1 to {MAX_CAMERAS}")
        found = [_camera(item, entries) for item in items]
        cameras, devices = [device.topics for device in found], [device for device in found if device.serial]
        refuse_clashes(cameras)
        _refuse_shared((device.topics.name, f"the serial number {device.serial}") for device in devices)
        master = _master(entries["master"], devices) if "master" in entries else ""
        return CameraList(cameras, devices, master, _synchronize(entries.get("synchronize")))


def refuse_clashes(cameras: Iterable[CameraTopics]) -> None:
    """No two cameras may end up with one frame or one image topic."""
    _refuse_shared(
        (camera.name, used)
        for camera in cameras
        for used in filter(None, [f"the name {camera_namespace(camera.name)}", camera.color, camera.depth])
    )


def _refuse_shared(uses: Iterable[tuple[str, str]]) -> None:
    owners: dict[str, str] = {}
    for camera, used in uses:
        if used in owners:
            raise InputError(f"cameras {owners[used]!r} and {camera!r} both use {used}")
        owners[used] = camera


def _camera(node: yaml.Node, shared: dict[str, yaml.Node]) -> Device:
    """The file's own `parameters` are for the cameras that have the file's driver."""
    entries = {"name": node} if isinstance(node, yaml.ScalarNode) else mapping(node, _CAMERA_KEYS)
    usual = _driver(shared.get("driver"), AZURE_KINECT)
    driver = _driver(entries.pop("driver", None), usual)
    given = mapping(shared.get("parameters") if driver is usual else None) | mapping(entries.pop("parameters", None))
    registered = typed(entries.pop("registered")) if "registered" in entries else False
    words = {key: text(value) for key, value in entries.items()}
    name, serial = words.pop("name", ""), words.pop("serial", "")
    if words.get("depth", "").lower() == "none":
        words["depth"] = ""
    parameters = {key: typed(value, isinstance(driver.parameters.get(key, ""), str)) for key, value in given.items()}
    with at(node):
        _check_words(name, serial, registered)
        return Device(
            camera_topics(name, words.pop("namespace", None), driver, registered, **words), serial, parameters
        )


def _check_words(name: str, serial: str, registered: object) -> None:
    if not name:
        raise InputError("name is missing")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_ -]*", name):
        raise InputError(f"the name {name!r} may hold only letters, digits, spaces, '_' and '-'")
    if not re.fullmatch(r"[A-Za-z0-9]*", serial):
        raise InputError(f"the serial number {serial!r} may hold only letters and digits")
    if not isinstance(registered, bool):
        raise InputError(f"registered must be true or false, not {registered!r}")


def _driver(node: yaml.Node | None, default: Preset) -> Preset:
    if node is None:
        return default
    name = keyword(text(node))
    with at(node):
        refuse_unknown([name], DRIVERS, "driver")
    return DRIVERS[name]


def _master(node: yaml.Node, devices: list[Device]) -> str:
    name, wired = text(node), [device.topics.name for device in devices if device.topics.driver.wiring]
    name = next((known for known in wired if name not in wired and known.lower() == name.lower()), name)
    with at(node):
        if name not in wired:
            raise InputError(f"the master {name!r} must be one of the Kinects or Femtos that have a serial number")
        if not 1 <= len(wired) - 1 <= MAX_SUBORDINATES:
            raise InputError(f"a master triggers 1 to {MAX_SUBORDINATES} other cameras, not {len(wired) - 1}")
    return name


def _synchronize(node: yaml.Node | None) -> SyncSettings:
    values = {}
    for key, entry in mapping(node, [known.name for known in fields(SyncSettings)]).items():
        values[key] = typed(entry)
        with at(entry):
            SyncSettings.from_mapping(values)
    return SyncSettings.from_mapping(values)
