"""tracks.npz: a stretch of a track log as dense arrays."""

import json
import shlex
import sqlite3
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..geometry import InputError, Rig, rig_from_dict
from ..geometry.errors import located
from ..geometry.files import replacing
from ..track.results import State
from .track_log import ROW, reading

FORMAT_VERSION = 1
MAX_SAMPLES = 30_000_000  # frames times tracks: 1 GB of arrays
ABSENT = 255  # in `states`: the track has not started, or is over
_FIELDS = {  # array: its field in the log, and its value where a track is absent
    "xyz": ("xyz", np.nan),
    "velocities": ("velocity", np.nan),
    "visibility": ("visibility", 0),
    "states": ("state", ABSENT),
    "body_ids": ("body", -1),
}


class TooLarge(InputError):
    """More than an npz may hold."""


def export_npz(log_path: Path | str, npz_path: Path | str, first: int = 0, last: int | None = None) -> tuple[int, int]:
    """Write frames `first` to `last`, both included, and return how many frames and tracks that was."""
    log_path, npz_path = Path(log_path), Path(npz_path)
    if npz_path.exists() and npz_path.samefile(log_path):
        raise InputError(f"{npz_path} is the log itself; choose another name")
    span = first, 2**62 if last is None else last
    with reading(log_path) as db:
        frames, ids = _extent(db, span, log_path)
        arrays = _dense(db, span, frames, ids)
        arrays |= _rigs(db, arrays["rig_revision"])
    with replacing(npz_path) as draft, draft.open("wb") as file:
        np.savez(file, format_version=FORMAT_VERSION, **arrays)  # type: ignore[arg-type]
    return len(frames), len(ids)


def read_npz(path: Path | str, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, NDArray]:
    """The named arrays of any npz. Pickles are never loaded."""
    with located(path), Path(path).open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise InputError("not an npz file, or one that is cut short")
        file.seek(0)
        try:
            with np.load(file) as stored:
                names = [name for name in (*required, *optional, "format_version") if name in stored]
                arrays, present = {name: stored[name] for name in names}, ", ".join(stored)
        except (ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"its arrays cannot be read: {error}") from None
        if (version := arrays.pop("format_version", 1)) > FORMAT_VERSION:
            raise InputError(f"format version {version} needs a newer geometry-or-tracker")
        if missing := [name for name in required if name not in arrays]:
            raise InputError(f"the array {missing[0]!r} is missing; it has {present}")
    return arrays


def read_npz_rig(path: Path | str) -> Rig:
    """The calibration that the last frame of a tracks.npz was tracked with."""
    text = str(read_npz(path, ["rig"])["rig"])
    with located(path):
        return rig_from_dict(json.loads(text))


def _instants(db: sqlite3.Connection, span: tuple[int, int]) -> Iterator[tuple[int, int, int, NDArray]]:
    query = "SELECT frame, stamp_ns, revision, tracks FROM frames WHERE frame BETWEEN ? AND ? ORDER BY frame, rowid"
    for frame, stamp, revision, rows in db.execute(query, span):
        yield frame, stamp, revision, np.frombuffer(rows, ROW)


def _extent(db: sqlite3.Connection, span: tuple[int, int], path: Path) -> tuple[list[int], NDArray[np.uint32]]:
    """The frames and ids to export. It stops reading as soon as they are too many."""
    frames: list[int] = []
    ids = {id_ for (id_,) in db.execute("SELECT id FROM tracks WHERE query_frame IS NOT NULL")}
    for frame, _, _, rows in _instants(db, span):
        ids.update(rows["id"].tolist())
        if frames and (len(frames) + 1) * len(ids) > MAX_SAMPLES:
            raise TooLarge(
                f"an npz holds at most {MAX_SAMPLES:,} frames times tracks. The log has them all; take it in parts: "
                f"geometry-or-tracker export {shlex.quote(str(path))} --first {frames[0]} --last {frames[-1]} "
                "--out part.npz"
            )
        if frames[-1:] != [frame]:
            frames.append(frame)
    if not frames:
        low, high = db.execute("SELECT min(frame), max(frame) FROM frames").fetchone()
        raise InputError("it holds no frames" if low is None else f"no frame is in that range: it has {low} to {high}")
    return frames, np.array(sorted(ids), np.uint32)


def _dense(db: sqlite3.Connection, span: tuple[int, int], frames: list[int], ids: NDArray) -> dict[str, NDArray]:
    arrays = {
        name: np.full((len(frames), len(ids), *ROW[field].shape), absent, ROW[field].base)
        for name, (field, absent) in _FIELDS.items()
    }
    stamps, revisions = np.zeros(len(frames), np.int64), np.zeros(len(frames), np.uint32)
    row_of = {frame: row for row, frame in enumerate(frames)}
    for frame, stamp, revision, rows in _instants(db, span):
        row, columns = row_of[frame], np.searchsorted(ids, rows["id"])
        stamps[row], revisions[row] = stamp, revision
        for name, (field, _) in _FIELDS.items():
            arrays[name][row, columns] = rows[field]
    lookup = "SELECT label, query_frame IS NOT NULL FROM tracks WHERE id = ?"
    tracks = [db.execute(lookup, (id_,)).fetchone() for id_ in ids.tolist()]
    _hold_lost(arrays["xyz"], arrays["states"], np.array([queried for _, queried in tracks], bool))
    labels = np.array([label for label, _ in tracks], str)
    return arrays | {
        "frames": np.array(frames),
        "stamps_ns": stamps,
        "rig_revision": revisions,
        "ids": ids,
        "labels": labels,
    }


def _hold_lost(xyz: NDArray[np.float32], states: NDArray[np.uint8], queried: NDArray[np.bool_]) -> None:
    """A track with no position keeps its last one while it is reported, and a query does so for ever."""
    for row in range(1, len(xyz)):
        held = ~np.isfinite(xyz[row]).all(-1) & (queried | (states[row] != ABSENT))
        xyz[row, held] = xyz[row - 1, held]
        states[row, held & (states[row] == ABSENT) & (states[row - 1] != ABSENT)] = State.ENDED


def _rigs(db: sqlite3.Connection, revisions: NDArray[np.uint32]) -> dict[str, NDArray]:
    """The text of rig.json for the last frame, and for every revision in use."""
    known = dict(db.execute("SELECT revision, json FROM rigs ORDER BY rowid").fetchall())
    if int(revisions[-1]) not in known:
        return {}
    used = [known[revision] for revision in np.unique(revisions).tolist() if revision in known]
    return {"rig": np.array(known[int(revisions[-1])]), "rigs": np.array(used)}
