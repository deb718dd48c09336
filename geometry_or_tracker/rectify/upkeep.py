"""Keep a rig right while it is in use: leave a bumped camera out, and keep trying to place those without a pose."""

import logging
from collections import deque

from ..geometry import FrameSet, Rig
from .rectifier import Progress, Rectifier
from .watch import Watch, check_rig, leave_out

LOOK_EVERY = 0.8  # seconds of capture time, so that two looks fit into two seconds
FIRST_WAIT, LONGEST_WAIT = 1.0, 30.0  # seconds between attempts to place a camera; each failure doubles the wait
_log = logging.getLogger(__name__)


class Upkeep:
    """Call `look` whenever `due`, and then `repair` whenever `wants_repair`. Both update `rig` and return it.

    A rig taken `as_it_is` is never corrected for what was wrong with it from the start, only for later bumps.
    """

    def __init__(self, rectifier: Rectifier, rig: Rig, as_it_is: bool = False) -> None:
        self.rig, self._rectifier, self._device = rig, rectifier, str(rectifier.device)
        self._watch, self._unchecked = Watch(rig, self._device), as_it_is
        self._left_alone = set(rig.unplaced) if as_it_is else set()
        self._sets: deque[FrameSet] = deque(maxlen=rectifier.settings.sets)  # all from after the last bump
        self._looked_ns: int | None = None
        self._waited, self._wait = 0.0, rectifier.settings.span  # what it was estimated from needs no second try

    def due(self, stamp_ns: int) -> bool:
        """Whether it wants to see the set with this stamp."""
        rested = self._looked_ns is None or abs(stamp_ns - self._looked_ns) >= LOOK_EVERY * 1e9
        return rested and self._rectifier.watches

    @property
    def wants_repair(self) -> bool:
        """Whether some camera lacks a pose, and it is time for another try."""
        return bool(self.rig.unplaced.keys() - self._left_alone and self._sets and self._waited >= self._wait)

    def look(self, frames: FrameSet) -> Rig:
        """Quick. The revision rises if a camera was found bumped, which then has no pose."""
        if self._unchecked:
            self._unchecked = False
            for name, why in check_rig(self.rig, [frames.whole()], self._device).items():
                self._left_alone.add(name)
                _log.warning(f"the rig is used as it is, but {name} does not fit it: {why}")
        if self._looked_ns is not None:
            self._waited += abs(frames.stamp_ns - self._looked_ns) / 1e9
        self._looked_ns = frames.stamp_ns
        if bumped := {name: why for name, why in self._watch.step(frames).items() if name not in self._left_alone}:
            self._adopt(leave_out(self.rig, bumped))
            self._sets.clear()  # this one too, as the camera may still have been swinging
            self._waited, self._wait = 0.0, FIRST_WAIT
        elif self.rig.unplaced:
            self._sets.append(frames.whole())
        return self.rig

    def repair(self, progress: Progress | None = None) -> Rig:
        """Takes seconds. The revision rises if a camera gained a pose; the others stay exactly as they are."""
        self._waited, self._wait = 0.0, min(2 * max(self._wait, FIRST_WAIT), LONGEST_WAIT)
        sets = [FrameSet(s.stamp_ns, {n: v for n, v in s.views.items() if self._may_use(n)}) for s in self._sets]
        self._adopt(self._rectifier.complete(self.rig, sets, progress=progress))
        return self.rig

    def _may_use(self, name: str) -> bool:
        return name not in self._left_alone

    def _adopt(self, rig: Rig) -> None:
        if rig.revision != self.rig.revision:
            self._watch = Watch(rig, self._device)
        self.rig = rig
