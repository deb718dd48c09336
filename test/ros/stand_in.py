"""Publishers that behave as camera drivers are documented to. They use none of our code, and no torch.

As a program it stands in for any of the drivers' executables: STAND_IN names an npz from `save_scene`, and it logs how
it was started.
"""

import json
import os
import signal
import time
from array import array
from dataclasses import dataclass, replace

import cv2
import numpy as np
import rclpy
from geometry_msgs.msg import TransformStamped
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

RELIABLE, LATCHED = QoSProfile(depth=1), QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_FROM_RGB = {"bgra8": cv2.COLOR_RGB2BGRA, "bgr8": cv2.COLOR_RGB2BGR}


@dataclass(frozen=True)
class Style:
    """By default the stock Azure Kinect driver, every instance of which has the same frame id."""

    topics: tuple = ("rgb/image_raw", "depth_to_rgb/image_raw", "rgb/camera_info")
    frames: tuple = ("rgb_camera_link", "rgb_camera_link")
    color: str = "bgra8"
    depth: str = "16UC1"
    depth_step: int = 1  # 2 for half the colour's size
    padding: int = 0  # bytes after each row
    lens_model: str = "rational_polynomial"
    info_once: bool = False
    best_effort: bool = False


KINECT = Style()
KINECT_JPEG = Style(("rgb/image_raw/compressed", *KINECT.topics[1:]), color="jpeg")
FEMTO = Style(
    ("color/image_raw", "depth/image_raw", "color/camera_info"),
    ("color_optical_frame",) * 2,
    "rgb8",
    lens_model="plumb_bob",
)
FEMTO_UNREGISTERED = replace(FEMTO, frames=("color_optical_frame", "depth_optical_frame"))
ODD = Style(color="bgr8", depth="32FC1", depth_step=2, padding=12, info_once=True, best_effort=True)


class Driver:
    """One camera. `spoil` may change each colour message, or drop it by returning None."""

    def __init__(self, node, namespace, K, dist, style=KINECT):
        self.style, self.spoil, self._described = style, lambda message: message, False
        self._K, self._dist = np.asarray(K), np.asarray(dist)
        color, depth, info = (f"{namespace}/{topic}" for topic in style.topics)
        profile = qos_profile_sensor_data if style.best_effort else RELIABLE
        self.color = node.create_publisher(CompressedImage if style.color == "jpeg" else Image, color, profile)
        self.depth = node.create_publisher(Image, depth, profile)
        self._info = node.create_publisher(CameraInfo, info, LATCHED if style.info_once else profile)

    def publish(self, stamp_ns, rgb, metres):
        """Depth is exposed a little before colour, and CameraInfo follows the images."""
        color_frame, depth_frame = self.style.frames
        self.depth.publish(self._depth_message(header(stamp_ns - 200_000, depth_frame), metres))
        if message := self.spoil(self._color_message(header(stamp_ns, color_frame), rgb)):
            self.color.publish(message)
        if not (self.style.info_once and self._described):
            lens = {"distortion_model": self.style.lens_model, "k": self._K.ravel().tolist(), "d": self._dist.tolist()}
            size = {"height": rgb.shape[0], "width": rgb.shape[1]}
            self._info.publish(CameraInfo(header=header(stamp_ns, color_frame), **size, **lens))
            self._described = True

    def _color_message(self, head, rgb):
        if self.style.color == "jpeg":
            data = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 98])[1].tobytes()
            return CompressedImage(header=head, format="bgra8; jpeg compressed bgr8", data=array("B", data))
        pixels = cv2.cvtColor(rgb, _FROM_RGB[self.style.color]) if self.style.color in _FROM_RGB else rgb
        return image(head, pixels, self.style.color, self.style.padding)

    def _depth_message(self, head, metres):
        metres = metres[:: self.style.depth_step, :: self.style.depth_step]
        if self.style.depth == "16UC1":
            return image(head, np.rint(metres * 1000).astype("<u2"), "16UC1", self.style.padding)
        return image(head, np.where(metres > 0, metres, np.nan).astype("<f4"), "32FC1", self.style.padding)


def header(stamp_ns, frame=""):
    return Header(stamp=Time(nanoseconds=stamp_ns).to_msg(), frame_id=frame)


def image(head, pixels, encoding, padding=0):
    rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    size = {"height": pixels.shape[0], "width": pixels.shape[1], "step": rows.shape[1]}
    return Image(header=head, encoding=encoding, data=array("B", rows.tobytes()), **size)


def ticks(period):
    """Stamps as regular as a sensor's, and the same in every process. A late caller misses some."""
    period_ns = round(period * 1e9)
    while True:
        due_ns = (time.time_ns() // period_ns + 1) * period_ns
        time.sleep(max(0, due_ns - time.time_ns()) / 1e9)
        yield due_ns


def save_scene(path, rig, frames):
    """One instant, for the program."""
    arrays = {}
    for name, camera in rig.cameras.items():
        view = frames.views[name]
        arrays |= {f"{name}_{key}": value for key, value in [("K", camera.K), ("dist", camera.dist)]}
        arrays |= {f"{name}_color": view.color, f"{name}_depth": view.depth}
    np.savez(path, **arrays)
    return str(path)


def main():
    interrupts = []
    signal.signal(signal.SIGINT, lambda *_: interrupts.append(signal.signal(signal.SIGINT, signal.SIG_IGN)))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("driver", automatically_declare_parameters_from_overrides=True)
    given = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
    given |= {"node": node.get_fully_qualified_name(), "tf": node.resolve_topic_name("/tf_static"), "pid": os.getpid()}
    print("started", json.dumps(given | {"profile": os.environ.get("FASTRTPS_DEFAULT_PROFILES_FILE")}), flush=True)
    link = TransformStamped(header=header(0, "depth_camera_link"), child_frame_id="rgb_camera_link")
    node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=[link]))
    scene, name = dict(np.load(os.environ["STAND_IN"])), node.get_namespace().strip("/")
    names = [key[:-2] for key in scene if key.endswith("_K") and name in ("", key[:-2])]
    seen = ""
    drivers = {name: Driver(node, f"/{name}", scene[f"{name}_K"], scene[f"{name}_dist"]) for name in names}
    for stamp_ns in ticks(0.25):
        if interrupts:
            return rclpy.shutdown()
        if node.count_publishers("/geometry_or_tracker/color_cloud") and not seen:
            print(seen := "it sees the graph", flush=True)
        for name, driver in drivers.items():
            driver.publish(stamp_ns, scene[f"{name}_color"], scene[f"{name}_depth"])


if __name__ == "__main__":
    main()
