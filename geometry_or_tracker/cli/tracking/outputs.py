"""The files beside tracks.npz. A run works under the partial names, so an earlier result outlives a failed run."""

import glob
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ...geometry import InputError
from ...recordings import export_npz
from ...recordings.inputs import check_output
from ...recordings.track_export import TooLarge
from ...recordings.track_log import is_track_log, move_log, remove_log

_log = logging.getLogger(__name__)


class Outputs:
    """One recording's results."""

    def __init__(self, npz: Path) -> None:
        stem = str(npz).removesuffix(".npz")
        self.npz, self.log, self.rig = npz, Path(f"{stem}.sqlite"), Path(f"{stem}.rig.json")
        self.partial_npz, self.partial_log = Path(f"{stem}.partial.npz"), Path(f"{stem}.partial.sqlite")
        self.partial_rig, self.checkpoint = Path(f"{stem}.partial.rig.json"), Path(f"{stem}.partial.state")
        self._lock = Path(f"{stem}.partial.lock")

    @property
    def written(self) -> list[Path]:
        """What any run may replace. `rig` is written only by one that rectifies."""
        return [self.npz, self.log, self.partial_npz, self.partial_log, self.partial_rig, self.checkpoint, self._lock]

    def check(self, *inputs: Path) -> None:
        """Refuse to replace an input, or a file that only shares a log's name."""
        for path in self.written:
            check_output(path, *inputs)
        for path in (self.log, self.partial_log):
            if path.exists() and path.stat().st_size and not is_track_log(path):
                raise InputError(f"{path} is not a track log, and would be replaced by one; choose another --out")

    @contextmanager
    def claimed(self, patience: float) -> Iterator[None]:
        """For one run at a time. It waits `patience` seconds for another to end."""
        self.npz.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self._lock).acquire(patience)
        except Timeout:
            raise InputError(f"another run is writing {self.npz}; let it end, or choose another --out") from None
        with held:
            try:
                yield
            finally:
                self._lock.unlink(missing_ok=True)

    def discard_partial(self) -> None:
        """Remove what a stopped run has left."""
        for path in (self.checkpoint, self.partial_npz, self.partial_rig):
            path.unlink(missing_ok=True)
        for draft in self.checkpoint.parent.glob(f".[0-9]*.{glob.escape(self.checkpoint.name)}"):  # of a killed run
            if draft.name.split(".", 2)[2] == self.checkpoint.name:
                draft.unlink()
        remove_log(self.partial_log)

    def export_partial(self) -> None:
        """Make what a stopped run has tracked easy to read, and say where it is."""
        again = "; the same command goes on from there" * self.checkpoint.exists()
        try:
            frames, _ = export_npz(self.partial_log, self.partial_npz)
            _log.warning(f"stopped early; the first {frames} frames are in {self.partial_npz}{again}")
        except (InputError, OSError) as error:
            _log.warning(f"stopped early; the tracks so far are in {self.partial_log}{again}. Not exported: {error}")

    def finish(self) -> tuple[int, int]:
        """Put a complete run in the place of the earlier result, and return its numbers of frames and tracks."""
        try:
            size = export_npz(self.partial_log, self.npz)  # first, as only this can fail for want of space
        except TooLarge:
            self.npz.unlink(missing_ok=True)  # it would not match the log
            self._promote()
            return export_npz(self.log, self.npz)  # refuses again, now naming the log's final place
        except OSError:
            _log.warning(f"every frame is tracked, and is in {self.partial_log}")
            raise
        self._promote()
        return size

    def _promote(self) -> None:
        if self.partial_rig.exists():
            self.partial_rig.replace(self.rig)
        move_log(self.partial_log, self.log)
        self.discard_partial()
