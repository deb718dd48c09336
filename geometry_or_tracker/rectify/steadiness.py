"""A cheap proof that a camera has not moved: many sharp edges of its image are where they were."""

import cv2
import numpy as np
from numpy.typing import NDArray

WIDTH = 160  # pixels of a glimpse; one is about half a degree
SHARP, ENOUGH = 6.0, 60  # grey levels a pixel that make an edge, and edges of one direction that make a proof
SHIFT = 0.15  # pixels within which an edge is in its place
SHARE = 0.28  # of the edges that must be: twice what chance leaves, and less than a busy room does

Glimpse = NDArray[np.float32]


def glimpse(color: NDArray[np.uint8]) -> Glimpse:
    """A small grey image [h, WIDTH] of RGB [H, W, 3]."""
    size = WIDTH, max(round(WIDTH * color.shape[0] / color.shape[1]), 3)
    return cv2.resize(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA).astype(np.float32)


def is_steady(earlier: Glimpse, now: Glimpse) -> bool:
    """An edge hides a shift along itself, so each of four directions must agree. False proves nothing."""
    down, across = np.gradient(earlier, axis=0), np.gradient(earlier, axis=1)
    slope = np.hypot(down, across)
    edges = slope > SHARP
    direction = np.rint(np.arctan2(down[edges], across[edges]) * 4 / np.pi).astype(int) % 4
    kept = np.bincount(direction, np.abs(now - earlier)[edges] < SHIFT * slope[edges], 4)
    return bool(np.all(kept > SHARE * np.maximum(np.bincount(direction, minlength=4), ENOUGH)))
