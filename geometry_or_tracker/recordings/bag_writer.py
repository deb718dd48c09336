"""Write a rosbag2 that `ros2 bag play` replays as Azure Kinect drivers would publish."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Final

import numpy as np
from rosbags import interfaces
from rosbags.rosbag2 import Writer

from ..geometry import Camera, FrameSet, InputError, Rig, View, rig_to_dict, write_rig
from ..geometry.errors import located
from . import messages
from .bag_access import TYPES
from .bag_topics import LABELS_TOPIC, RIG_TOPIC, check_sqlite_path
from .outputs import new_folder, storable

_VERSION: Final = 8  # with sqlite3, the newest that Humble can read


def write_bag(
    path: Path | str, rig: Rig, sets: Iterable[FrameSet], labels: Mapping[int, str] | None = None, jpeg: bool = False
) -> None:
    """Make a bag at `path`, which must be absent or empty. Colour is raw, or with `jpeg` the source's own JPEG."""
    namespaces = {name: messages.camera_namespace(name) for name in rig.cameras}
    if len(set(namespaces.values())) < len(namespaces):
        raise InputError(f"the cameras {', '.join(namespaces)} would share topics; name them in letters and digits")
    with _new_bag(Path(path).resolve()) as writer:
        bag = _Topics(writer)
        _write_launch_files(writer.path, rig, jpeg)
        for number, frames in enumerate(storable(rig, sets)):
            for topic, entries in ((RIG_TOPIC, rig_to_dict(rig)), (LABELS_TOPIC, labels)) if number == 0 else ():
                if entries:
                    text = _new("std_msgs/msg/String", data=json.dumps(entries))
                    bag.write(topic, frames.stamp_ns, text, interfaces.QosDurability.TRANSIENT_LOCAL)
            for name, view in frames.views.items():
                header = _header(frames.stamp_ns, f"{namespaces[name]}_rgb_camera_link")
                for topic, message in _driver_messages(header, rig.cameras[name], view, jpeg).items():
                    bag.write(f"/{namespaces[name]}/{topic}", frames.stamp_ns, message)


def _write_launch_files(folder: Path, rig: Rig, jpeg: bool) -> None:
    """What live.launch.py needs to take the bag from `ros2 bag play`. JSON is YAML too."""
    color = {"color": messages.JPEG_TOPIC} if jpeg else {}
    listed = "".join(f"  - {json.dumps({'name': name} | color)}\n" for name in rig.cameras)
    (folder / "cameras.yaml").write_text(f"cameras:\n{listed}")
    write_rig(folder / "rig.json", rig)


@contextmanager
def _new_bag(path: Path) -> Iterator[Writer]:
    with located(path):
        check_sqlite_path(path)
    try:
        with new_folder(path) as folder, Writer(folder, version=_VERSION) as writer:
            writer.set_custom_data("written_by", "geometry-or-tracker")
            yield writer
    except sqlite3.OperationalError as error:  # such as a full disk
        raise OSError(f"{path}: {error}") from None


class _Topics:
    """Declares each topic with its first message."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, interfaces.Connection] = {}

    def write(
        self,
        topic: str,
        stamp_ns: int,
        message: Any,
        durability: interfaces.QosDurability = interfaces.QosDurability.VOLATILE,
    ) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, message.__msgtype__, typestore=TYPES, offered_qos_profiles=[reliable(durability)]
            )
        self._writer.write(self._connections[topic], stamp_ns, TYPES.serialize_cdr(message, message.__msgtype__))


def reliable(durability: interfaces.QosDurability) -> interfaces.Qos:
    """The profile that a topic of a written bag is played with."""
    unset = interfaces.QosTime(0, 0)
    return interfaces.Qos(
        history=interfaces.QosHistory.KEEP_LAST,
        depth=10,
        reliability=interfaces.QosReliability.RELIABLE,
        durability=durability,
        deadline=unset,
        lifespan=unset,
        liveliness=interfaces.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=unset,
        avoid_ros_namespace_conventions=False,
    )


def _new(kind: str, **fields: Any) -> Any:
    return TYPES.types[kind](**fields)


def _header(stamp_ns: int, frame_id: str) -> Any:
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    stamp = _new("builtin_interfaces/msg/Time", sec=seconds, nanosec=nanoseconds)
    return _new("std_msgs/msg/Header", stamp=stamp, frame_id=frame_id)


def _driver_messages(header: Any, camera: Camera, view: View, jpeg: bool) -> dict[str, Any]:
    """By topic. CameraInfo and any mask come first, so that a subscriber has them when the images arrive."""
    image = partial(_new, "sensor_msgs/msg/Image", header=header)
    sent = {
        messages.INFO_TOPIC: _info(header, camera),
        messages.DEPTH_INFO_TOPIC: _info(header, _resized(camera, view.depth.shape)),
    }
    if view.mask is not None:
        sent[messages.MASK_TOPIC] = image(**messages.mask_fields(view.mask))
    if jpeg:
        sent[messages.JPEG_TOPIC] = _new("sensor_msgs/msg/CompressedImage", header=header, **messages.jpeg_fields(view))
    else:
        sent[messages.COLOR_TOPIC] = image(**messages.color_fields(view.whole().color))
    return sent | {messages.DEPTH_TOPIC: image(**messages.depth_fields(view.depth))}


def _info(header: Any, camera: Camera) -> Any:
    fields = messages.info_fields(camera)
    fields |= {key: np.array(fields[key]) for key in "dkrp"}
    whole = _new("sensor_msgs/msg/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False)
    return _new("sensor_msgs/msg/CameraInfo", header=header, binning_x=0, binning_y=0, roi=whole, **fields)


def _resized(camera: Camera, shape: tuple[int, ...]) -> Camera:
    """The same lens, for an image of `shape`."""
    scale = np.array([shape[1] / camera.width, shape[0] / camera.height])
    K = camera.K.copy()
    K[:2] *= scale[:, None]
    K[:2, 2] += (scale - 1) / 2
    return Camera(shape[1], shape[0], K, camera.dist)
