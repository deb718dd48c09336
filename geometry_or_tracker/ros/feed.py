"""One camera's topics, paired by message_filters."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from message_filters import ApproximateTimeSynchronizer, SimpleFilter
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from ..geometry import View
from ..recordings.messages import decode_color, decode_depth, stamp_ns
from ..recordings.recording import check_depth_unit
from . import qos, transport
from .cameras import CameraTopics
from .grouping import REWIND_NS


@dataclass(frozen=True)
class RawView:
    """One camera's messages for one instant. Decoding is left to whoever needs the pixels."""

    color: Image | CompressedImage
    depth: Image | CompressedImage
    info: CameraInfo | None  # the latest

    def decode(self) -> View:
        """InputError if the images cannot be used."""
        view = View(decode_color(self.color), decode_depth(self.depth))
        check_depth_unit(view.depth)
        return view


class Topic(SimpleFilter):
    """A message_filters source that remembers its latest message, and can follow its publishers' QoS."""

    def __init__(self, node: Node, kind: type, name: str, profile: QoSProfile) -> None:
        super().__init__()
        self.name, self.heard = name, -float("inf")
        self.latest: Any = None
        self._node, self._kind, self._profile = node, kind, profile
        self._subscription = node.create_subscription(kind, name, self._receive, profile)

    def match_publishers(self) -> None:
        """A reliable subscriber hears nothing from a best-effort publisher, nor a volatile one what was latched."""
        offered = [found.qos_profile for found in self._node.get_publishers_info_by_topic(self.name)]
        profile = QoSProfile(depth=self._profile.depth)
        if any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offered):
            profile.reliability = ReliabilityPolicy.BEST_EFFORT
        if self._kind is CameraInfo and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offered):
            profile.durability = DurabilityPolicy.TRANSIENT_LOCAL
        if offered and profile != self._profile:
            self._node.destroy_subscription(self._subscription)
            self._profile = profile
            self._subscription = self._node.create_subscription(self._kind, self.name, self._receive, profile)

    def why_silent(self) -> str:
        """What would make messages come."""
        if not self._node.count_publishers(self.name):
            return f"nobody publishes {self.name}"
        return f"{self.name} has a publisher, but nothing arrives; if the camera is running, {transport.advice()}"

    def _receive(self, message: Any) -> None:
        self.latest, self.heard = message, time.monotonic()
        self.signalMessage(message)


class Feed:
    """Calls `deliver(camera, stamp_ns, view, now)` for each pair of colour and depth."""

    def __init__(
        self, node: Node, topics: CameraTopics, profile: QoSProfile, slop: float, deliver: Callable[..., None]
    ) -> None:
        self.name, self.pairs, self.paired = topics.name, 0, -float("inf")
        self.color = Topic(node, _image_kind(topics.color), topics.color, profile)
        self.depth = Topic(node, _image_kind(topics.depth), topics.depth, profile)
        self.info = Topic(node, CameraInfo, topics.info, profile)
        self._deliver = deliver
        for side, topic in enumerate((self.color, self.depth)):
            topic.registerCallback(self._forget_the_future, side)
        self._pairing = ApproximateTimeSynchronizer([self.color, self.depth], qos.IMAGES.depth, slop)
        self._pairing.registerCallback(self._pair)

    def trouble(self, timeout: float) -> str:
        """Why no pair has come for `timeout` seconds; empty if one has."""
        since = time.monotonic() - timeout
        if self.paired > since:
            return ""
        for topic in (self.color, self.depth):
            if topic.heard < since:
                return topic.why_silent()
        apart = abs(stamp_ns(self.color.latest.header) - stamp_ns(self.depth.latest.header)) / 1e9
        return f"colour and depth do not pair: their latest stamps are {apart:.3f} s apart; see pair_slop"

    def _forget_the_future(self, message: Any, side: int) -> None:
        """message_filters keeps the highest stamps, so after time goes back it would discard every new message."""
        waiting = self._pairing.queues[side]
        if waiting and max(waiting) > stamp_ns(message.header) + REWIND_NS:
            waiting.clear()

    def _pair(self, color: Any, depth: Any) -> None:
        self.pairs, self.paired = self.pairs + 1, time.monotonic()
        self._deliver(self.name, stamp_ns(color.header), RawView(color, depth, self.info.latest), self.paired)


def _image_kind(topic: str) -> type:
    return CompressedImage if topic.endswith(("/compressed", "/compressedDepth")) else Image
