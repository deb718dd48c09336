"""A rosbag2 (mcap or sqlite3) as a recording, without ROS."""

import json
import logging
import struct
from array import array
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

from ..geometry import Camera, InputError, Rig, View, rig_from_dict
from ..geometry.errors import located, refuse_unknown
from .bag_topics import RIG_TOPIC, CameraTopics, check_sqlite_path, find_cameras
from .images import view_from_compressed
from .matching import match, synchronize
from .messages import camera_from_info, camera_namespace, decode_color, decode_depth
from .recording import DEFAULT_FPS, Recording, rate_of

_BATCH = 16  # frames read with one seek, and the most that are ever held undecoded
_CLOCK_TOLERANCE_NS = 5 * 10**8
_TYPES = get_typestore(Stores.ROS2_JAZZY)  # the messages read here are the same in every distribution
_log = logging.getLogger(__name__)

Times = NDArray[np.int64]  # [..., 2] nanoseconds: an image's header stamp, and when the bag received it


class Bag(Recording):
    """Opening reads every image's stamp once; images are decoded only when their frame is asked for."""

    def __init__(self, path: Path, progress: Callable[[str, float], None] | None = None) -> None:
        with _opened(path) as reader:
            rig, self._topics = _cameras(reader)
            times = _image_times(reader, self._topics.values(), progress)
            tolerance = 0 if _written_as_sets(reader, times) else _half_period(times, self._topics.values())
            self._times = _synchronized(times, self._topics.values(), tolerance)
        _check_clocks(path, list(self._topics), self._times[:, :, 0])
        stamps = self._times[:, :, 0, 0].max(1).tolist()
        super().__init__(path, replace(rig, fps=rig.fps or rate_of(stamps) or DEFAULT_FPS), stamps)

    def _views(self, indices: Sequence[int]) -> Generator[dict[str, View], None, None]:
        with _opened(self.path) as reader:
            for batch in _runs(indices):
                yield from self._read(reader, batch)

    def _read(self, reader: Reader, batch: list[int]) -> Iterator[dict[str, View]]:
        """One pass over the stretch of the bag that holds these frames, giving each as soon as it is complete."""
        frames = [self._keys(index) for index in batch]
        wanted = {key for frame in frames for keys in frame.values() for key in keys}
        received = [key[2] for key in wanted]
        messages = _messages(reader, {key[0] for key in wanted}, min(received), max(received) + 1)
        held = {}
        for index, frame in zip(batch, frames, strict=True):
            while any(key not in held for keys in frame.values() for key in keys):
                topic, kind, time, raw = next(messages)
                if (key := (topic, _header_stamp(raw), time)) in wanted:
                    held[key] = _TYPES.deserialize_cdr(raw, kind)
            with located(f"frame {index}"):
                views = {name: _view(self._topics[name], *map(held.pop, keys)) for name, keys in frame.items()}
            yield views

    def _keys(self, index: int) -> dict[str, list[tuple[str, int, int]]]:
        """Topic and times of the colour and the depth message, for each camera in a frame."""
        return {
            name: [(topics.color, color[0], color[1]), (topics.depth, depth[0], depth[1])]
            for (name, topics), (color, depth) in zip(self._topics.items(), self._times[index].tolist(), strict=True)
            if color[0] >= 0
        }


@contextmanager
def _opened(path: Path) -> Iterator[Reader]:
    with located(path):
        for file in (path, *path.glob("*")):
            if file.suffix == ".db3":
                check_sqlite_path(file)
        try:
            with Reader(path) as reader:
                yield reader
        except (InputError, OSError, MemoryError):
            raise
        except Exception as error:  # rosbags lets its storage libraries' own errors through
            raise InputError(f"the bag is damaged or unfinished ({error}); `ros2 bag reindex` may help") from error


def _messages(
    reader: Reader, topics: Collection[str], start: int | None = None, stop: int | None = None
) -> Iterator[tuple[str, str, int, bytes]]:
    """Topic, type, time of receipt and bytes."""
    if connections := [connection for connection in reader.connections if connection.topic in topics]:
        for connection, time, raw in reader.messages(connections, start, stop):
            yield connection.topic, connection.msgtype, time, raw


def _first(reader: Reader, topic: str) -> Any:
    return next((_TYPES.deserialize_cdr(raw, kind) for _, kind, _, raw in _messages(reader, [topic])), None)


def _header_stamp(raw: bytes) -> int:
    """CDR starts with four bytes that give its byte order; an image then starts with its stamp."""
    seconds, nanoseconds = struct.unpack_from("<iI" if raw[1] & 1 else ">iI", raw, 4)
    return seconds * 10**9 + nanoseconds


