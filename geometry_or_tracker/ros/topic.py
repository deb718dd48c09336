"""A subscription to a driver's topic that takes whatever the driver offers."""

import time
from typing import Any

from message_filters import SimpleFilter
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from . import transport

QUIET = 1.0  # seconds without a message, after which the publishers are looked at again


class Topic(SimpleFilter):
    """A message_filters source that counts its messages and remembers the latest. `raw` ones stay serialized."""

    def __init__(self, node: Node, kind: type, name: str, profile: QoSProfile, raw: bool = False) -> None:
        super().__init__()
        self.kind = CompressedImage if name.endswith(("/compressed", "/compressedDepth")) else kind
        self.name, self.count, self.heard = name, 0, -float("inf")
        self.latest: Any = None
        self._node, self._profile, self._raw = node, profile, raw
        self._subscription = node.create_subscription(self.kind, name, self._receive, profile, raw=raw)

    def match_publishers(self) -> None:
        """A reliable subscriber hears nothing from a best-effort publisher, nor a volatile one what was latched."""
        if time.monotonic() - self.heard < QUIET:
            return
        kind, name = self._source()
        offered = [found.qos_profile for found in self._node.get_publishers_info_by_topic(name)]
        profile = QoSProfile(depth=self._profile.depth)
        if any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offered):
            profile.reliability = ReliabilityPolicy.BEST_EFFORT
        if kind is CameraInfo and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offered):
            profile.durability = DurabilityPolicy.TRANSIENT_LOCAL
        if offered and (name, profile) != (self.name, self._profile):
            self._node.destroy_subscription(self._subscription)
            self.kind, self.name, self._profile = kind, name, profile
            self._subscription = self._node.create_subscription(kind, name, self._receive, profile, raw=self._raw)

    @property
    def is_published(self) -> bool:
        """Whether some node offers it."""
        return bool(self._node.count_publishers(self.name))

    def why_silent(self) -> str:
        """What would make messages come."""
        if not self.is_published:
            return f"nobody publishes {self.name}"
        return f"{self.name} has a publisher, but nothing arrives; if the camera is running, {transport.advice()}"

    def _source(self) -> tuple[type, str]:
        """A Kinect that is set to JPEG has the compressed topic in place of the raw one."""
        compressed = f"{self.name}/compressed"
        if self.kind is Image and not self.is_published and self._node.count_publishers(compressed):
            return CompressedImage, compressed
        return self.kind, self.name

    def _receive(self, message: Any) -> None:
        self.latest, self.heard, self.count = message, time.monotonic(), self.count + 1
        self.signalMessage(message)
