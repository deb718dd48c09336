"""Read tracks back, one instant at a time, from a track log or a tracks.npz."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..geometry import InputError, Rig, rig_from_dict
from ..geometry.errors import located
from ..track.results import Tracks
from .track_export import ABSENT, read_npz
from .track_log import ROW, is_track_log, reading

_ARRAYS = ("xyz", "velocities", "visibility", "states", "body_ids")  # as in Tracks


class StoredTracks(ABC):
    """Iterating gives each instant's frame number and `Tracks`. A log is never held in memory."""

    path: Path
    frames: list[int]  # [T]
    stamps_ns: list[int]  # [T]
    labels: dict[int, str]  # by id
    rigs: dict[int, Rig]  # by revision

    @abstractmethod
    def __iter__(self) -> Iterator[tuple[int, Tracks]]: ...


def read_tracks(path: Path | str, first: int = 0, last: int | None = None) -> StoredTracks:
    """Frames `first` to `last`, both included. A log may still be growing: later frames are left out."""
    path, span = Path(path), (first, 2**62 if last is None else last)
    stored = _Log(path, span) if is_track_log(path) else _Npz(path, span)
    if not stored.frames:
        raise InputError(f"{path} holds no frames" + (" in that range" if first or last is not None else ""))
    return stored


class _Log(StoredTracks):
    def __init__(self, path: Path, span: tuple[int, int]) -> None:
        query = "SELECT frame, stamp_ns, max(rowid) FROM frames WHERE frame BETWEEN ? AND ? GROUP BY frame"
        with reading(path) as db:
            self._instants = db.execute(f"{query} ORDER BY frame", span).fetchall()
            self.labels = dict(db.execute("SELECT id, label FROM tracks").fetchall())
            self.rigs = _rigs([text for (text,) in db.execute("SELECT json FROM rigs ORDER BY rowid")])
        self.path = path
        self.frames, self.stamps_ns = ([instant[column] for instant in self._instants] for column in (0, 1))

    def __iter__(self) -> Iterator[tuple[int, Tracks]]:
        with reading(self.path) as db:
            for frame, stamp_ns, row in self._instants:
                revision, packed = db.execute("SELECT revision, tracks FROM frames WHERE rowid = ?", (row,)).fetchone()
                rows = np.frombuffer(packed, ROW)
                labels = tuple(self.labels[id_] for id_ in rows["id"].tolist())
                arrays = (rows[field].copy() for field in ("xyz", "velocity", "visibility", "state", "body"))
                yield frame, Tracks(stamp_ns, revision, rows["id"].copy(), labels, *arrays)


class _Npz(StoredTracks):
    def __init__(self, path: Path, span: tuple[int, int]) -> None:
        arrays = read_npz(path, [*_ARRAYS, "ids", "labels", "frames", "stamps_ns", "rig_revision"], ["rigs"])
        self.path, self._arrays = path, arrays
        self._rows = np.flatnonzero((arrays["frames"] >= span[0]) & (arrays["frames"] <= span[1]))
        self.frames, self.stamps_ns = (arrays[name][self._rows].tolist() for name in ("frames", "stamps_ns"))
        self.labels = dict(zip(arrays["ids"].tolist(), arrays["labels"].tolist(), strict=True))
        with located(path):
            self.rigs = _rigs(arrays["rigs"].tolist() if "rigs" in arrays else [])

    def __iter__(self) -> Iterator[tuple[int, Tracks]]:
        for row, frame, stamp_ns in zip(self._rows, self.frames, self.stamps_ns, strict=True):
            present = self._arrays["states"][row] != ABSENT
            ids, revision = self._arrays["ids"][present], int(self._arrays["rig_revision"][row])
            labels = tuple(self.labels[id_] for id_ in ids.tolist())
            arrays = (self._arrays[name][row, present] for name in _ARRAYS)
            yield frame, Tracks(stamp_ns, revision, ids, labels, *arrays)


def _rigs(texts: list[str]) -> dict[int, Rig]:
    return {rig.revision: rig for rig in (rig_from_dict(json.loads(text)) for text in texts)}
