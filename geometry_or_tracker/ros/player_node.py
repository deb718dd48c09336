"""The player node: any recording, published as the Azure Kinect driver would."""

import json
import time
from bisect import bisect_left
from collections import deque
from contextlib import closing
from dataclasses import dataclass

from rclpy.duration import Duration
from rosgraph_msgs.msg import Clock
from std_msgs.msg import String
from std_srvs.srv import SetBool

from geometry_or_tracker.msg import ReplayFrame
from geometry_or_tracker.srv import Seek

from ..geometry import FrameSet, InputError
from ..recordings import Recording, open_recording
from ..recordings.bag_topics import LABELS_TOPIC
from ..recordings.messages import stamp_ns
from ..recordings.recording import DEFAULT_FPS
from ..settings import Settings, setting
from . import convert, names, qos
from .cameras import camera_topics, refuse_clashes
from .node import OK, WARN, Stage, Status
from .played_camera import PlayedCamera
from .work import Lifetime

PROGRESS_PERIOD = 5.0  # seconds


@dataclass(frozen=True)
class PlayerSettings(Settings):
    """What to play, and how fast."""

    recording: str = setting("", "a frames folder, a bag or an MM-OR take")
    rate: float = setting(1.0, "times the recorded speed, at most; 0 for no limit", (0.0, 1000.0))
    wait: str = setting(
        "never",
        "for the tracker: always (lossless), at the ends (the first and the last frame), or never (like a camera)",
        choices=("always", "ends", "never"),
    )
    start: float = setting(0.0, "seconds after the recording's first frame at which to begin", (0.0, 1e9))
    loop: bool = setting(False, "after the last frame, go on from `start`")


