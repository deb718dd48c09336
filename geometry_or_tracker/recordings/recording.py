"""What every kind of recording offers, and the checks that they share."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..geometry import FrameSet, InputError, Rig, View
from ..geometry.errors import located

DEFAULT_FPS = 15.0
_AHEAD = 2  # frame sets decoded before they are asked for
_PLAUSIBLE_DEPTH = (0.05, 20.0)  # metres: an image's median outside this is in another unit


class Recording(ABC):
    """Synchronized frame sets, counted from 0, with the calibration that they came with."""

    def __init__(self, path: Path, rig: Rig, stamps_ns: list[int]) -> None:
        self.path, self.rig, self.stamps_ns = path, rig, stamps_ns

    def __len__(self) -> int:
        return len(self.stamps_ns)

    def frames(self, indices: Iterable[int] | None = None) -> Generator[FrameSet, None, None]:
        """All frame sets, or those asked for in the order given. A thread decodes a few ahead."""
        wanted = range(len(self)) if indices is None else [int(index) for index in indices]
        for index in wanted:
            if not 0 <= index < len(self):
                raise InputError(f"{self.path} has no frame {index}: its frames are 0 to {len(self) - 1}")
        return _read_ahead(self._checked(wanted))

    @abstractmethod
    def _views(self, indices: Sequence[int]) -> Generator[dict[str, View], None, None]:
        """Decode these frames and no others."""

    def _checked(self, indices: Sequence[int]) -> Generator[FrameSet, None, None]:
        for index, views in zip(indices, self._views(indices), strict=True):
            with located(f"{self.path}, frame {index}"):
                for name, view in views.items():
                    self.rig.cameras[name].check(name, view)
                    with located(name):
                        check_depth_unit(view.depth)
            yield FrameSet(self.stamps_ns[index], views)


def check_depth_unit(depth: NDArray[np.float32]) -> None:
    """Refuse depth [h, w] that cannot be in metres. A few stray pixels in an empty image prove nothing."""
    sample = depth[::8, ::8]
    measured = sample[sample > 0]
    if len(measured) > 0.05 * sample.size:
        median = float(np.median(measured))
        if not _PLAUSIBLE_DEPTH[0] <= median <= _PLAUSIBLE_DEPTH[1]:
            raise InputError(
                f"the median depth is {median:.4g} m, so its unit is wrong: "
                "16-bit depth must be in millimetres and float depth in metres"
            )


def rate_of(stamps_ns: Sequence[int]) -> float | None:
    """Frames a second, whatever the gaps; None for a single frame."""
    return round(1e9 / float(np.median(np.diff(stamps_ns))), 3) if len(stamps_ns) > 1 else None


def _read_ahead(source: Generator[FrameSet, None, None]) -> Generator[FrameSet, None, None]:
    with ThreadPoolExecutor(1, "decode") as pool:
        coming = deque(pool.submit(next, source, None) for _ in range(_AHEAD))
        try:
            while (frames := coming.popleft().result()) is not None:
                coming.append(pool.submit(next, source, None))
                yield frames
        finally:
            for future in coming:
                future.cancel()
