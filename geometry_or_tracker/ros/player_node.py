"""The player node: any recording, published as the Azure Kinect driver would."""

import time
from contextlib import closing
from dataclasses import dataclass

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image

from geometry_or_tracker.msg import ReplayFrame

from ..geometry import Camera, FrameSet, InputError, View
from ..recordings import Recording, open_recording
from ..recordings.messages import DEPTH_INFO_TOPIC, camera_namespace, color_fields, depth_fields, stamp_ns
from ..settings import Settings, setting
from . import convert, names, qos
from .cameras import camera_topics, refuse_clashes
from .node import OK, Stage, Status
from .work import Lifetime

PROGRESS_PERIOD = 5.0  # seconds


@dataclass(frozen=True)
class PlayerSettings(Settings):
    """What to play, and how fast."""

    recording: str = setting("", "a frames folder or a bag")
    rate: float = setting(1.0, "times the recorded speed, at most; 0 for no limit", (0.0, 1000.0))
    wait: str = setting(
        "never",
        "for the tracker: always (lossless), at the ends (the first and the last frame), or never (like a camera)",
        choices=("always", "ends", "never"),
    )


class Driver:
    """One camera's topics."""

    def __init__(self, node: Node, name: str, camera: Camera, profile: QoSProfile) -> None:
        topics = camera_topics(name)
        self._camera, self._frame = camera, f"{camera_namespace(name)}_rgb_camera_link"
        self._color = node.create_publisher(Image, topics.color, profile)
        self._depth = node.create_publisher(Image, topics.depth, profile)
        self._info = node.create_publisher(CameraInfo, topics.info, profile)
        self._depth_info = node.create_publisher(CameraInfo, camera_topics(name, info=DEPTH_INFO_TOPIC).info, profile)

    def publish(self, stamp_ns: int, view: View) -> None:
        """CameraInfo goes first, so that it is there when the images are."""
        header = convert.header(stamp_ns, self._frame)
        info = convert.info_message(header, self._camera)
        self._info.publish(info)
        if view.depth.shape == view.color.shape[:2]:  # else it would not describe the depth image
            self._depth_info.publish(info)
        self._color.publish(convert.image_message(header, color_fields(view.color)))
        self._depth.publish(convert.image_message(header, depth_fields(view.depth)))


class PlayerNode(Stage):
    """Ends its process when the recording is over."""

    SETTINGS = (PlayerSettings,)

    def __init__(self, life: Lifetime) -> None:
        super().__init__("player", life)
        self._options = self.settings(PlayerSettings)
        if not self._options.recording:
            raise InputError("set `recording` to a frames folder or a bag")
        self._recording = open_recording(self._options.recording)
        cameras = self._recording.rig.cameras
        refuse_clashes(map(camera_topics, cameras))
        self._drivers = {name: Driver(self, name, camera, qos.REPLAYED_IMAGES) for name, camera in cameras.items()}
        self._announcements = self.create_publisher(ReplayFrame, names.REPLAY_FRAME, qos.REPLAY_FRAMES)
        self._time = self.create_publisher(Clock, "/clock", 10)
        self._played, self._done_ns = 0, -1
        self.create_subscription(ReplayFrame, names.REPLAY_DONE, self._on_done, qos.LATCHED)
        self.every(PROGRESS_PERIOD, lambda: self.get_logger().info(self.statuses()[0].message))
        self.worker(self._play, 1).put(self._recording)

    def statuses(self) -> list[Status]:
        waiting = self._options.wait != "never" and self._done_ns < 0
        message = (
            "waiting for the rig and the tracker" if waiting else f"frame {self._played} of {len(self._recording)}"
        )
        return [Status(OK, message, {"played": self._played, "frames": len(self._recording)})]

    def close(self) -> None:
        for publisher in self.publishers if self._played == len(self._recording) else ():
            publisher.wait_for_all_acked(Duration(seconds=0.5))

    def _on_done(self, done: ReplayFrame) -> None:
        self._done_ns = stamp_ns(done.header)
        self.life.notify()

    def _play(self, recording: Recording) -> None:
        wait, rate = self._options.wait, self._options.rate
        self.life.sleep_until(time.monotonic() + (qos.DISCOVERY if wait == "never" else 0))
        due, cameras = time.monotonic(), set[str]()
        with closing(recording.frames()) as sets:
            for index, frames in enumerate(sets):
                if wait == "always":  # a frame with other cameras than the last could overtake it
                    self._await(index - (qos.IN_FLIGHT if frames.views.keys() == cameras else 1))
                if index and rate:
                    period = (frames.stamp_ns - recording.stamps_ns[index - 1]) / 1e9 / rate
                    due = max(due + period, time.monotonic() - period)  # after a delay, no burst to catch up
                    self.life.sleep_until(due)
                self._publish(index, frames)
                cameras = set(frames.views)
                if wait != "never" and index in (0, len(recording) - 1):
                    self._await(index)
                    due = time.monotonic()
        self.get_logger().info(f"played all {len(recording)} frames")
        self.life.end()

    def _publish(self, index: int, frames: FrameSet) -> None:
        self.life.check()
        header = convert.header(frames.stamp_ns)
        self._time.publish(Clock(clock=header.stamp))
        self._announcements.publish(ReplayFrame(header=header, index=index, cameras=list(frames.views)))
        for name, view in frames.views.items():
            self._drivers[name].publish(frames.stamp_ns, view)
        self._played = index + 1

    def _await(self, index: int) -> None:
        """Until the tracker has finished this frame."""
        self.life.wait(lambda: index < 0 or self._done_ns >= self._recording.stamps_ns[index])
