"""Which cameras' views belong to one instant. message_filters would wait for all of them, even for a dead one."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean, median
from typing import Any

from ..settings import Settings, setting
from .clocks import REWIND_NS

MAX_OPEN = 16  # sets that wait for views
MISSES = 3  # sets in a row without a camera, after which nobody waits for it

Emit = Callable[[int, dict[str, Any]], None]  # capture time, and views by camera


@dataclass(frozen=True)
class SyncSettings(Settings):
    """How live images are matched in time."""

    pair_slop: float = setting(0.025, "seconds between a camera's colour and depth stamps, at most", (1e-6, 1.0))
    slop: float = setting(0.1, "seconds from a view to its set, at most; never over half a frame", (1e-6, 1.0))
    patience: float = setting(0.5, "seconds that a set waits for a camera that was in the last few", (0.0, 60.0))
    timeout: float = setting(2.0, "seconds of silence after which a camera is reported", (0.1, 600.0))


@dataclass(eq=False)
class _Set:
    opened: float  # seconds, by the caller's clock
    stamps_ns: list[int] = field(default_factory=list)
    views: dict[str, Any] = field(default_factory=dict)

    def distance_ns(self, stamp_ns: int) -> float:
        return abs(fmean(stamp - stamp_ns for stamp in self.stamps_ns))


class LiveSets:
    """Groups by stamp. A set leaves when the cameras that are expected are in it, or when patience runs out."""

    def __init__(self, cameras: Iterable[str], settings: SyncSettings, emit: Emit) -> None:
        self.dropped = 0  # sets that came too late, or from cameras that are out of step with the others
        self._settings, self._emit = settings, emit
        self._misses = dict.fromkeys(cameras, 0)
        self._history: dict[str, deque[int]] = defaultdict(lambda: deque(maxlen=6))
        self._open: list[_Set] = []
        self._sent: deque[_Set] = deque(maxlen=MAX_OPEN)  # without their images

    def add(self, camera: str, stamp_ns: int, view: Any, now: float) -> None:
        """One camera's view, which arrived at `now` seconds."""
        self._history[camera].append(stamp_ns)
        chosen = self._nearest([*self._open, *self._sent], camera, stamp_ns)
        if chosen and chosen in self._sent:  # it left without this camera, which is worth waiting for unless too slow
            if now - chosen.opened < self._settings.patience:
                self._misses[camera] = 0
            return
        if chosen is None:
            self._open.append(chosen := _Set(now))
        chosen.stamps_ns.append(stamp_ns)
        chosen.views[camera] = view
        if all(name in chosen.views for name, misses in self._misses.items() if misses < MISSES):
            # Each camera's views come in order, so what these cameras began earlier is as full as it will get.
            for earlier in self._open[: self._open.index(chosen) + 1]:
                if earlier.views.keys() & chosen.views.keys():
                    self._close(earlier)
        self.expire(now)

    def expire(self, now: float) -> None:
        """Send the sets that have waited long enough."""
        while self._open and (len(self._open) > MAX_OPEN or now - self._open[0].opened >= self._settings.patience):
            self._close(self._open[0])

    def _slop_ns(self, camera: str) -> float:
        periods = [after - before for before, after in pairwise(self._history[camera]) if after > before]
        return min(self._settings.slop * 1e9, median(periods) / 2 if periods else float("inf"))

    def _nearest(self, sets: list[_Set], camera: str, stamp_ns: int) -> _Set | None:
        slop_ns = self._slop_ns(camera)
        near = [found for found in sets if camera not in found.views and found.distance_ns(stamp_ns) <= slop_ns]
        return min(near, key=lambda found: found.distance_ns(stamp_ns), default=None)

    def _close(self, closing: _Set) -> None:
        self._open.remove(closing)
        stamp_ns = min(closing.stamps_ns)
        if self._sent and not self._follows(self._sent[-1], closing):
            self.dropped += 1
            return
        if self._sent and stamp_ns < min(self._sent[-1].stamps_ns):
            self._sent.clear()
        self._sent.append(_Set(closing.opened, closing.stamps_ns, dict.fromkeys(closing.views)))
        self._misses = {name: 0 if name in closing.views else misses + 1 for name, misses in self._misses.items()}
        self._emit(stamp_ns, closing.views)

    def _follows(self, last: _Set, closing: _Set) -> bool:
        """Where clocks disagree, the larger group of cameras is followed, until it falls silent."""
        step_ns = min(closing.stamps_ns) - min(last.stamps_ns)
        if -REWIND_NS < step_ns <= 0 and len(closing.views) <= len(last.views):
            return False
        if closing.views.keys() < last.views.keys() and 0 < step_ns < min(map(self._slop_ns, closing.views)):
            return False  # a stamp that jittered back by most of a frame makes no instant of its own
        recent = [sent for sent in self._sent if closing.opened - sent.opened < self._settings.timeout]
        followed = max(reversed(recent), key=lambda sent: len(sent.views), default=None)
        if followed is None or len(closing.views) > len(followed.views):
            return True
        elapsed_ns = (closing.opened - last.opened) * 1e9
        in_step = step_ns > 0 and abs(step_ns - elapsed_ns) < REWIND_NS
        same_cameras = bool(closing.views.keys() & followed.views.keys())
        return same_cameras and (in_step or 2 * len(closing.views) > len(followed.views))


class AnnouncedSets:
    """Groups a replay, whose player says which cameras each frame has. With no clock, no load can split a set."""

    def __init__(self, emit: Emit) -> None:
        self.dropped = 0  # frames of the recording that were passed over
        self._emit = emit
        self._last: tuple[int, int] | None = None  # segment and index
        self._announced: dict[int, tuple[tuple[int, int], set[str]]] = {}
        self._views: dict[int, dict[str, Any]] = {}

    def announce(self, index: int, stamp_ns: int, cameras: Iterable[str], segment: int = 0) -> None:
        """A frame of the recording. Its views may come before or after."""
        self._announced[stamp_ns] = ((segment, index), set(cameras))
        self._try(stamp_ns)

    def add(self, camera: str, stamp_ns: int, view: Any, now: float) -> None:
        """One camera's view."""
        self._views.setdefault(stamp_ns, {})[camera] = view
        self._try(stamp_ns)
        if len(self._views) > MAX_OPEN:
            del self._views[min(self._views)]

    def _try(self, stamp_ns: int) -> None:
        views = self._views.get(stamp_ns, {})
        if stamp_ns in self._announced and self._announced[stamp_ns][1] <= views.keys():
            segment, index = self._announced[stamp_ns][0]
            if self._last and self._last[0] == segment:
                self.dropped += max(0, index - self._last[1] - 1)
            self._last = segment, index
            self._announced = {stamp: frame for stamp, frame in self._announced.items() if stamp > stamp_ns}
            self._views = {stamp: later for stamp, later in self._views.items() if stamp > stamp_ns}
            self._emit(stamp_ns, views)
