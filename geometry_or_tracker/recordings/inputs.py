"""Check a rig against its recording, and keep outputs off inputs, and tell when a recording has changed."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..geometry import InputError, Rig, read_rig
from ..geometry.errors import located
from .mm_or_layout import find_take
from .recording import Recording

_RECORDED = re.compile(  # the name of a file that a recording of some kind consists of
    r"(rig|labels|camera\d\d|timestamp\w*)\.json|(?:metadata|cameras)\.yaml|.*\.(jpe?g|png|tiff|mcap|db3|zstd)",
    re.IGNORECASE,
)
_log = logging.getLogger(__name__)


def read_rig_for(path: Path, recording: Recording) -> Rig:
    """A rig.json, checked against the recording's cameras. The frame rate stays the recording's."""
    rig, recorded = read_rig(path), recording.rig.cameras
    with located(path):
        if not rig.cameras.keys() & recorded.keys():
            raise InputError(f"its cameras are {', '.join(rig.cameras)}, but the recording's are {', '.join(recorded)}")
        for name, camera in rig.cameras.items():
            if name not in recorded:
                _log.warning(f"{name} is in {path}, but not in the recording")
            elif (size := (recorded[name].width, recorded[name].height)) != (camera.width, camera.height):
                raise InputError(f"{name} is {camera.width}x{camera.height}, but was recorded at {size[0]}x{size[1]}")
    for name in (name for name in recorded if name not in rig.cameras):
        _log.warning(f"{name} is left out: it is not in {path}")
    return replace(rig, fps=recording.rig.fps)


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse, before any work, a file that cannot be written or that is one of `inputs` or part of a recording."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    for source in inputs:
        if source and path.exists() and any(_belongs_to(path, part) for part in _parts(source)):
            raise InputError(f"{path} is an input of this command; choose another name")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{path} cannot be written: {folder} is not a folder that you may write to")


def fingerprint(recording: Path) -> str:
    """Changes when any of a recording's files does, without reading them."""
    digest = hashlib.sha256()
    for part in _parts(recording):
        for name, status in _files(part) if part.is_dir() else [("", part.stat())]:
            digest.update(repr((name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def _parts(source: Path) -> list[Path]:
    """The files and folders of an input. An MM-OR take's index and images lie apart."""
    parts = [source]
    with suppress(InputError):  # opening it will say what is wrong
        if take := find_take(source):
            parts = [take.folder, *filter(None, [take.index])]
    return [part for part in parts if part.exists()]


def _files(folder: Path, levels: int = 3) -> Iterator[tuple[str, os.stat_result]]:
    """Its recorded files, each with its path inside the folder."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_file() and _RECORDED.fullmatch(entry.name):
            yield entry.name, entry.stat()
        elif levels > 1 and entry.is_dir() and os.access(entry, os.R_OK):
            yield from ((f"{entry.name}/{name}", status) for name, status in _files(Path(entry), levels - 1))


def _belongs_to(path: Path, source: Path) -> bool:
    if not source.is_dir():
        return path.samefile(source)
    if not (recorded := _RECORDED.fullmatch(path.name)):
        return False
    if not recorded[2]:  # one of those at its top
        return (source / path.name).exists() and path.samefile(source / path.name)
    folders = (source, *source.glob("*/"), *source.glob("*/*/"))  # any of them may be a link
    return any(path.parent.samefile(folder) for folder in folders if folder.is_dir())