class PlayerNode(Stage):
    """Ends its process when the recording is over. Its stamps never go back: after a seam they are shifted."""

    SETTINGS = (PlayerSettings,)

    def __init__(self, life: Lifetime) -> None:
        super().__init__("player", life)
        self._options = self.settings(PlayerSettings)
        if not self._options.recording:
            raise InputError("set `recording` to a frames folder, a bag or an MM-OR take")
        self._recording = open_recording(self._options.recording)
        self._start = frame_at(self._recording, self._options.start)
        cameras, announced = self._recording.rig.cameras, self._options.wait != "never"
        refuse_clashes(map(camera_topics, cameras))
        self._cameras = {name: PlayedCamera(self, name, camera, announced) for name, camera in cameras.items()}
        self._announcements = self.create_publisher(ReplayFrame, names.REPLAY_FRAME, qos.REPLAY_FRAMES)
        self._time = self.create_publisher(Clock, "/clock", 10)
        self.create_publisher(String, LABELS_TOPIC, qos.LATCHED).publish(
            String(data=json.dumps(self._recording.labels))
        )
        self._played, self._segment, self._done_ns, self._paused, self._over = 0, 0, -1, False, False
        self._sent_ns = deque([-1] * qos.IN_FLIGHT, qos.IN_FLIGHT)  # the latest frames' stamps
        self._sought = deque[int](maxlen=1)  # the frame to go on from
        self.create_subscription(ReplayFrame, names.REPLAY_DONE, self._on_done, qos.LATCHED)
        self.create_service(Seek, "replay/seek", self._on_seek)
        self.create_service(SetBool, "replay/pause", self._on_pause)
        self.every(PROGRESS_PERIOD, lambda: self.get_logger().info(self.statuses()[0].message))
        self.worker(self._play, 1).put(self._start)

    def statuses(self) -> list[Status]:
        frames, losses = len(self._recording), self._recording.losses()
        message = f"frame {self._played} of {frames}" + ", paused" * self._paused + f"; {losses}" * bool(losses)
        if self._options.wait != "never" and self._done_ns < 0:
            message = "waiting for the rig and the tracker"
        values: dict[str, object] = {"played": self._played, "frames": frames, "segment": self._segment}
        return [Status(WARN if losses else OK, message, values | {"corrupt views": len(self._recording.skipped)})]

    def close(self) -> None:
        for publisher in self.publishers if self._over else ():
            publisher.wait_for_all_acked(Duration(seconds=0.5))

    def _on_done(self, done: ReplayFrame) -> None:
        self._done_ns = stamp_ns(done.header)
        self.life.notify()

    def _on_seek(self, request: Seek.Request, response: Seek.Response) -> Seek.Response:
        try:
            response.frame, response.success = frame_at(self._recording, request.seconds), True
            self._sought.append(response.frame)
            self.life.notify()
        except InputError as error:
            response.message = str(error)
        return response

    def _on_pause(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self._paused, response.success, response.message = request.data, True, f"after {self._played} frames"
        self.life.notify()
        return response

    def _play(self, first: int) -> None:
        self.life.sleep_until(time.monotonic() + (qos.DISCOVERY if self._options.wait == "never" else 0))
        self._play_segment(first)
        while self._sought or self._options.loop:
            self._segment += 1
            self._play_segment(self._sought.pop() if self._sought else self._start)
        self.get_logger().info("; ".join(filter(None, ["played to the last frame", self._recording.losses()])))
        self._over = True
        self.life.end()

    def _play_segment(self, first: int) -> None:
        """From frame `first` until the last, or until a seek."""
        recording, wait, rate = self._recording, self._options.wait, self._options.rate
        indices, period_ns = range(first, len(recording)), round(1e9 / (recording.rig.fps or DEFAULT_FPS))
        behind = recording.stamps_ns[first] <= self._sent_ns[-1]
        shift_ns = self._sent_ns[-1] + period_ns - recording.stamps_ns[first] if behind else 0
        due, cameras = time.monotonic(), None
        # A large JPEG is sent as it is, and decoded only to find whether it is corrupt.
        with closing(recording.frames(indices, width=None if wait == "never" else 1, masks=True)) as sets:
            for index, frames in zip(indices, sets, strict=True):
                if wait == "always":  # a frame with other cameras than the last could overtake it
                    self._await(self._sent_ns[0 if frames.views.keys() == cameras else -1])
                if rate and (index > first or self._segment):
                    period = (frames.stamp_ns - recording.stamps_ns[index - 1] if index > first else period_ns) / 1e9
                    due = max(due + period / rate, time.monotonic() - period / rate)  # no burst after a delay
                if not self._until(due):
                    return
                self._publish(index, frames.stamp_ns + shift_ns, frames)
                cameras = set(frames.views)
                if wait != "never" and index in (first, indices[-1]):
                    self._await(self._sent_ns[-1])
                    due = time.monotonic()

    def _until(self, due: float) -> bool:
        """Wait for a frame's time, and for the end of a pause. False after a seek."""
        self.life.wait(lambda: self._sought, due - time.monotonic())
        self.life.wait(lambda: self._sought or not self._paused)
        return not self._sought

    def _publish(self, index: int, at_ns: int, frames: FrameSet) -> None:
        header, views = convert.header(at_ns), frames.views
        self._time.publish(Clock(clock=header.stamp))
        frame = ReplayFrame(header=header, segment=self._segment, index=index, cameras=list(views))
        frame.jpeg = [name for name, view in views.items() if self._cameras[name].sends_jpeg(view)]
        frame.masks = [name for name, view in views.items() if view.mask is not None]
        frame.last = index == len(self._recording) - 1 and not self._options.loop
        self._announcements.publish(frame)
        for name, view in views.items():
            self._cameras[name].publish(at_ns, view)
        self._sent_ns.append(at_ns)
        self._played = index + 1

    def _await(self, at_ns: int) -> None:
        """Until the tracker has finished the frame with this stamp."""
        self.life.wait(lambda: self._done_ns >= at_ns)


def frame_at(recording: Recording, seconds: float) -> int:
    """The first frame that is no earlier than `seconds` after the recording's first, to the millisecond."""
    first, length = recording.stamps_ns[0], (recording.stamps_ns[-1] - recording.stamps_ns[0]) / 1e9
    if not 0 <= seconds < length + 5e-4:
        raise InputError(f"{seconds:g} s is outside the recording, whose frames are at 0 to {length:.3f} s")
    return bisect_left(recording.stamps_ns, first + round((seconds - 5e-4) * 1e9))
