"""What a stream's stamps say: whether they jitter, and where time jumps."""

from collections import deque
from itertools import pairwise
from statistics import median

REWIND_NS = 10**9  # a stamp older than the last by more than this means that time went back; a younger one is just late
JITTER_NS = 10**7  # the Kinect driver resets its clock when that is this far off
LEAP = 2.0  # seconds by which stamps may gain on the clock at once; a bag that is played fast gains less


class Cadence:
    """One camera's latest stamps."""

    def __init__(self) -> None:
        self._stamps_ns: deque[int] = deque(maxlen=31)

    def add(self, stamp_ns: int) -> None:
        """In order of arrival."""
        self._stamps_ns.append(stamp_ns)

    def flaw(self) -> str:
        """Empty unless a stamp came early. Where frames are only missing, all steps are multiples of the shortest."""
        steps = [after - before for before, after in pairwise(self._stamps_ns) if after - before > -REWIND_NS]
        if len(steps) < 5:
            return ""
        period, shortest = median(steps), min(steps)
        regular = shortest > 0 and all(abs(step - round(step / shortest) * shortest) < JITTER_NS / 2 for step in steps)
        if period - shortest > JITTER_NS and not regular:
            return f"its stamps jitter: one stepped back by {(period - shortest) / 1e6:.0f} ms; check its host's clock"
        return ""


class Seams:
    """Counts the places where a bag loops or seeks. Across an outage, stamps keep pace with the clock."""

    def __init__(self) -> None:
        self._count, self._last_ns = 0, 0
        self._lags: deque[float] = deque(maxlen=4)

    def segment(self, stamp_ns: int, now: float) -> int:
        """How many there have been, up to a set that is complete at `now` seconds."""
        lag = now - stamp_ns / 1e9
        if self._lags and (stamp_ns <= self._last_ns or lag < min(self._lags) - LEAP):
            self._count += 1
            self._lags.clear()
        self._lags.append(lag)
        self._last_ns = stamp_ns
        return self._count
