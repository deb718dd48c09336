"""Where the rectifier node's rigs come from, and where they are saved."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..geometry import FrameSet, InputError, Rig, read_rig, write_rig
from ..geometry.errors import located
from ..recordings import open_recording, read_queries
from ..recordings.inputs import check_output, read_rig_for
from ..rectify import Rectifier, own_frame
from ..settings import Settings, setting
from ..track import Pixel
from .names import PACKAGE


@dataclass(frozen=True)
class RigSettings(Settings):
    """What the rectifier node adds to the rectifier."""

    rig: str = setting("", "a saved rig.json to start from")
    save_rig: str = setting("", "where each calibration is saved; by default a new file in the ROS home folder")
    recording: str = setting("", "take the first calibration from this recording's frames and pose hints")
    queries: str = setting("", "the tracker's queries: any x,y,z in them tie the room frame to the recording's poses")
    watch: bool = setting(True, "leave a bumped camera out and place it again; keep trying those that have no pose")
    parent_frame: str = setting("", "a TF frame that the room frame coincides with, once it has been tied to it")
    last_rig: str = setting("", "the rig in use is kept in this file, and taken from it at a restart; launch sets it")


class Calibrator:
    """Checks its files at once; its other methods take seconds."""

    def __init__(self, settings: RigSettings, rectifier: Rectifier, progress: Callable[[str, float], None]) -> None:
        self._settings, self._rectifier, self._progress = settings, rectifier, progress
        self._recording = open_recording(settings.recording) if settings.recording else None
        self.saved = self._read_saved() if settings.rig else None
        self.resumed = read_rig(last) if (last := settings.last_rig) and Path(last).exists() else None
        self._has_points = bool(settings.queries) and self._check_queries()
        if settings.save_rig:
            inputs = (settings.rig, settings.recording, settings.queries)
            check_output(Path(settings.save_rig), *(Path(path) for path in inputs if path))

    @property
    def has_recording(self) -> bool:
        """Whether `from_recording` can be called."""
        return self._recording is not None

    def from_recording(self) -> Rig:
        """The rig that the command line would estimate."""
        assert self._recording is not None
        sets = list(self._recording.frames(self._rectifier.wanted(self._recording.stamps_ns)))
        rig = self.from_sets(self._recording.rig, sets, None)
        with located(self._settings.queries):
            return own_frame.in_own_frame(rig, self._recording.rig) if self._has_points else rig

    def from_sets(self, given: Rig, sets: Sequence[FrameSet], previous: Rig | None) -> Rig:
        """A rig in which at least one camera is placed."""
        return _usable(self._rectifier.estimate(given, sets, previous, self._progress))

    def save(self, rig: Rig) -> Path:
        """Where it went."""
        name = f"rig-{time.strftime('%Y%m%d-%H%M%S')}-revision{rig.revision}.json"
        home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
        path = Path(self._settings.save_rig or home / PACKAGE / name)
        write_rig(path, rig)
        return path

    def remember(self, rig: Rig) -> None:
        """So that a restart goes on in the same room frame and with the same revision."""
        if self._settings.last_rig:
            write_rig(self._settings.last_rig, rig)

    def _read_saved(self) -> Rig:
        path = Path(self._settings.rig)
        rig = read_rig_for(path, self._recording) if self._recording else read_rig(path)
        with located(path):
            return _usable(rig)

    def _check_queries(self) -> bool:
        """Whether some are x,y,z, which need a frame that is known beforehand."""
        path, recording = self._settings.queries, self._recording
        known = self.saved or (recording.rig if recording else None)
        queries = read_queries(path, known, len(recording) if recording else None)
        has_points = not all(isinstance(query.at, Pixel) for query in queries)
        if has_points and not (known and known.placed):
            raise InputError(f"{path}: x,y,z has no frame before a calibration; give `rig`, or use frame,camera,u,v")
        return has_points


def _usable(rig: Rig) -> Rig:
    if not rig.placed:
        raise InputError("no camera is placed: " + "; ".join(f"{name}: {why}" for name, why in rig.unplaced.items()))
    return rig
