"""One camera's topics, paired by message_filters, and what is wrong with them."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from message_filters import ApproximateTimeSynchronizer
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from ..geometry import View
from ..recordings.messages import decode_color, decode_view, stamp_ns
from . import qos, transport
from .cameras import CameraTopics
from .clocks import REWIND_NS, Cadence
from .topic import Topic

LOSS_WINDOW = 5  # calls of `flaw`, which come once a second
MOST_LOST = 0.25  # share of a camera's images, beyond which it is reported


@dataclass(frozen=True)
class RawView:
    """One camera's messages for one instant. Decoding is left to whoever needs the pixels."""

    color: Image | CompressedImage
    depth: Image | CompressedImage | None
    info: CameraInfo | None  # the latest

    def decode(self, width: int | None = None) -> View:
        """A JPEG may come out as narrow as `width`. InputError if the images cannot be used."""
        if self.depth is not None:
            return decode_view(self.color, self.depth, width)
        color = decode_color(self.color)
        return View(color, np.zeros(color.shape[:2], np.float32))


class Feed:
    """Calls `deliver(camera, stamp_ns, view, now)` for each pair of colour and depth."""

    def __init__(
        self, node: Node, topics: CameraTopics, profile: QoSProfile, slop: float, deliver: Callable[..., None]
    ) -> None:
        self.name, self.pairs, self.paired = topics.name, 0, -float("inf")
        self.info = Topic(node, CameraInfo, topics.info, profile)
        self.images = [Topic(node, Image, name, profile) for name in (topics.color, topics.depth) if name]
        self._camera, self._deliver, self._cadence = topics, deliver, Cadence()
        self._counts: deque[list[int]] = deque(maxlen=LOSS_WINDOW + 1)
        for side, topic in enumerate(self.images):
            topic.registerCallback(self._forget_the_future, side)
        self._pairing = ApproximateTimeSynchronizer(self.images, qos.IMAGES.depth, slop)
        self._pairing.registerCallback(self._pair)

    def trouble(self, timeout: float) -> str:
        """Why no pair has come for `timeout` seconds; empty if one has."""
        since, (color, depth) = time.monotonic() - timeout, (self.images[0], self.images[-1])
        if self.paired > since:
            return ""
        if color.heard < since:
            return color.why_silent()
        if depth.heard < since:
            return depth.why_silent() + ("" if depth.is_published else f"; {self._camera.driver.registration}")
        if refusal := self._unregistered(color.latest, depth.latest):
            return refusal
        apart = abs(stamp_ns(color.latest.header) - stamp_ns(depth.latest.header)) / 1e9
        return self._loss() or f"colour and depth do not pair: their stamps are {apart:.3f} s apart; see pair_slop"

    def flaw(self) -> str:
        """What is wrong although pairs come; empty if nothing is. Call it once a second."""
        self._counts.append([topic.count for topic in (self.images[0], self.images[-1], self.info)])
        return self._loss() or self._cadence.flaw()

    def _loss(self) -> str:
        """The largest messages are lost first, so CameraInfo or else depth shows how many colour images were sent."""
        color, depth, info = np.subtract(self._counts[-1], self._counts[0]) if self._counts else (0, 0, 0)
        sent = info if 2 * info > depth else depth
        if sent - color > max(MOST_LOST * sent, 2):
            return f"{1 - color / sent:.0%} of its colour images are lost on the way; {transport.advice()}"
        return ""

    def _unregistered(self, color: Any, depth: Any) -> str:
        """Drivers give registered depth the colour's frame_id. A Femto keeps the topic's name either way."""
        own, wanted = depth.header.frame_id, color.header.frame_id
        if self._camera.registered or own == wanted or not (own and wanted):
            return ""
        return (
            f"its depth is not registered to colour: it is in the frame {own!r}, not {wanted!r}; "
            f"{self._camera.driver.registration}. If it is registered, give the camera `registered: true`"
        )

    def _forget_the_future(self, message: Any, side: int) -> None:
        """message_filters keeps the highest stamps, so after time goes back it would discard every new message."""
        waiting = self._pairing.queues[side]
        if waiting and max(waiting) > stamp_ns(message.header) + REWIND_NS:
            waiting.clear()

    def _pair(self, color: Any, depth: Any = None) -> None:
        if depth is None or not self._unregistered(color, depth):
            self.pairs, self.paired = self.pairs + 1, time.monotonic()
            self._cadence.add(stamp_ns(color.header))
            self._deliver(self.name, stamp_ns(color.header), RawView(color, depth, self.info.latest), self.paired)
