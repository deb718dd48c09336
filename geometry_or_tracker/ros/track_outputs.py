"""Where the tracker node's results go: the topic, the markers and the log."""

import time
from pathlib import Path

from rclpy.node import Node
from visualization_msgs.msg import MarkerArray

from geometry_or_tracker.msg import TrackArray

from ..track import Tracks
from . import convert, names, qos
from .node import ERROR, OK, Status
from .recorder import Recorder
from .trails import Trails


class TrackOutputs:
    """A full disk ends a replay, which can be run again. Live, tracking goes on and the frames lost are counted."""

    def __init__(self, node: Node, record: Path | None, trail: int, live: bool) -> None:
        self.recorder = Recorder(record) if record else None
        self._node, self._live = node, live
        self._epoch, self._trails = time.time_ns(), Trails(trail)  # by the clock, so that no restart repeats it
        self._recorded, self._unrecorded, self._failure = 0, 0, ""
        self._tracks = node.create_publisher(TrackArray, names.TRACKS, qos.RESULTS)
        self._markers = node.create_publisher(MarkerArray, names.TRAILS, qos.RESULTS)

    def publish(self, tracks: Tracks, frame: int) -> None:
        """One instant."""
        self._record(tracks, frame)
        self._tracks.publish(convert.tracks_message(tracks, self._epoch))
        if self._markers.get_subscription_count():
            self._markers.publish(self._trails.draw(tracks))
        else:
            self._trails.skip()

    def new_epoch(self) -> None:
        """Every track so far has ended."""
        self._epoch += 1
        self._trails.skip()

    def statuses(self) -> list[Status]:
        """Of the log, if there is one."""
        values: dict[str, object] = {"frames": self._recorded, "lost": self._unrecorded}
        status = Status(ERROR if self._failure else OK, self._failure or "recording", values, "record")
        return [status] if self.recorder else []

    def close(self) -> None:
        """Finish the log. OSError if it lacks frames."""
        if self.recorder:
            self._node.get_logger().info(self.recorder.finish())
        if self._unrecorded:
            raise OSError(f"{self._unrecorded} frames are missing from the log, because the disk did not take them")

    def _record(self, tracks: Tracks, frame: int) -> None:
        if self.recorder is None:
            return
        try:
            self.recorder.append(tracks, frame)
            self._recorded, self._failure = self._recorded + 1, ""
        except OSError as error:
            if not self._live:
                raise
            self._unrecorded += 1
            self._failure = f"tracks are not being recorded until there is room again: {error}"