def _cameras(reader: Reader) -> tuple[Rig, dict[str, CameraTopics]]:
    """The rig that `write_bag` stored, or else the one that CameraInfo gives, and the topics of its cameras."""
    topics = find_cameras({connection.topic for connection in reader.connections if connection.msgcount})
    if (message := _first(reader, RIG_TOPIC)) is None:
        return Rig({name: _camera(reader, found) for name, found in topics.items()}), topics
    with located(RIG_TOPIC):
        rig = rig_from_dict(json.loads(message.data))
        names = {camera_namespace(name): name for name in rig.cameras}
        refuse_unknown(topics, names, "camera")
    return rig, {name: topics[namespace] for namespace, name in names.items() if namespace in topics}


def _camera(reader: Reader, topics: CameraTopics) -> Camera:
    if topics.maybe_unregistered:
        color, depth = (_first(reader, topic).header.frame_id for topic in (topics.color, topics.depth))
        if color != depth:
            raise InputError(
                f"{topics.depth} is in the frame {depth!r}, not the colour's {color!r}; "
                "record with depth_registration:=true"
            )
    with located(topics.info):
        return camera_from_info(_first(reader, topics.info))


def _image_times(
    reader: Reader, cameras: Collection[CameraTopics], progress: Callable[[str, float], None] | None
) -> dict[str, Times]:
    """[n, 2] by topic, in order of stamp and without repeats."""
    found = {topic: array("q") for camera in cameras for topic in (camera.color, camera.depth)}
    total = sum(connection.msgcount for connection in reader.connections if connection.topic in found)
    for count, (topic, _, time, raw) in enumerate(_messages(reader, found), 1):
        found[topic].extend((_header_stamp(raw), time))
        if progress:
            progress("indexing the bag", count / total)
    times = {}
    for topic, values in found.items():
        rows = np.array(values, np.int64).reshape(-1, 2)
        times[topic] = rows[np.unique(rows[:, 0], return_index=True)[1]]
        if len(rows) > 2 and len(times[topic]) == 1:
            raise InputError(f"every image on {topic} has the same header stamp, so they cannot be synchronized")
    return times


def _written_as_sets(reader: Reader, times: dict[str, Times]) -> bool:
    """`write_bag` gives the images of a set one stamp, however close the next set is."""
    return RIG_TOPIC in reader.topics and all((rows[:, 0] == rows[:, 1]).all() for rows in times.values())


def _half_period(times: dict[str, Times], cameras: Collection[CameraTopics]) -> int:
    """Of the fastest camera, in nanoseconds."""
    rates = [rate_of(times[camera.color][:, 0].tolist()) for camera in cameras]
    return round(0.5e9 / max(filter(None, rates), default=DEFAULT_FPS))


def _synchronized(times: dict[str, Times], cameras: Collection[CameraTopics], tolerance: int) -> Times:
    """[frames, cameras, colour and depth, 2], -1 where a camera has no view."""
    views = []
    for camera in cameras:
        color, depth = times[camera.color], times[camera.depth]
        partner = match(depth[:, 0], color[:, 0], tolerance)
        views.append(np.stack([color[partner >= 0], depth[partner[partner >= 0]]], 1))
        if not len(views[-1]):
            raise InputError(f"no stamp on {camera.depth} is within {tolerance / 1e6:.0f} ms of one on {camera.color}")
    chosen = synchronize([view[:, 0, 0] for view in views], tolerance)
    absent = np.full((1, 2, 2), -1)
    return np.stack([np.concatenate([view, absent])[rows] for view, rows in zip(views, chosen.T, strict=True)], 1)


def _check_clocks(path: Path, names: list[str], color: Times) -> None:
    """A camera whose stamps trail their receipt much more than the others' do is on another clock."""
    seen = {name: times[times[:, 0] >= 0] for name, times in zip(names, color.swapaxes(0, 1), strict=True)}
    delays = {name: float(np.median(times[:, 1] - times[:, 0])) for name, times in seen.items() if len(times)}
    usual = sorted(delays.values())[(len(delays) - 1) // 2]
    for name, delay in delays.items():
        if abs(delay - usual) > _CLOCK_TOLERANCE_NS:
            _log.warning(
                f"{path}: the stamps of {name} seem {(usual - delay) / 1e9:+.1f} s off the other cameras', "
                "so its images may be matched with other instants; synchronize the hosts' clocks"
            )


def _runs(indices: Sequence[int]) -> Iterator[list[int]]:
    """Short runs of consecutive frames."""
    run: list[int] = []
    for index in indices:
        if run and (index != run[-1] + 1 or len(run) == _BATCH):
            yield run
            run = []
        run.append(index)
    if run:
        yield run


def _view(topics: CameraTopics, color: Any, depth: Any) -> View:
    with located(topics.depth):
        metres = decode_depth(depth)
    with located(topics.color):
        if hasattr(color, "format"):
            return view_from_compressed(bytes(color.data), metres)
        return View(decode_color(color), metres)
