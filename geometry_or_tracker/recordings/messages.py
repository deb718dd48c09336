"""sensor_msgs to arrays and back. Only fields are read, so rclpy and rosbags messages both fit and no ROS is needed."""

import re
import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import Camera, InputError, View
from ..geometry.frames import Mask
from ..geometry.rig import check_image_size
from . import images
from .images import DamagedImage
from .recording import check_depth_unit

# The Azure Kinect driver's topics, under /<camera>/.
COLOR_TOPIC = "rgb/image_raw"
JPEG_TOPIC = "rgb/image_raw/compressed"  # in place of COLOR_TOPIC
DEPTH_TOPIC = "depth_to_rgb/image_raw"
INFO_TOPIC = "rgb/camera_info"
DEPTH_INFO_TOPIC = "depth_to_rgb/camera_info"
MASK_TOPIC = "mask"  # not the driver's

_COLOR_ENCODINGS = {  # channels, and the conversion to RGB
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgb8": (3, None),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "8UC4": (4, cv2.COLOR_BGRA2RGB),  # cv_bridge's names, for OpenCV's order
    "8UC3": (3, cv2.COLOR_BGR2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
}
_DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_MASK_ENCODINGS = {"mono8": "u1", "8UC1": "u1", "mono16": "u2", "16UC1": "u2", "32SC1": "i4"}
_FISHEYE_MODELS = ("equidistant", "fisheye", "kannala")
_COMPRESSED_DEPTH_HEADER = struct.Struct("<4xff")  # what compressed_depth_image_transport puts before the PNG


def camera_namespace(name: str) -> str:
    """A camera's name as one part of a topic, which allows fewer characters than a folder does."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    return plain if plain[:1].isalpha() else f"camera_{plain}".rstrip("_")


def stamp_ns(header: Any) -> int:
    """The time of a std_msgs/Header."""
    return int(header.stamp.sec) * 10**9 + int(header.stamp.nanosec)


def decode_view(color: Any, depth: Any, width: int | None = None) -> View:
    """One camera's pair of messages. With `width`, a large JPEG may come out smaller, but at least that wide."""
    check_depth_unit(metres := decode_depth(depth))
    if hasattr(color, "format"):
        return images.view_from_compressed(bytes(color.data), metres, width)
    return View(decode_color(color), metres)


def decode_color(message: Any) -> NDArray[np.uint8]:
    """[H, W, 3] RGB from an Image or a CompressedImage."""
    if hasattr(message, "format"):
        return images.decompress_color(bytes(message.data))
    if message.encoding not in _COLOR_ENCODINGS:
        raise InputError(f"colour encoding {message.encoding!r} is not one of {', '.join(_COLOR_ENCODINGS)}")
    channels, conversion = _COLOR_ENCODINGS[message.encoding]
    pixels = _pixels(message, "u1", channels)
    if channels == 2 and message.width % 2:
        raise InputError(f"a {message.encoding} image cannot be {message.width} pixels wide")
    return pixels.copy() if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion), np.uint8)


def decode_depth(message: Any) -> NDArray[np.float32]:
    """[h, w] metres, 0 = none, from an Image (16-bit millimetres or float metres) or a PNG CompressedImage."""
    if hasattr(message, "format"):
        return _compressed_depth(message.format, bytes(message.data))
    if message.encoding not in _DEPTH_ENCODINGS:
        raise InputError(f"depth encoding {message.encoding!r} is not one of {', '.join(_DEPTH_ENCODINGS)}")
    values = _pixels(message, _DEPTH_ENCODINGS[message.encoding], 1)[..., 0]
    if values.dtype.kind == "u":
        return images.from_millimetres(values)
    return np.where(np.isfinite(values) & (values > 0), values, 0).astype(np.float32)


def decode_mask(message: Any) -> Mask:
    """Class numbers from an Image of one channel, or a PNG CompressedImage."""
    if hasattr(message, "format"):
        return images.decompress_mask(bytes(message.data))
    if message.encoding not in _MASK_ENCODINGS:
        raise InputError(f"mask encoding {message.encoding!r} is not one of {', '.join(_MASK_ENCODINGS)}")
    kind = _MASK_ENCODINGS[message.encoding]
    return _pixels(message, kind, 1)[..., 0].astype(kind)


