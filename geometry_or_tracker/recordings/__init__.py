"""Recordings, query files and track files. `rosbags` is imported only when a bag is read or written."""

import errno
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from ..geometry import FrameSet, InputError, Rig
from .corrected import apply_correction
from .frames_folder import FramesFolder, write_frames
from .mm_or import Take
from .mm_or_layout import find_take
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


def open_recording(
    path: Path | str, progress: Callable[[str, float], None] | None = None, distorted: bool = False
) -> Recording:
    """A frames folder, a rosbag2 folder or one of its files, or an MM-OR take.

    `progress(stage, fraction)` follows a bag's indexing. With `distorted`, an MM-OR take's lenses keep the
    coefficients in its camera files.
    """
    path = Path(path)
    if take := find_take(path):
        return Take(path, take, distorted)
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if bag := _bag_at(path):
        from .bag_reader import Bag

        return Bag(bag, progress)
    if (path / "rig.json").is_file():
        return FramesFolder(path)
    raise InputError(
        f"{path} is neither a frames folder (with rig.json), a rosbag2 (with metadata.yaml) "
        "nor an MM-OR take (with camera01.json)"
    )


def write_bag(
    path: Path | str, rig: Rig, sets: Iterable[FrameSet], labels: Mapping[int, str] | None = None, jpeg: bool = False
) -> None:
    """Make a rosbag2 at `path`, which must be absent or empty. `labels` name the classes of any masks."""
    from . import bag_writer

    bag_writer.write_bag(path, rig, sets, labels, jpeg)


def _bag_at(path: Path) -> Path | None:
    """A recorder that is killed leaves no metadata.yaml, which a bag of one file does not need."""
    if (path / "metadata.yaml").is_file() or (path.is_file() and path.suffix in BAG_SUFFIXES):
        return path
    if path.is_file() and path.suffix == ".bag":
        raise InputError(f"{path} is a ROS 1 bag; convert it with `rosbags-convert --src FILE --dst FOLDER`")
    files = [file for file in path.glob("[!.]*") if file.suffix in BAG_SUFFIXES]
    if any(path.glob("*/color")):  # a frames folder that also holds a bag
        return None
    if len(files) > 1:
        raise InputError(f"{path} has no metadata.yaml: run `ros2 bag reindex` on it, or name one .mcap or .db3 file")
    return files[0] if files else None
