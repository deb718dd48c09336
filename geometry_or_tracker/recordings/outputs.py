"""Write a folder so that it appears whole or not at all, and never in place of someone's files."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..geometry import FrameSet, InputError, Rig
from ..geometry.errors import refuse_unknown

LAST_STAMP_NS = 2**31 * 10**9 - 1  # ROS counts seconds in an int32


@contextmanager
def new_folder(path: Path | str) -> Iterator[Path]:
    """Yield a draft folder's path, not yet made, which becomes `path` if the block succeeds."""
    path = Path(path).resolve()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists; remove it or choose another name")
    holder = path.with_name(f".{os.getpid()}.{path.name}")
    holder.mkdir(parents=True)
    try:
        yield holder / path.name  # a bag names its files after its folder
        (holder / path.name).replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # a failed write names no file
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        shutil.rmtree(holder)


def storable(rig: Rig, sets: Iterable[FrameSet]) -> Iterator[FrameSet]:
    """`sets`, refusing whatever could not be read back."""
    last = -1
    for frames in sets:
        if not frames.views:
            raise InputError(f"the set at {frames.stamp_ns} ns has no views")
        if not last < frames.stamp_ns <= LAST_STAMP_NS:
            raise InputError(f"stamps must be rising ROS times, but {frames.stamp_ns} ns follows {last} ns")
        last = frames.stamp_ns
        refuse_unknown(frames.views, rig.cameras, "camera")
        for name, view in frames.views.items():
            rig.cameras[name].check(name, view)
        yield frames
    if last < 0:
        raise InputError("there are no frames to write")
