"""Open a rosbag2 with rosbags, and read its messages."""

import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

from ..geometry import InputError
from ..geometry.errors import located
from .bag_topics import check_sqlite_path
from .images import DamagedImage

TYPES = get_typestore(Stores.ROS2_JAZZY)  # the messages used here are the same in every distribution


@contextmanager
def opened(path: Path) -> Iterator[Reader]:
    """A bag's folder, or one of its files."""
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
            advice = "`mcap recover` or `ros2 bag reindex` may help"
            raise InputError(f"the bag is damaged or unfinished ({error}); {advice}") from error


def raw_messages(
    reader: Reader, topics: Collection[str], start: int | None = None, stop: int | None = None
) -> Iterator[tuple[str, str, int, bytes]]:
    """Topic, type, time of receipt and bytes."""
    if connections := [connection for connection in reader.connections if connection.topic in topics]:
        for connection, time, raw in reader.messages(connections, start, stop):
            yield connection.topic, connection.msgtype, time, raw


def deserialize(raw: bytes, kind: str) -> Any:
    """One message."""
    try:
        return TYPES.deserialize_cdr(raw, kind)
    except Exception as error:  # whatever its generated code stumbles over
        raise DamagedImage(f"the message is damaged ({error!r})") from None


def first_message(reader: Reader, topic: str) -> Any:
    """The first that is whole; None if there is none."""
    for _, kind, _, raw in raw_messages(reader, [topic]):
        with suppress(DamagedImage):
            return deserialize(raw, kind)
    return None


def header_stamp(raw: bytes) -> int | None:
    """CDR starts with four bytes that give its byte order; an image then starts with its stamp."""
    if len(raw) < 12 or raw[0] or raw[1] > 1:
        return None
    seconds, nanoseconds = struct.unpack_from("<iI" if raw[1] else ">iI", raw, 4)
    return seconds * 10**9 + nanoseconds if seconds >= 0 and nanoseconds < 10**9 else None
