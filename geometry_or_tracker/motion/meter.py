"""The figures of each instant's tracks, of their bodies, and of chosen pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .distances import pair_distances
from .odometers import JITTER, REST_AFTER, Movers, Odometers

OCCLUDED = 1  # the last of the states in which a track is followed


@dataclass(frozen=True, eq=False)
class Motion:
    """The figures at one instant."""

    tracks: Movers  # in the order of the tracks given
    bodies: Movers  # those that have a followed track, in order of id
    distances: NDArray[np.float64]  # [pairs] metres; NaN while one side is lost or absent


class MotionMeter:
    """Each side of a pair is a label, or a track's id as `#12`. If time goes backwards, all totals start again."""

    _last_ns: int
    _revision: int | None

    def __init__(
        self, pairs: Sequence[Sequence[str]] = (), jitter: float = JITTER, rest_after: float = REST_AFTER
    ) -> None:
        for name, value in (("jitter", jitter), ("rest_after", rest_after)):
            if not 0 < value < np.inf:
                raise ValueError(f"{name} must be above 0, not {value}")
        for pair in pairs:
            if len(pair) != 2 or not all(pair):
                raise ValueError(f"a pair is two labels or #ids, not {list(pair)}")
        self.pairs, self._limits = pairs, (jitter, rest_after)
        self.restart()

    def step(self, tracks: Any) -> Motion:
        """`tracks` is a `Tracks`, or anything with its fields."""
        if tracks.stamp_ns < self._last_ns:
            self.restart()
        if tracks.revision != self._revision:  # a new calibration moves everything
            self._tracks.interrupt()
        self._last_ns, self._revision = tracks.stamp_ns, tracks.revision
        positions = np.where((tracks.states <= OCCLUDED)[:, None], tracks.positions, np.nan).astype(float)
        bodies = self._step_bodies(tracks, positions)
        own = self._tracks.step(tracks.stamp_ns, tracks.ids, positions, np.linalg.norm(tracks.velocities, axis=1))
        return Motion(own, bodies, pair_distances(self.pairs, tracks.ids, tracks.labels, positions))

    def restart(self) -> None:
        """Forget every track and body."""
        self._tracks, self._bodies = Odometers(*self._limits), Odometers(*self._limits)
        self._last_ns, self._revision = 0, None

    def _step_bodies(self, tracks: Any, positions: NDArray[np.float64]) -> Movers:
        """A body goes as far as its tracks do on average. Its centroid would jump whenever one joins or leaves."""
        members = (tracks.body_ids >= 0) & np.isfinite(positions).all(1)
        ids, body = np.unique(tracks.body_ids[members], return_inverse=True)
        moves = _means(positions[members] - self._tracks.positions(tracks.ids[members]), body, len(ids))
        reached = np.nan_to_num(self._bodies.positions(ids)) + np.nan_to_num(moves)
        speeds = np.linalg.norm(_means(tracks.velocities[members], body, len(ids)), axis=1)
        return self._bodies.step(tracks.stamp_ns, ids, reached, speeds)


def _means(vectors: NDArray, groups: NDArray, count: int) -> NDArray[np.float64]:
    """[count, 3] over each group's finite vectors [N, 3]; NaN for a group with none."""
    finite = np.isfinite(vectors).all(1)
    sizes = np.bincount(groups[finite], minlength=count)
    sums = np.stack([np.bincount(groups[finite], axis, count) for axis in vectors[finite].T], 1)
    return sums / np.where(sizes, sizes, np.nan)[:, None]
