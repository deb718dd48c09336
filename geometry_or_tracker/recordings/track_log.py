"""Tracks as they come, in a SQLite file that grows by one commit a frame and so survives a crash."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Lock

import numpy as np

from ..geometry import InputError, Rig, rig_to_dict
from ..geometry.errors import located
from ..track.results import Query, Tracks

FORMAT_VERSION = 1
# One track in one frame. `frames.tracks` holds these end to end.
ROW = np.dtype(
    [("id", "<u4"), ("xyz", "<f4", 3), ("velocity", "<f4", 3), ("visibility", "<f4"), ("body", "<i4"), ("state", "u1")]
)
_APPLICATION_ID = b"GORT"  # bytes 68 to 71 of the file
_ENDINGS = ("", "-wal", "-shm")  # while a log is open, or after a crash, its newest frames lie beside it
_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {int.from_bytes(_APPLICATION_ID, "big")};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE rigs (revision INTEGER NOT NULL, json TEXT NOT NULL);
    CREATE TABLE tracks (id INTEGER PRIMARY KEY, label TEXT NOT NULL, query_frame INTEGER);
    CREATE TABLE frames (frame INTEGER NOT NULL, stamp_ns INTEGER NOT NULL, revision INTEGER NOT NULL, tracks BLOB);
    CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE INDEX by_frame ON frames (frame);
    COMMIT;
"""
_APPENDING = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"


class TrackLog:
    """Writes a new log, or with `resume_at` goes on in one from that frame. Any thread may call it."""

    def __init__(self, path: Path | str, resume_at: int | None = None) -> None:
        self.path = Path(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self.path.touch(exist_ok=resume_at is not None)
        except FileExistsError:
            raise InputError(f"{path} already exists; remove it or choose another name") from None
        self._lock, self._alive = Lock(), np.zeros(0, np.uint32)
        self._db = sqlite3.connect(self.path, check_same_thread=False)
        with self._transaction():
            self._db.executescript(_SCHEMA + _APPENDING if resume_at is None else _APPENDING)
            self._db.execute("DELETE FROM frames WHERE frame >= ?", (resume_at,))

    def __enter__(self) -> "TrackLog":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add_notes(self, notes: Mapping[str, str]) -> None:
        """Keep facts about the whole run."""
        with self._transaction():
            self._db.executemany("INSERT OR REPLACE INTO notes VALUES (?, ?)", notes.items())

    def add_rig(self, rig: Rig) -> None:
        """Keep a calibration that later frames refer to by its revision."""
        with self._transaction():
            self._db.execute("INSERT INTO rigs VALUES (?, ?)", (rig.revision, json.dumps(rig_to_dict(rig))))

    def add_queries(self, ids: Sequence[int], queries: Sequence[Query]) -> None:
        """Give each query a column in every export, even if it never starts."""
        rows = [(int(id_), query.label, query.frame or 0) for id_, query in zip(ids, queries, strict=True)]
        with self._transaction():
            self._db.executemany("INSERT OR REPLACE INTO tracks VALUES (?, ?, ?)", rows)

    def append(self, tracks: Tracks, frame: int) -> None:
        """Keep one instant."""
        rows = np.empty(len(tracks.ids), ROW)
        rows["id"], rows["xyz"], rows["velocity"] = tracks.ids, tracks.positions, tracks.velocities
        rows["visibility"], rows["body"], rows["state"] = tracks.visibility, tracks.body_ids, tracks.states
        with self._transaction():
            new = np.flatnonzero(~np.isin(tracks.ids, self._alive))
            labels = [(int(tracks.ids[index]), tracks.labels[index]) for index in new]
            self._db.executemany("INSERT OR IGNORE INTO tracks VALUES (?, ?, NULL)", labels)
            values = int(frame), int(tracks.stamp_ns), int(tracks.revision), rows.tobytes()
            self._db.execute("INSERT INTO frames VALUES (?, ?, ?, ?)", values)
        self._alive = rows["id"]

    def close(self) -> None:
        """Leave one self-contained file. Closing twice does no harm."""
        # Leaving write-ahead mode fails while someone else reads; the log is whole either way.
        with self._lock, suppress(sqlite3.Error), closing(self._db):
            self._db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE;")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._lock, self._db:
                yield
        except sqlite3.OperationalError as error:
            raise OSError(f"{self.path}: {error}") from None


def is_track_log(path: Path) -> bool:
    """Whether TrackLog wrote this file."""
    with path.open("rb") as file:
        return file.read(72)[68:] == _APPLICATION_ID


def read_notes(path: Path) -> dict[str, str]:
    """Empty if there is no log that can be read."""
    with suppress(InputError, FileNotFoundError), reading(path) as db:
        return dict(db.execute("SELECT name, value FROM notes").fetchall())
    return {}


def last_frame(path: Path) -> int:
    """-1 if the log has none."""
    with reading(path) as db:
        return db.execute("SELECT coalesce(max(frame), -1) FROM frames").fetchone()[0]


def remove_log(path: Path) -> None:
    """Delete a log, if it is there, and what a crash left beside it."""
    for ending in _ENDINGS:
        Path(f"{path}{ending}").unlink(missing_ok=True)


def move_log(source: Path, target: Path) -> None:
    """Put a closed log in the place of another."""
    for ending in _ENDINGS:
        old, new = Path(f"{source}{ending}"), Path(f"{target}{ending}")
        if old.exists():
            old.replace(new)
        else:
            new.unlink(missing_ok=True)


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent state of a log, which may still be growing or have been left by a crash."""
    with located(path):
        if not is_track_log(path):
            raise InputError("not a track log")
        try:
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
                db.execute("BEGIN")
                if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                    raise InputError(f"format version {version} needs a newer geometry-or-tracker")
                yield db
        except sqlite3.DatabaseError as error:
            raise InputError(f"the log cannot be read: {error}") from None
