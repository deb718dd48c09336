"""Compressed images and millimetre depth, as files and messages both hold them."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import InputError, View

JPEG_MAGIC = b"\xff\xd8"
_JPEG_OPTIONS = [cv2.IMWRITE_JPEG_QUALITY, 98]
if hasattr(cv2, "IMWRITE_JPEG_SAMPLING_FACTOR"):  # from OpenCV 4.7: colour at full resolution
    _JPEG_OPTIONS += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


@dataclass(frozen=True, eq=False)
class JpegView(View):
    """A view that keeps the file its colour was decoded from, so that saving it again loses nothing."""

    jpeg: bytes


def view_from_compressed(color: bytes, depth: NDArray[np.float32]) -> View:
    """The view of a JPEG or PNG colour image."""
    rgb = decompress_color(color)
    return JpegView(rgb, depth, color) if color.startswith(JPEG_MAGIC) else View(rgb, depth)


def color_as_jpeg(view: View) -> bytes:
    """The original JPEG if there was one."""
    if isinstance(view, JpegView):
        return view.jpeg
    return cv2.imencode(".jpg", cv2.cvtColor(view.color, cv2.COLOR_RGB2BGR), _JPEG_OPTIONS)[1].tobytes()


def decompress_color(data: bytes) -> NDArray[np.uint8]:
    """[H, W, 3] RGB. The calibration describes the pixels as stored, so an EXIF rotation is ignored."""
    bgr = _decompress(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)


def decompress_depth(data: bytes) -> NDArray[np.float32]:
    """[h, w] metres from a 16-bit PNG of millimetres."""
    image = _decompress(data, cv2.IMREAD_UNCHANGED)
    if image.dtype != np.uint16 or image.ndim != 2:
        channels = "one channel" if image.ndim == 2 else f"{image.shape[2]} channels"
        raise InputError(
            f"depth must be one 16-bit channel of millimetres, not {channels} of {8 * image.itemsize} bits"
        )
    return from_millimetres(image)


def from_millimetres(depth: NDArray[np.uint16]) -> NDArray[np.float32]:
    """Metres."""
    return np.divide(depth, 1000, dtype=np.float32)


def to_millimetres(depth: NDArray[np.float32]) -> NDArray[np.uint16]:
    """Rounded; 0 for what is not measured or does not fit 16 bits."""
    millimetres = np.rint(depth * 1000)
    return np.where((millimetres > 0) & (millimetres < 2**16), millimetres, 0).astype(np.uint16)


def _decompress(data: bytes, flags: int) -> NDArray:
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if data else None
    if image is None:
        raise InputError("the image is damaged, or neither JPEG nor PNG")
    return image
