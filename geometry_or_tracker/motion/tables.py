"""Tracks and their figures as CSV for spreadsheets."""

import csv
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from .meter import Motion
from .odometers import Movers

ENCODING = "utf-8-sig"  # without the mark, Excel takes UTF-8 for its local code page
_STATES = np.array(["visible", "occluded", "lost", "ended"])
_TOTALS = ("path_length_m", "rest_time_s", "followed_time_s")
_FIGURES = ("speed_m_s", *_TOTALS)
# Where a formula would start: in the cell, or after what a spreadsheet of another locale splits cells at.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@'])")
_VALUE_WORDS = re.compile(r"(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*|[ap]m|[et]", re.IGNORECASE)


@lru_cache(2**15)
def as_text(label: str) -> str:
    """With an apostrophe before anything that a spreadsheet would run as a formula, or turn into a number or date."""
    text = _FORMULA.sub(r"\1'", label)
    numeric = any(map(str.isdigit, label)) and not any(map(str.isalpha, _VALUE_WORDS.sub("", label)))
    is_value = numeric or label.strip().upper() in ("TRUE", "FALSE") or label.startswith("#N/A")
    return f"'{text}" if is_value and not text.startswith("'") else text


class Table:
    """Call `add` for each instant, and then `finish`."""

    COLUMNS: tuple[str, ...] = ()

    def __init__(self, file: TextIO, pairs: Sequence[Sequence[str]]) -> None:
        self._writer, self._pairs = csv.writer(file), pairs
        self._writer.writerow(self.COLUMNS)

    def add(self, frame: int, seconds: float, tracks: Any, motion: Motion) -> None:
        """`tracks` is a `Tracks`, and `motion` what a MotionMeter made of it."""
        raise NotImplementedError

    def finish(self) -> None:
        """Write what is left."""

    def _write(self, frame: int, seconds: float, *columns: Iterable[object]) -> None:
        self._writer.writerows((frame, f"{seconds:.4f}", *row) for row in zip(*columns, strict=True))


class TrackTable(Table):
    """A row for each track at each instant."""

    COLUMNS = ("frame", "time_s", "id", "label", "body", "x_m", "y_m", "z_m", "visibility", "state", *_FIGURES)

    def add(self, frame: int, seconds: float, tracks: Any, motion: Motion) -> None:
        bodies = [body if body >= 0 else "" for body in tracks.body_ids.tolist()]
        names = tracks.ids.tolist(), map(as_text, tracks.labels), bodies
        places = map(_cells, (*tracks.positions.T, tracks.visibility))
        self._write(frame, seconds, *names, *places, _STATES[tracks.states], *_figures(motion.tracks))


class BodyTable(Table):
    """A row for each body at each instant."""

    COLUMNS = ("frame", "time_s", "body", *_FIGURES)

    def add(self, frame: int, seconds: float, tracks: Any, motion: Motion) -> None:
        self._write(frame, seconds, motion.bodies.ids.tolist(), *_figures(motion.bodies))


class DistanceTable(Table):
    """A row for each pair at each instant."""

    COLUMNS = ("frame", "time_s", "from", "to", "distance_m")

    def add(self, frame: int, seconds: float, tracks: Any, motion: Motion) -> None:
        sides = (map(as_text, side) for side in zip(*self._pairs, strict=True))
        self._write(frame, seconds, *sides, _cells(motion.distances))


class SummaryTable(Table):
    """A row for each track and each body, with its last totals."""

    COLUMNS = ("kind", "id", "label", *_TOTALS, "mean_speed_m_s")

    def __init__(self, file: TextIO, pairs: Sequence[Sequence[str]]) -> None:
        super().__init__(file, pairs)
        self._last: dict[str, dict[int, tuple[str, list[float]]]] = {"track": {}, "body": {}}

    def add(self, frame: int, seconds: float, tracks: Any, motion: Motion) -> None:
        for kind, movers in (("track", motion.tracks), ("body", motion.bodies)):
            labels = tracks.labels if kind == "track" else [""] * len(movers.ids)
            totals = np.stack([movers.path_lengths, movers.rest_times, movers.followed_times], 1).tolist()
            self._last[kind].update(zip(movers.ids.tolist(), zip(labels, totals, strict=True), strict=True))

    def finish(self) -> None:
        for kind, last in self._last.items():
            for id_, (label, (path, rest, followed)) in sorted(last.items()):
                figures = np.array([path, rest, followed, path / followed if followed else np.nan])
                self._writer.writerow([kind, id_, as_text(label), *_cells(figures)])


def _figures(movers: Movers) -> Iterable[list[str]]:
    return map(_cells, (movers.speeds, movers.path_lengths, movers.rest_times, movers.followed_times))


def _cells(values: NDArray) -> list[str]:
    """NaN is an empty cell."""
    return [f"{value:.4f}" if value == value else "" for value in values.tolist()]
