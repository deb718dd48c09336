"""The few sets that the rectifier keeps from a stream."""

import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ..geometry import FrameSet, InputError, Rig
from ..recordings.messages import camera_from_info
from .synchronizer import RawSet

GRACE = 3.0  # seconds beyond the expected, after which a stream that has stopped is taken as it is


class Samples:
    """The latest `count` sets, `period` seconds of capture time apart, undecoded."""

    def __init__(self, count: int, period: float) -> None:
        self.sets: deque[RawSet] = deque(maxlen=count)
        self._count, self._period, self._last_taken = count, period, 0.0

    def offer(self, raw: RawSet) -> None:
        """Keep the set if one is due."""
        if not self.sets or abs(raw.stamp_ns - self.sets[-1].stamp_ns) >= self._period * 1e9:
            self.sets.append(raw)
            self._last_taken = time.monotonic()

    @property
    def ready(self) -> bool:
        """Whether there are as many as were asked for, or as there are going to be."""
        stalled = time.monotonic() - self._last_taken > self._period + GRACE
        return len(self.sets) == self._count or (bool(self.sets) and stalled)

    def described(self) -> set[str]:
        """The cameras that are in every sample, with their CameraInfo."""
        each = [{name for name, view in raw.views.items() if view.info} for raw in self.sets]
        return set.intersection(*each) if each else set()


def usable_views(raw: RawSet, rig: Rig) -> FrameSet:
    """The views that the rig describes. The lifter reports the others."""
    frames = FrameSet(raw.stamp_ns, {})
    for name in raw.views.keys() & rig.cameras.keys():
        with suppress(InputError):
            rig.cameras[name].check(name, view := raw.views[name].decode())
            frames.views[name] = view
    return frames


def decode_samples(sets: Sequence[RawSet], order: Iterable[str]) -> tuple[Rig, list[FrameSet], dict[str, str]]:
    """The rig that the drivers give, the frames, and why each camera that is not in them was left out."""
    cameras, left_out = {}, {}
    frames = [FrameSet(raw.stamp_ns, {}) for raw in sets]
    for name in order:
        infos = [raw.views[name].info for raw in sets if name in raw.views]
        left_out[name] = "it sent no CameraInfo" if infos else "it sent no images"
        for raw, decoded in zip(sets, frames, strict=True):
            if name in raw.views and infos[-1]:
                try:
                    camera, view = camera_from_info(infos[-1]), raw.views[name].decode()
                    camera.check(name, view)
                    cameras[name], decoded.views[name] = camera, view
                except InputError as error:
                    left_out[name] = str(error)
    left_out = {name: why for name, why in left_out.items() if name not in cameras}
    if not cameras:
        raise InputError("no camera is usable: " + "; ".join(f"{name}: {why}" for name, why in left_out.items()))
    return Rig(cameras), [decoded for decoded in frames if decoded.views], left_out
