"""A rosbag2 (mcap or sqlite3) as a recording, without ROS."""

import json
import logging
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rosbags.rosbag2 import Reader

from ..geometry import Camera, InputError, Rig, View, rig_from_dict
from ..geometry.errors import located, refuse_unknown
from .bag_access import deserialize, first_message, header_stamp, opened, raw_messages
from .bag_guess import guess_cameras
from .bag_topics import LABELS_TOPIC, RIG_TOPIC, CameraTopics, find_cameras
from .labels import labels_from_json
from .matching import match, synchronize
from .messages import camera_from_info, camera_namespace, decode_mask, decode_view
from .recording import DEFAULT_FPS, Decoders, Recording, rate_of

_BATCH = 16  # frames read with one seek, and the most that are ever held undecoded
_CLOCK_TOLERANCE_NS = 5 * 10**8
_log = logging.getLogger(__name__)

Times = NDArray[np.int64]  # [..., 2] nanoseconds: an image's header stamp, and when the bag received it
Key = tuple[str, int, int]  # a message's topic and times


class Bag(Recording):
    """Opening reads every image's stamp once; images are decoded only when their frame is asked for."""

    def __init__(self, path: Path, progress: Callable[[str, float], None] | None = None) -> None:
        with opened(path) as reader:
            rig, self._topics = _cameras(reader)
            times = _image_times(reader, self._topics.values(), progress)
            tolerance = 0 if _written_as_sets(reader, times) else _half_period(times, self._topics.values())
            self._times = _synchronized(times, self._topics.values(), tolerance)
            named = first_message(reader, LABELS_TOPIC)
            labels = labels_from_json(named.data) if named else {}
        _check_clocks(path, list(self._topics), self._times[:, :, 0])
        stamps = self._times[:, :, 0, 0].max(1).tolist()
        super().__init__(path, replace(rig, fps=rig.fps or rate_of(stamps) or DEFAULT_FPS), stamps)
        self.labels = labels
        for index, camera in np.argwhere(self._times[:, :, 2, 0] >= 0).tolist():
            self.masked.setdefault(index, []).append(list(self._topics)[camera])

    def _decoders(self, indices: Sequence[int], width: int | None, masks: bool) -> Generator[Decoders, None, None]:
        with opened(self.path) as reader:
            for batch in _runs(indices):
                for views in _read(reader, [self._keys(index, masks) for index in batch]):
                    yield {name: partial(self._view, name, width, own) for name, own in views.items()}

    def _view(self, name: str, width: int | None, raw: list[tuple[bytes, str]]) -> View:
        with located(f"{self._topics[name].color} and {self._topics[name].depth}"):
            view = decode_view(deserialize(*raw[0]), deserialize(*raw[1]), width)
        return self._with_mask(name, view, lambda: decode_mask(deserialize(*raw[2]))) if len(raw) > 2 else view

    def _keys(self, index: int, masks: bool) -> dict[str, list[Key]]:
        """Of the colour, the depth and any mask, for each camera in a frame."""
        keys = {}
        for (name, own), times in zip(self._topics.items(), self._times[index].tolist(), strict=True):
            topics = (own.color, own.depth, own.mask)[: 2 + masks]
            if found := [(topic, at[0], at[1]) for topic, at in zip(topics, times, strict=False) if at[0] >= 0]:
                keys[name] = found
        return keys


def _read(reader: Reader, frames: list[dict[str, list[Key]]]) -> Iterator[dict[str, list[tuple[bytes, str]]]]:
    """One pass over the stretch of the bag that holds these frames, giving each as soon as it is complete."""
    wanted = {key for frame in frames for keys in frame.values() for key in keys}
    received = [key[2] for key in wanted]
    messages = raw_messages(reader, {key[0] for key in wanted}, min(received), max(received) + 1)
    held = {}
    for frame in frames:
        while any(key not in held for keys in frame.values() for key in keys):
            topic, kind, time, raw = next(messages)
            if (key := (topic, header_stamp(raw), time)) in wanted:
                held[key] = raw, kind
        yield {name: [held.pop(key) for key in keys] for name, keys in frame.items()}


def _cameras(reader: Reader) -> tuple[Rig, dict[str, CameraTopics]]:
    """The rig that `write_bag` stored, or else the one that CameraInfo gives, and the topics of its cameras."""
    recorded = {connection.topic for connection in reader.connections if connection.msgcount}
    topics = find_cameras(recorded, partial(guess_cameras, reader))
    if (message := first_message(reader, RIG_TOPIC)) is None:
        return Rig({name: _camera(reader, found) for name, found in topics.items()}), topics
    with located(RIG_TOPIC):
        rig = rig_from_dict(json.loads(message.data))
        names = {camera_namespace(name): name for name in rig.cameras}
        refuse_unknown(topics, names, "camera")
    return rig, {name: topics[namespace] for namespace, name in names.items() if namespace in topics}


def _camera(reader: Reader, topics: CameraTopics) -> Camera:
    if topics.maybe_unregistered:
        color, depth = (first_message(reader, topic).header.frame_id for topic in (topics.color, topics.depth))
        if color != depth:
            raise InputError(
                f"{topics.depth} is in the frame {depth!r}, not the colour's {color!r}; "
                "record with depth_registration:=true"
            )
    with located(topics.info):
        return camera_from_info(first_message(reader, topics.info), topics.rectified)


def _image_times(
    reader: Reader, cameras: Collection[CameraTopics], progress: Callable[[str, float], None] | None
) -> dict[str, Times]:
    """[n, 2] by topic, in order of stamp and without repeats."""
    found = {topic: array("q") for camera in cameras for topic in (camera.color, camera.depth, camera.mask)}
    total = sum(connection.msgcount for connection in reader.connections if connection.topic in found)
    unreadable = Counter[str]()
    for count, (topic, _, time, raw) in enumerate(raw_messages(reader, found), 1):
        if (stamp := header_stamp(raw)) is None:
            unreadable[topic] += 1
        else:
            found[topic].extend((stamp, time))
        if progress:
            progress("indexing the bag", count / total)
    for topic, count in unreadable.items():
        _log.warning(f"{topic}: skipped {count} of its messages, whose headers are corrupt")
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
    """[frames, cameras, colour and depth and mask, 2], -1 for what a camera does not have."""
    views = []
    for camera in cameras:
        color, others = times[camera.color], (times[camera.depth], times[camera.mask])
        depth, mask = (_rows(other, match(other[:, 0], color[:, 0], tolerance)) for other in others)
        views.append(np.stack([color, depth, mask], 1)[depth[:, 0] >= 0])
        if not len(views[-1]):
            raise InputError(f"no stamp on {camera.depth} is within {tolerance / 1e6:.0f} ms of one on {camera.color}")
    chosen = synchronize([view[:, 0, 0] for view in views], tolerance)
    return np.stack([_rows(view, rows) for view, rows in zip(views, chosen.T, strict=True)], 1)


def _rows(times: Times, indices: NDArray[np.int64]) -> Times:
    """All -1 for the index -1."""
    return np.concatenate([times, np.full((1, *times.shape[1:]), -1)])[indices]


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
