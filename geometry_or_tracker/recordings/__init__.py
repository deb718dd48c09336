"""Recordings, query files and track files. `rosbags` is imported only when a bag is read or written."""

import errno
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from ..geometry import FrameSet, InputError, Rig
from .corrected import apply_correction
from .frames_folder import FramesFolder, write_frames
from .queries import read_queries, write_queries
from .recording import Recording
from .track_export import export_npz, read_npz, read_npz_rig
from .track_log import TrackLog

__all__ = [
    "Recording",
    "TrackLog",
    "apply_correction",
    "export_npz",
    "open_recording",
    "read_npz",
    "read_npz_rig",
    "read_queries",
    "write_bag",
    "write_frames",
    "write_queries",
]

BAG_SUFFIXES = (".mcap", ".db3")


def open_recording(path: Path | str, progress: Callable[[str, float], None] | None = None) -> Recording:
    """A frames folder, a rosbag2 folder or one of its files. `progress(stage, fraction)` follows a bag's indexing."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if (path / "metadata.yaml").is_file() or (path.is_file() and path.suffix in BAG_SUFFIXES):
        from .bag_reader import Bag

        return Bag(path, progress)
    if (path / "rig.json").is_file():
        return FramesFolder(path)
    if any(file.suffix in BAG_SUFFIXES for file in path.glob("*")):
        raise InputError(f"{path} has no metadata.yaml: run `ros2 bag reindex` on it, or name its .mcap or .db3 file")
    raise InputError(f"{path} is neither a frames folder (with rig.json) nor a rosbag2 (with metadata.yaml)")


def write_bag(path: Path | str, rig: Rig, sets: Iterable[FrameSet]) -> None:
    """Make a rosbag2 at `path`, which must be absent or empty."""
    from . import bag_writer

    bag_writer.write_bag(path, rig, sets)
