"""What `record` leaves on disk."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from ..geometry import InputError, Rig
from ..recordings import TrackLog, export_npz
from ..recordings.track_log import remove_log
from ..track import Query, Tracks


def next_part(path: Path, restarts: int) -> Path:
    """What a node writes to once it has been started again, so that it leaves its earlier file as it is."""
    parts = (path.with_name(f"{path.stem}.part{number}{path.suffix}") for number in count(2))
    free = (part for part in parts if not (part.exists() or part.with_suffix(".sqlite").exists()))
    return next(free) if restarts else path


class Recorder:
    """A track log. Given the name of an npz, it keeps the log beside that and exports it at the end."""

    def __init__(self, path: Path) -> None:
        self._npz, self._empty = path if path.suffix == ".npz" else None, True
        if self._npz and path.exists():
            raise InputError(f"{path} already exists; remove it or choose another name")
        self._log = TrackLog(path.with_suffix(".sqlite") if self._npz else path)
        self._rigs: list[Rig] = []  # these and the queries go in with the next frame that the disk takes
        self._queries: dict[int, Query] = {}

    def add_rig(self, rig: Rig) -> None:
        """A calibration that later frames refer to."""
        self._rigs.append(rig)

    def add_queries(self, ids: Sequence[int], queries: Sequence[Query]) -> None:
        """Give each query a column in every export."""
        self._queries |= zip(ids, queries, strict=True)

    def append(self, tracks: Tracks, frame: int) -> None:
        """OSError if the disk refuses; the log then stays whole, and takes later frames when there is room again."""
        while self._rigs:
            self._log.add_rig(self._rigs[0])
            del self._rigs[0]
        if self._queries:
            self._log.add_queries(list(self._queries), list(self._queries.values()))
            self._queries = {}
        self._log.append(tracks, frame)
        self._empty = False

    def finish(self) -> str:
        """What was left. A run that tracked nothing leaves no file to stand in the way of the next."""
        self._log.close()
        if self._empty:
            remove_log(self._log.path)
            return "no frame was recorded"
        try:
            if self._npz:
                export_npz(self._log.path, self._npz)
        except OSError as error:
            raise OSError(f"the tracks are in {self._log.path}, but could not be exported: {error}") from None
        return f"the tracks are in {self._log.path}" + (f" and {self._npz}" if self._npz else "")
