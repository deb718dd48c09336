"""Add up how far things go and how long they rest, without adding up their jitter."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

JITTER = 0.02  # metres
REST_AFTER = 1.0  # seconds
_FORGET_AFTER_NS = 60 * 10**9  # of absence; a body's id can vanish for a while and return
_BRIEF = 0.2  # seconds: a single stray position is a glitch only at frame rates above this
_ODOMETER = np.dtype(
    [
        ("id", "i8"),
        ("seen_ns", "i8"),  # when it was last reported
        ("position", "f8", 3),  # the latest; NaN while it is lost
        ("counted", "f8", 3),  # the point up to which its path has been added
        ("centre", "f8", 3),  # the mean of its present stay
        ("samples", "i8"),  # in that mean
        ("stay", "f8"),  # seconds near that centre
        ("strayed", "?"),  # the latest position was beyond the jitter, and was let pass
        ("path", "f8"),
        ("rest", "f8"),
        ("followed", "f8"),
    ]
)


@dataclass(frozen=True, eq=False)
class Movers:
    """Tracks or bodies, and how they have moved so far. Every array is [N]."""

    ids: NDArray[np.int64]
    speeds: NDArray[np.float64]  # metres a second; 0 at rest, NaN while lost
    path_lengths: NDArray[np.float64]  # metres
    rest_times: NDArray[np.float64]  # seconds
    followed_times: NDArray[np.float64]  # seconds for which it was not lost; the totals cover only these


class Odometers:
    """A thing stays while it is within `jitter` of the mean of its stay. Only leaving adds to its path.

    A stay of `rest_after` seconds or more is rest, from its beginning.
    """

    def __init__(self, jitter: float, rest_after: float) -> None:
        self._jitter, self._rest_after = jitter, rest_after
        self._table, self._last_ns = np.zeros(0, _ODOMETER), 0

    def positions(self, ids: NDArray) -> NDArray[np.float64]:
        """[N, 3] at the last step; NaN for those that were lost or absent."""
        return self._rows(ids)["position"]

    def interrupt(self) -> None:
        """The way from the last positions to the next is not motion."""
        self._table["position"] = np.nan

    def step(self, stamp_ns: int, ids: NDArray, positions: NDArray, speeds: NDArray) -> Movers:
        """`positions` [N, 3] are NaN for whatever is lost."""
        rows, present = self._rows(ids), np.isfinite(positions).all(1)
        going_on = present & np.isfinite(rows["position"]).all(1)
        rows["seen_ns"], rows["position"] = stamp_ns, positions
        rows[going_on] = self._advanced(rows[going_on], (stamp_ns - self._last_ns) / 1e9)
        _begin_stay(rows, ~going_on)

        recent = self._table["seen_ns"] > stamp_ns - _FORGET_AFTER_NS
        absent = self._table[recent & ~np.isin(self._table["id"], ids)]
        absent["position"] = np.nan
        table = np.concatenate([rows, absent])
        self._table, self._last_ns = table[table["id"].argsort(kind="stable")], stamp_ns
        speeds = np.where(present, speeds * (rows["stay"] < self._rest_after), np.nan)
        return Movers(rows["id"], speeds, rows["path"], rows["rest"], rows["followed"])

    def _rows(self, ids: NDArray) -> NDArray[np.void]:
        rows = np.zeros(len(ids), _ODOMETER)
        rows["id"], rows["position"] = ids, np.nan
        known = np.isin(ids, self._table["id"])
        rows[known] = self._table[np.searchsorted(self._table["id"], ids[known])]
        return rows

    def _advanced(self, rows: NDArray[np.void], seconds: float) -> NDArray[np.void]:
        offset, rested = rows["position"] - rows["centre"], rows["stay"] >= self._rest_after
        beyond = np.linalg.norm(offset, axis=1) > self._jitter
        rows["strayed"] = beyond & rested & ~rows["strayed"] & (seconds < _BRIEF)
        left = beyond & ~rows["strayed"]
        rows["path"] += left * np.linalg.norm(rows["position"] - rows["counted"], axis=1)
        rows["samples"] += ~beyond
        rows["centre"] += offset * (~beyond / rows["samples"])[:, None]
        rows["stay"] += seconds
        rows["followed"] += seconds
        _begin_stay(rows, left)
        rows["rest"] += (rows["stay"] >= self._rest_after) * np.where(rested, seconds, rows["stay"])
        return rows


def _begin_stay(rows: NDArray[np.void], chosen: NDArray[np.bool_]) -> None:
    rows["counted"][chosen] = rows["centre"][chosen] = rows["position"][chosen]
    rows["samples"][chosen], rows["stay"][chosen], rows["strayed"][chosen] = 1, 0, False
