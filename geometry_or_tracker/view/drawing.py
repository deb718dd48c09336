"""Lines, dots and text on a picture."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from .palette import BACKGROUND

Picture = NDArray[np.uint8]  # [H, W, 3] RGB
Color = Sequence[float]
WHITE = (240, 240, 240)
_FADE = (0.3, 0.6, 0.9)  # a trail's opacity, from its oldest part on
_BITS = 4  # of a pixel's fraction
_FAR = 10_000  # pixels: beyond any picture, and within what fixed point holds
_FONT, _LONGEST = cv2.FONT_HERSHEY_SIMPLEX, 60  # letters


def blank(width: int, height: int) -> Picture:
    """In the background's colour."""
    return np.full((height, width, 3), BACKGROUND, np.uint8)


def draw_lines(picture: Picture, lines: NDArray, color: Color) -> None:
    """Those of `lines` [N, 2, 2] that have both ends."""
    whole = _fixed(lines[np.isfinite(lines).all((1, 2))])
    cv2.polylines(picture, list(whole), False, color, 1, cv2.LINE_AA, _BITS)


def draw_tracks(picture: Picture, pixels: NDArray, colors: NDArray, seen: NDArray[np.bool_], radius: float) -> None:
    """`pixels` [T, N, 2], NaN where absent. A track that is `seen` is a dot, any other a ring; trails fade with age."""
    present = np.isfinite(pixels[-1, :, 0])
    pixels, colors, seen = pixels[:, present], colors[present].tolist(), seen[present]
    starts = trail_starts(pixels)
    trails = np.ascontiguousarray(_fixed(np.nan_to_num(pixels)).swapaxes(0, 1))
    ages = [(len(pixels) - 1) * part // len(_FADE) for part in range(len(_FADE) + 1)]
    for (first, last), strength in zip(pairwise(ages), _FADE, strict=True):
        layer = picture.copy()
        for trail, start, color in zip(trails, starts, colors, strict=True):
            if max(start, first) < last:
                cv2.polylines(layer, [trail[max(start, first) : last + 1]], False, color, 1, cv2.LINE_AA, _BITS)
        cv2.addWeighted(layer, strength, picture, 1 - strength, 0, picture)
    size = round(radius * 2**_BITS)
    for head, color, filled in zip(trails[:, -1].tolist(), colors, seen, strict=True):
        cv2.circle(picture, head, size, color, cv2.FILLED if filled else 1, cv2.LINE_AA, _BITS)


def trail_starts(trails: NDArray) -> list[int]:
    """For each track of `trails` [T, N, D], the instant after its last gap."""
    return np.logical_or.accumulate(np.isnan(trails[::-1, :, 0])).sum(0).tolist()


class Captions:
    """Text on dark plates, kept inside the picture. Earlier captions push later ones down a line, or out."""

    def __init__(self, picture: Picture, scale: float) -> None:
        self._picture, self._scale = picture, scale
        self._taken = np.zeros(picture.shape[:2], bool)

    def add_above(self, text: str, pixels: NDArray, color: Color) -> None:
        """Over a shape [..., 2], if that is in the picture."""
        corner = pixels.reshape(-1, 2).min(0)
        if ((pixels >= 0) & (pixels < self._taken.shape[::-1])).all(-1).any():
            self.add(text, corner - (0, 48 * self._scale), color)

    def add(self, text: str, at: Sequence[float] | NDArray, color: Color = WHITE) -> None:
        """`at` is the plate's top left corner."""
        text = " ".join(text.split())[:_LONGEST]
        (width, height), pad = cv2.getTextSize(text, _FONT, self._scale, 1)[0], round(8 * self._scale)
        size = np.array([width + 2 * pad, height + 2 * pad])
        if not np.isfinite(at).all():
            return
        for line in range(2):
            corner = np.minimum(np.add(at, (0, line * size[1])), self._taken.shape[::-1] - size).clip(0)
            left, top = corner.astype(int).tolist()
            plate = np.s_[top : top + size[1], left : left + size[0]]
            if not self._taken[plate].any():
                self._taken[plate] = True
                self._picture[plate] //= 4
                baseline = left + pad, top + height + pad * 2 // 3
                cv2.putText(self._picture, text, baseline, _FONT, self._scale, color, 1, cv2.LINE_AA)
                return


def _fixed(pixels: NDArray) -> NDArray[np.int32]:
    return (pixels.clip(-_FAR, _FAR) * 2**_BITS).round().astype(np.int32)
