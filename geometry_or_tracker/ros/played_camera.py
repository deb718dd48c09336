"""One camera's topics in a replay."""

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from ..geometry import Camera, View
from ..recordings import messages
from ..recordings.images import JpegView
from . import convert, qos
from .cameras import camera_topics
from .tracks import flat

INFO_PERIOD_NS = 10**9


class PlayedCamera:
    """Where frames are `announced`, large JPEGs travel undecoded, so that the lifter shrinks them as `track` does."""

    def __init__(self, node: Node, name: str, camera: Camera, announced: bool) -> None:
        namespace = camera_topics(name).namespace
        kinds = {
            messages.COLOR_TOPIC: Image,
            messages.DEPTH_TOPIC: Image,
            messages.INFO_TOPIC: CameraInfo,
            messages.DEPTH_INFO_TOPIC: CameraInfo,
            messages.JPEG_TOPIC: CompressedImage,
            messages.MASK_TOPIC: Image,
        }
        self._to = {
            topic: node.create_publisher(kind, f"{namespace}/{topic}", qos.REPLAYED_IMAGES)
            for topic, kind in kinds.items()
        }
        self._camera, self._frame = camera, f"{messages.camera_namespace(name)}_rgb_camera_link"
        self._jpeg: bool | None = None if announced else False
        self._described_ns = -INFO_PERIOD_NS

    def sends_jpeg(self, view: View) -> bool:
        """The first view decides, as subscribers keep to one topic."""
        if self._jpeg is None:
            self._jpeg = isinstance(view, JpegView) and view.shrink > 1
        return self._jpeg

    def publish(self, stamp_ns: int, view: View) -> None:
        """CameraInfo and any mask go first, so that they are there when the images are."""
        header = convert.header(stamp_ns, self._frame)
        if stamp_ns - self._described_ns >= INFO_PERIOD_NS:
            self._described_ns = stamp_ns
            self._to[messages.INFO_TOPIC].publish(info := convert.info_message(header, self._camera))
            if view.depth.shape[::-1] == view.size:  # else it would not describe the depth image
                self._to[messages.DEPTH_INFO_TOPIC].publish(info)
        if view.mask is not None:
            self._to[messages.MASK_TOPIC].publish(convert.image_message(header, messages.mask_fields(view.mask)))
        if self.sends_jpeg(view):
            fields = messages.jpeg_fields(view)
            jpeg = CompressedImage(header=header, format=fields["format"], data=flat(fields["data"]))
            self._to[messages.JPEG_TOPIC].publish(jpeg)
        if not self._jpeg or self._to[messages.COLOR_TOPIC].get_subscription_count():
            fields = messages.color_fields(view.whole().color, alpha=False)
            self._to[messages.COLOR_TOPIC].publish(convert.image_message(header, fields))
        self._to[messages.DEPTH_TOPIC].publish(convert.image_message(header, messages.depth_fields(view.depth)))