def camera_from_info(message: Any, rectified: bool = False) -> Camera:
    """The lens of a CameraInfo. Drivers label 8 coefficients plumb_bob too, so their number decides the model.

    For `rectified` images it is the pinhole of P.
    """
    if rectified and message.p[0] > 0:
        pinhole = Camera(int(message.width), int(message.height), np.reshape(message.p, (3, 4))[:, :3])
        return _cropped_and_binned(pinhole, message)
    if message.distortion_model.lower().startswith(_FISHEYE_MODELS):
        raise InputError(
            f"the fisheye lens model {message.distortion_model!r} is not supported; "
            "publish undistorted images, or calibrate with rational_polynomial"
        )
    camera = Camera(int(message.width), int(message.height), np.reshape(message.k, (3, 3)), np.asarray(message.d))
    return _cropped_and_binned(camera, message)


def color_fields(rgb: NDArray[np.uint8], alpha: bool = True) -> dict[str, Any]:
    """The fields of an Image, but for its header: bgra8 as the Kinect driver sends, or without `alpha` rgb8."""
    return _image_fields(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA), "bgra8") if alpha else _image_fields(rgb, "rgb8")


def jpeg_fields(view: View) -> dict[str, Any]:
    """The fields of a CompressedImage, but for its header, as the Kinect driver sends colour as JPEG."""
    return {"format": "bgra8; jpeg compressed bgr8", "data": np.frombuffer(images.color_as_jpeg(view), np.uint8)}


def mask_fields(mask: Mask) -> dict[str, Any]:
    """The fields of an Image, but for its header."""
    mask = images.compact_mask(mask)
    return _image_fields(mask, f"mono{8 * mask.itemsize}")


def depth_fields(depth: NDArray[np.float32]) -> dict[str, Any]:
    """The fields of an Image, but for its header, as the Kinect driver sends depth."""
    return _image_fields(images.to_millimetres(depth).astype("<u2", copy=False), "16UC1")


def info_fields(camera: Camera) -> dict[str, Any]:
    """The fields of a CameraInfo, but for its header, binning and region. d, k, r and p are lists of floats."""
    return {
        "height": camera.height,
        "width": camera.width,
        "distortion_model": "rational_polynomial",
        "d": camera.dist.tolist(),
        "k": camera.K.ravel().tolist(),
        "r": np.eye(3).ravel().tolist(),
        "p": np.pad(camera.K, ((0, 0), (0, 1))).ravel().tolist(),
    }


def _compressed_depth(kind: str, data: bytes) -> NDArray[np.float32]:
    """The compressedDepth transport stores float depth z as a / z + b."""
    if "rvl" in kind:
        raise InputError(f"depth compressed as {kind!r} is not supported; use the raw topic or PNG")
    if "compressedDepth" not in kind:
        return images.decompress_depth(data)
    values = images.decompress_16_bits(data[_COMPRESSED_DEPTH_HEADER.size :])
    if not kind.startswith("32FC1"):
        return images.from_millimetres(values)
    a, b = _COMPRESSED_DEPTH_HEADER.unpack_from(data)
    return np.divide(a, values - b, out=np.zeros(values.shape, np.float32), where=values > max(b, 0))


def _pixels(message: Any, kind: str, channels: int) -> NDArray:
    """[H, W, channels] over the message's own bytes."""
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    height, width, step = int(message.height), int(message.width), int(message.step)
    data, pixel = np.frombuffer(message.data, np.uint8), channels * dtype.itemsize
    if not (height and width) or step < width * pixel or len(data) < height * step:
        raise DamagedImage(f"a {width}x{height} {message.encoding} image with step {step} cannot be {len(data)} bytes")
    check_image_size(width, height)
    return np.ndarray((height, width, channels), dtype, data, strides=(step, pixel, dtype.itemsize))


def _image_fields(image: NDArray, encoding: str) -> dict[str, Any]:
    height, width = image.shape[:2]
    data = image.ravel().view(np.uint8)
    fields = {"height": height, "width": width, "encoding": encoding, "is_bigendian": 0}
    return fields | {"step": len(data) // height, "data": data}


def _cropped_and_binned(full: Camera, info: Any) -> Camera:
    """CameraInfo describes the whole sensor; the images are its region of interest, binned."""
    roi = getattr(info, "roi", None)
    binning = np.maximum([getattr(info, "binning_x", 0), getattr(info, "binning_y", 0)], 1)
    corner, size = np.zeros(2), np.array([full.width, full.height])
    if roi is not None and roi.width and roi.height:
        corner, size = np.array([roi.x_offset, roi.y_offset]), np.array([roi.width, roi.height])
    K = full.K.copy()
    K[:2, 2] -= corner + (binning - 1) / 2
    K[:2] /= binning[:, None]
    width, height = (size // binning).tolist()
    return Camera(width, height, K, full.dist)
