"""What every kind of recording offers, and the checks that they share."""

import itertools
import logging
import os
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry import FrameSet, InputError, Rig, View
from ..geometry.errors import located
from ..geometry.frames import Mask
from .images import DamagedImage

DEFAULT_FPS = 15.0
FIRST_STAMP_NS = 10**9  # where a recording has no clock times; to ROS, time 0 means "not set"
_AHEAD = 2  # frame sets decoded before they are asked for
_NAMED = 5  # skipped views that get a warning each; the rest are only counted
_PLAUSIBLE_DEPTH = (0.05, 20.0)  # metres: an image's median outside this is in another unit
_log = logging.getLogger(__name__)

Decoders = dict[str, Callable[[], View]]  # by camera
Counted = Callable[[Iterable[Any], str, int], Iterable[Any]]  # wraps items, given a title and their number


class Recording(ABC):
    """Synchronized frame sets, counted from 0, with the calibration that they came with."""

    def __init__(self, path: Path, rig: Rig, stamps_ns: list[int]) -> None:
        self.path, self.rig, self.stamps_ns = path, rig, stamps_ns
        self.masked: dict[int, list[str]] = {}  # by frame, in order: the cameras that have a mask
        self.labels: dict[int, str] = {}  # the names of the masks' classes
        self.skipped: set[tuple[int, str]] = set()  # frame and camera of the corrupt views met so far
        self._bad_masks = itertools.count()
        self._proven: set[str] = set()  # cameras known to have sound views

    def __len__(self) -> int:
        return len(self.stamps_ns)

    def frames(
        self, indices: Iterable[int] | None = None, width: int | None = None, masks: bool = False
    ) -> Generator[FrameSet, None, None]:
        """All frame sets, or those asked for in the order given. Threads decode a few ahead.

        With `width`, a large JPEG is decoded straight to a smaller image, at least that wide. With `masks`, the
        views that have a mask carry it. A corrupt view is left out of its set, which may then be empty.
        """
        wanted = range(len(self)) if indices is None else [int(index) for index in indices]
        for index in wanted:
            if not 0 <= index < len(self):
                raise InputError(f"{self.path} has no frame {index}: its frames are 0 to {len(self) - 1}")
        return _read_ahead(self._decoded(wanted, width, masks))

    def losses(self) -> str:
        """The corrupt views met so far, counted by camera; empty if there were none."""
        counts = Counter(sorted(name for _, name in self.skipped.copy()))
        each = ", ".join(f"{count} of {name}" for name, count in counts.items())
        return f"skipped {len(self.skipped)} corrupt view{'s' * (len(self.skipped) > 1)}: {each}" if counts else ""

    @abstractmethod
    def _decoders(self, indices: Sequence[int], width: int | None, masks: bool) -> Generator[Decoders, None, None]:
        """For these frames and no others. Any thread may call the decoders."""

    def _decoded(self, indices: Sequence[int], width: int | None, masks: bool) -> Generator[FrameSet, None, None]:
        threads = max(1, (os.cpu_count() or 1) // 2)  # the other cores are the tracker's
        with closing(self._decoders(indices, width, masks)) as source, ThreadPoolExecutor(threads, "decode") as pool:
            for index, decoders in zip(indices, source, strict=True):
                coming = {name: pool.submit(self._checked, name, decode) for name, decode in decoders.items()}
                views = {name: view for name, future in coming.items() if (view := self._sound(index, name, future))}
                yield FrameSet(self.stamps_ns[index], views)

    def _with_mask(self, name: str, view: View, read: Callable[[], Mask]) -> View:
        """A mask that cannot be used costs only the mask."""
        try:
            self.rig.cameras[name].check_mask(name, mask := read())
        except InputError as error:
            if next(self._bad_masks) < _NAMED:
                _log.warning(f"{error}; that mask is skipped")
            return view
        return replace(view, mask=mask)

    def _checked(self, name: str, decode: Callable[[], View]) -> View:
        self.rig.cameras[name].check(name, view := decode())
        with located(name):
            check_depth_unit(view.depth)
        return view

    def _sound(self, index: int, name: str, future: Future[View]) -> View | None:
        """A wrong size or unit is the whole camera's fault, unless it has sound views too."""
        try:
            return future.result()
        except InputError as error:
            fault = f"{self.path}, frame {index}: {error}"
            if not (isinstance(error, DamagedImage) or self._is_proven(name)):
                raise InputError(fault) from None
            if len(self.skipped) < _NAMED and (index, name) not in self.skipped:
                _log.warning(f"{fault}; that view is skipped")
            self.skipped.add((index, name))
            return None

    def _is_proven(self, name: str) -> bool:
        """Whether the camera has a sound view among a few from all over the recording."""
        if name not in self._proven:
            for decoders in self._decoders(np.unique(np.linspace(0, len(self) - 1, 5, dtype=int)).tolist(), 1, False):
                with suppress(InputError):
                    if name in decoders and _typical_depth(self._checked(name, decoders[name]).depth):
                        self._proven.add(name)
        return name in self._proven


def check_depth_unit(depth: NDArray[np.float32]) -> None:
    """Refuse depth [h, w] that cannot be in metres."""
    if (median := _typical_depth(depth)) and not _PLAUSIBLE_DEPTH[0] <= median <= _PLAUSIBLE_DEPTH[1]:
        raise InputError(
            f"the median depth is {median:.4g} m, so its unit is wrong: "
            "16-bit depth must be in millimetres and float depth in metres"
        )


def uncounted(items: Iterable[Any], title: str, total: int) -> Iterable[Any]:
    """No progress is shown."""
    return items


def rate_of(stamps_ns: Sequence[int]) -> float | None:
    """Frames a second, whatever the gaps; None for a single frame."""
    return round(1e9 / float(np.median(np.diff(stamps_ns))), 3) if len(stamps_ns) > 1 else None


def _typical_depth(depth: NDArray[np.float32]) -> float:
    """The median; 0 for an image with a few stray pixels at most, which prove nothing."""
    step = max(1, len(depth) // 32)
    sample = depth[::step, ::step]
    measured = np.sort(sample[sample > 0])
    return float(measured[len(measured) // 2]) if len(measured) > 0.05 * sample.size else 0.0


def _read_ahead(source: Generator[FrameSet, None, None]) -> Generator[FrameSet, None, None]:
    with closing(source), ThreadPoolExecutor(1, "read") as pool:
        coming = deque(pool.submit(next, source, None) for _ in range(_AHEAD))
        try:
            while (frames := coming.popleft().result()) is not None:
                coming.append(pool.submit(next, source, None))
                yield frames
        finally:
            for future in coming:
                future.cancel()
