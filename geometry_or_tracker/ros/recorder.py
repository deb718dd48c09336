"""What `record` leaves on disk."""

from pathlib import Path

from ..geometry import InputError
from ..recordings import TrackLog, export_npz
from ..recordings.track_log import remove_log
from ..track import Tracks


class Recorder(TrackLog):
    """A track log. Given the name of an npz, it keeps the log beside that and exports it at the end."""

    def __init__(self, path: Path) -> None:
        self._npz, self._empty = path if path.suffix == ".npz" else None, True
        if self._npz and path.exists():
            raise InputError(f"{path} already exists; remove it or choose another name")
        super().__init__(path.with_suffix(".sqlite") if self._npz else path)

    def append(self, tracks: Tracks, frame: int) -> None:
        super().append(tracks, frame)
        self._empty = False

    def finish(self) -> str:
        """What was left. A run that tracked nothing leaves no file to stand in the way of the next."""
        self.close()
        if self._empty:
            remove_log(self.path)
            return "no frame was tracked, so nothing was recorded"
        if self._npz:
            export_npz(self.path, self._npz)
        return f"the tracks are in {self.path}" + (f" and {self._npz}" if self._npz else "")
