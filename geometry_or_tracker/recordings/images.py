"""Compressed images and millimetre depth, as files and messages both hold them.

The JPEG codec is imported on first use, so that code which reads no file runs without it.
"""

import re
import struct
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import InputError, View
from ..geometry.frames import Mask
from ..geometry.rig import check_image_size

JPEG_MAGIC = b"\xff\xd8"
LARGE = 1024  # pixels across. A narrower JPEG gains little by shrinking as it is decoded
_PNG_HEADER = struct.Struct(">16sII")  # signature and start of IHDR, width, height
_PNG_MAGIC = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_LOST_PIXELS = re.compile("premature end|bad Huffman|instead of RST", re.IGNORECASE)  # among libjpeg's warnings
_JPEG_OPTIONS = [cv2.IMWRITE_JPEG_QUALITY, 98, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


class DamagedImage(InputError):
    """The bytes are no whole image."""


@dataclass(frozen=True, eq=False)
class JpegView(View):
    """A view that keeps the file its colour was decoded from, so that saving it again loses nothing."""

    jpeg: bytes
    shrink: int = 1  # how many times narrower than the file `color` is

    @property
    def size(self) -> tuple[int, int]:
        return self.color.shape[1] * self.shrink, self.color.shape[0] * self.shrink

    def whole(self) -> View:
        return self if self.shrink == 1 else replace(self, color=_decompress_jpeg(self.jpeg)[0], shrink=1)


def view_from_compressed(color: bytes, depth: NDArray[np.float32], width: int | None = None) -> View:
    """The view of a JPEG or PNG colour image. A large JPEG may come out smaller, but at least `width` across."""
    if not color.startswith(JPEG_MAGIC):
        return View(decompress_color(color), depth)
    rgb, shrink = _decompress_jpeg(color, width)
    return JpegView(rgb, depth, color, shrink)


def color_as_jpeg(view: View) -> bytes:
    """The original JPEG if there was one."""
    if isinstance(view, JpegView):
        return view.jpeg
    return cv2.imencode(".jpg", cv2.cvtColor(view.color, cv2.COLOR_RGB2BGR), _JPEG_OPTIONS)[1].tobytes()


def decompress_color(data: bytes) -> NDArray[np.uint8]:
    """[H, W, 3] RGB. The calibration describes the pixels as stored, so an EXIF rotation is ignored."""
    if data.startswith(JPEG_MAGIC):
        return _decompress_jpeg(data)[0]
    bgr = _decompress(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)


def decompress_depth(data: bytes) -> NDArray[np.float32]:
    """[h, w] metres from a 16-bit PNG or TIFF of millimetres."""
    return from_millimetres(decompress_16_bits(data))


def decompress_16_bits(data: bytes) -> NDArray[np.uint16]:
    """[h, w] from a PNG or TIFF with one channel."""
    image = _decompress(data, cv2.IMREAD_UNCHANGED)
    if image.dtype != np.uint16 or image.ndim != 2:
        channels = "one channel" if image.ndim == 2 else f"{image.shape[2]} channels"
        raise InputError(
            f"depth must be one 16-bit channel of millimetres, not {channels} of {8 * image.itemsize} bits"
        )
    return image


def decompress_mask(data: bytes) -> Mask:
    """Class numbers from a PNG whose grey value is the class."""
    if data.startswith(JPEG_MAGIC):
        raise InputError("a mask must be a PNG, as JPEG alters the class numbers")
    image = _decompress(data, cv2.IMREAD_UNCHANGED)
    if image.ndim == 3 and (image[..., 1:3] != image[..., :1]).any():
        raise InputError("a mask's grey value must be the class, but this image has colours")
    return image if image.ndim == 2 else image[..., 0].copy()


def compact_mask(mask: Mask) -> Mask:
    """In 8 bits, or else in 16."""
    if not 0 <= mask.min() <= (highest := mask.max()) < 2**16:
        raise InputError(f"a mask's classes must be 0 to {2**16 - 1}")
    return mask.astype(np.uint8 if highest < 256 else "<u2", copy=False)


def as_png(image: NDArray) -> bytes:
    """One channel of 8 or 16 bits."""
    return cv2.imencode(".png", image)[1].tobytes()


def from_millimetres(depth: NDArray[np.uint16]) -> NDArray[np.float32]:
    """Metres."""
    return np.divide(depth, 1000, dtype=np.float32)


def to_millimetres(depth: NDArray[np.float32]) -> NDArray[np.uint16]:
    """Rounded; 0 for what is not measured or does not fit 16 bits."""
    millimetres = np.rint(depth * 1000)
    return np.where((millimetres > 0) & (millimetres < 2**16), millimetres, 0).astype(np.uint16)


def _decompress_jpeg(data: bytes, least_width: int | None = None) -> tuple[NDArray[np.uint8], int]:
    """RGB, and how many times it was shrunk. Only a divisor of both sides keeps the view exactly."""
    import simplejpeg  # unlike OpenCV, it tells when part of the image is missing

    try:
        height, width, *_ = simplejpeg.decode_jpeg_header(data, strict=False)
        check_image_size(width, height)
        most = width // least_width if least_width and width > LARGE else 1
        shrink = next((n for n in (8, 4, 2) if n <= most and width % n == height % n == 0), 1)
        size = {"min_width": width // shrink, "min_height": height // shrink}
        try:
            return simplejpeg.decode_jpeg(data, **size), shrink
        except ValueError as warning:  # USB cameras pad their JPEGs with bytes that do no harm
            if _LOST_PIXELS.search(str(warning)):
                raise
            return simplejpeg.decode_jpeg(data, **size, strict=False), shrink
    except InputError:
        raise
    except (ValueError, KeyError) as error:
        raise DamagedImage(f"the image is damaged ({error})") from None


def _decompress(data: bytes, flags: int) -> NDArray:
    if len(data) >= _PNG_HEADER.size and data.startswith(_PNG_MAGIC):
        check_image_size(*_PNG_HEADER.unpack_from(data)[1:])
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise DamagedImage("the image is damaged, or is no JPEG, PNG or TIFF")
    return image
