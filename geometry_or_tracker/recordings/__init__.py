"""Recordings, query files and track files."""

from pathlib import Path

from .frames_folder import FramesFolder, write_frames
from .recording import Recording

__all__ = ["Recording", "open_recording", "write_frames"]


def open_recording(path: Path | str) -> Recording:
    """A frames folder."""
    return FramesFolder(Path(path))
