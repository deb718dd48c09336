"""The motion node: TrackArray in, Motion out. It is also the example of a consumer, so it is plain rclpy."""

import csv
import signal
from threading import Event
from types import SimpleNamespace

import numpy as np
import rclpy
from numpy.typing import NDArray
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.exceptions import InvalidParameterTypeException
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from geometry_or_tracker.msg import Motion as MotionMessage
from geometry_or_tracker.msg import Movers as MoversMessage
from geometry_or_tracker.msg import TrackArray

from ..motion import JITTER, REST_AFTER, MotionMeter, Movers
from . import names, qos
from .tracks import flat, unpack_tracks

_PARAMETERS = {
    "pairs": ([""], "whose distances to publish: two labels or #ids each, such as 'saw,table'"),
    "jitter": (JITTER, "metres that a thing at rest may seem to move"),
    "rest_after": (REST_AFTER, "seconds within the jitter that count as rest"),
}


class MotionNode(Node):
    """Publishes one Motion for each TrackArray."""

    def __init__(self) -> None:
        super().__init__("motion", namespace=names.NAMESPACE)
        for name, (default, help) in _PARAMETERS.items():
            self.declare_parameter(name, default, ParameterDescriptor(description=help, read_only=True))
        if unknown := [name for name in self._parameter_overrides if not self.has_parameter(name)]:
            raise ValueError(f"unknown parameter {unknown[0]!r}; expected one of {', '.join(_PARAMETERS)}")
        pairs, jitter, rest_after = (self.get_parameter(name).value for name in _PARAMETERS)
        self._pairs = [pair for pair in pairs or () if pair]
        self._meter = MotionMeter(list(csv.reader(self._pairs, skipinitialspace=True)), jitter, rest_after)
        self._epoch = None
        self._publisher = self.create_publisher(MotionMessage, names.MOTION, qos.RESULTS)
        self.create_subscription(TrackArray, names.TRACKS, self._on_tracks, qos.RESULTS)

    def _on_tracks(self, message: TrackArray) -> None:
        if message.epoch != self._epoch:  # a loop, a seek or a new tracker: ids may be used again
            self._epoch = message.epoch
            self._meter.restart()
        tracks = SimpleNamespace(**unpack_tracks(message))
        motion = self._meter.step(tracks)
        labelled = np.flatnonzero([bool(label) for label in tracks.labels])
        self._publisher.publish(
            MotionMessage(
                header=message.header,
                labels=[tracks.labels[row] for row in labelled],
                tracks=_movers_message(motion.tracks, labelled),
                bodies=_movers_message(motion.bodies, slice(None)),
                pairs=self._pairs,
                distances=flat(motion.distances, "f"),
            )
        )


def _movers_message(movers: Movers, rows: NDArray[np.intp] | slice) -> MoversMessage:
    codes = {"ids": "I", "speeds": "f", "path_lengths": "d", "rest_times": "d", "followed_times": "d"}
    return MoversMessage(**{name: flat(getattr(movers, name)[rows], code) for name, code in codes.items()})


def main() -> int:
    """Run until Ctrl-C. A bad parameter is one line in the log."""
    stopped = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = MotionNode()
    except (ValueError, InvalidParameterTypeException) as error:
        get_logger("motion").fatal(str(error))
        return 1
    while not stopped.is_set():
        rclpy.spin_once(node, timeout_sec=0.1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # launch passes on the terminal's Ctrl-C as a second one
    node.destroy_node()
    rclpy.shutdown()
    return 0
