"""What the cameras saw at one instant."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.integer]  # [h, w] class numbers, 0 = none; the colour image's view at any resolution


@dataclass(frozen=True, eq=False)
class View:
    """One camera's images, as captured: still distorted, depth not yet corrected."""

    color: NDArray[np.uint8]  # [H, W, 3] RGB
    depth: NDArray[np.float32]  # [h, w] metres along z, 0 = none; the colour image's view at any resolution
    mask: Mask | None = field(default=None, kw_only=True)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the colour image as captured. A reader that is asked to may give a smaller `color`."""
        return self.color.shape[1], self.color.shape[0]

    def whole(self) -> "View":
        """With `color` as captured."""
        return self


@dataclass(frozen=True, eq=False)
class FrameSet:
    """Synchronized views by camera name. A camera that delivered nothing is absent."""

    stamp_ns: int  # capture time
    views: dict[str, View]

    def whole(self) -> "FrameSet":
        """With every colour image as captured."""
        return FrameSet(self.stamp_ns, {name: view.whole() for name, view in self.views.items()})
