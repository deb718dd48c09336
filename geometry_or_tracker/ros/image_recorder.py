"""The recorder node: the cameras' own topics into a rosbag2. Nothing else in the graph stores an image."""

import shutil
import sqlite3
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rosbags import interfaces
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import CameraInfo, Image

from ..geometry import InputError
from ..geometry.errors import located
from ..recordings.bag_topics import check_sqlite_path
from ..recordings.bag_writer import reliable
from ..settings import Settings, setting
from . import qos
from .cameras import read_cameras
from .node import ERROR, OK, Stage, StageSettings, Status
from .recorder import next_part
from .topic import Topic
from .work import Lifetime

_TYPES = get_typestore(Stores.ROS2_JAZZY)


@dataclass(frozen=True)
class ImageRecorderSettings(Settings):
    """Where images go."""

    record_images: str = setting("", "a new folder for the bag")
    keep_free: int = setting(1024, "megabytes of the disk that stay free; recording pauses there", (1, 2**31))


class GrowingBag:
    """Every message is committed as it comes, so that the .db3 file can be read even if it is never closed."""

    def __init__(self, path: Path) -> None:
        self.path, self.messages = path, 0
        if path.exists():
            raise InputError(f"{path} already exists; remove it or choose another name")
        with located(path):
            check_sqlite_path(path)
        self._writer = Writer(path, version=8)
        self._writer.open()
        path.chmod(0o700)  # theatre video
        self._db: sqlite3.Connection = self._writer.storage.conn  # type: ignore[union-attr]
        self._db.executescript("PRAGMA synchronous = OFF")
        self._connections: dict[str, interfaces.Connection] = {}

    def write(self, topic: str, kind: str, received_ns: int, data: bytes) -> None:
        """One serialized message."""
        if topic not in self._connections:
            offered = [reliable(interfaces.QosDurability.VOLATILE)]
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=_TYPES, offered_qos_profiles=offered
            )
            self._db.commit()
        with self._db:
            self._writer.write(self._connections[topic], received_ns, data)
        self.messages += 1

    def close(self) -> str:
        """What was left."""
        try:
            self._writer.close()
        except (sqlite3.Error, OSError) as error:
            raise OSError(f"{self.path} could not be finished, but its .db3 file can be read: {error}") from None
        if not self.messages:
            shutil.rmtree(self.path)
        return f"the images are in {self.path}" if self.messages else "no image was recorded"


class RecorderNode(Stage):
    """A process of its own, so that a slow disk never holds up tracking. It writes on the executor's thread."""

    SETTINGS = (StageSettings, ImageRecorderSettings)

    def __init__(self, life: Lifetime) -> None:
        super().__init__("recorder", life)
        stage, self._options = self.settings(StageSettings), self.settings(ImageRecorderSettings)
        if not (stage.cameras and self._options.record_images):
            raise InputError("set `cameras` to a YAML file that lists the cameras, and `record_images` to a new folder")
        self._topics = [
            Topic(self, kind, name, qos.RECORDED, raw=True)
            for camera in read_cameras(stage.cameras).cameras
            for kind, name in ((CameraInfo, camera.info), (Image, camera.color), (Image, camera.depth))
            if name
        ]
        for topic in self._topics:
            topic.registerCallback(partial(self._write, topic))
        self._bag = GrowingBag(next_part(Path(self._options.record_images).resolve(), stage.restarts))
        self._lost, self._failure = 0, ""
        self.every(0.5, self._match_publishers)

    def statuses(self) -> list[Status]:
        values: dict[str, object] = {"messages": self._bag.messages, "lost": self._lost}
        if self._failure:
            return [Status(ERROR, f"images are not being recorded in {self._bag.path}: {self._failure}", values)]
        return [Status(OK, "recording" if self._bag.messages else "waiting for images", values)]

    def close(self) -> None:
        self.get_logger().info(self._bag.close())
        if self._lost:
            raise OSError(
                f"{self._lost} messages are missing from {self._bag.path}, because the disk did not take them"
            )

    def _write(self, topic: Topic, data: bytes) -> None:
        try:
            if shutil.disk_usage(self._bag.path).free >> 20 < self._options.keep_free:
                raise OSError(f"less than {self._options.keep_free} MB of the disk is free; see keep_free")
            self._bag.write(topic.name, f"sensor_msgs/msg/{topic.kind.__name__}", time.time_ns(), data)
            self._failure = ""
        except (sqlite3.Error, OSError) as error:
            self._lost, self._failure = self._lost + 1, str(error)

    def _match_publishers(self) -> None:
        for topic in self._topics:
            topic.match_publishers()
