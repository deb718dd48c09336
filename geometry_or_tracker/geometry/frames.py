"""What the cameras saw at one instant."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class View:
    """One camera's images, as captured: still distorted, depth not yet corrected."""

    color: NDArray[np.uint8]  # [H, W, 3] RGB
    depth: NDArray[np.float32]  # [h, w] metres along z, 0 = none; the colour image's view at any resolution


@dataclass(frozen=True, eq=False)
class FrameSet:
    """Synchronized views by camera name. A camera that delivered nothing is absent."""

    stamp_ns: int  # capture time
    views: dict[str, View]
