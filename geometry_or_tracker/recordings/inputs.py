"""Check a rig against its recording, and keep outputs off inputs."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from ..geometry import InputError, Rig, read_rig
from ..geometry.errors import located
from .recording import Recording

_RECORDED_NAMES = ("rig.json", "metadata.yaml")
_RECORDED_SUFFIXES = (".jpg", ".jpeg", ".png", ".mcap", ".db3", ".zstd")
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
        if source is not None and source.exists() and path.exists() and _belongs_to(path, source):
            raise InputError(f"{path} is an input of this command; choose another name")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{path} cannot be written: {folder} is not a folder that you may write to")


def _belongs_to(path: Path, source: Path) -> bool:
    if not source.is_dir():
        return path.samefile(source)
    if path.suffix.lower() in _RECORDED_SUFFIXES:
        return source.resolve() in (path.parent.resolve() / path.name).parents
    return any((source / name).exists() and path.samefile(source / name) for name in _RECORDED_NAMES)
