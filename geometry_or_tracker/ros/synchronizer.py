"""Driver topics in, synchronized sets out. The rectifier and the lifter use this, and in one process share one."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from geometry_or_tracker.msg import ReplayFrame

from ..geometry import InputError
from ..recordings.messages import COLOR_TOPIC, JPEG_TOPIC, stamp_ns
from . import names, qos, transport
from .cameras import camera_topics, read_cameras
from .clocks import REWIND_NS, Seams
from .feed import Feed, RawView
from .grouping import AnnouncedSets, LiveSets
from .node import ERROR, OK, WARN, Growth, Stage, StageSettings, Status

EXACT = 1e-6  # seconds of slop for the player's images, whose stamps are equal


@dataclass(frozen=True)
class RawSet:
    """Undecoded views by camera. A camera that delivered nothing is absent."""

    stamp_ns: int  # capture time
    views: dict[str, RawView]
    segment: int = 0  # rises where time jumps


class Synchronizer:
    """Calls its `listeners`, on the executor's thread, with every set. It reports on each camera."""

    def __init__(self, node: Stage) -> None:
        self.listeners: list[Callable[[RawSet], None]] = []
        self.feeds: dict[str, Feed] = {}
        self._node, self._started = node, time.monotonic()
        self._sets, self._last_stamp_ns, self._seams = 0, 0, Seams()
        self._joined: Counter[str] = Counter()
        self._left_out: dict[str, tuple[float, float]] = {}  # when its first and latest views in no set came
        self._rates: dict[str, Growth] = defaultdict(Growth)
        self._grouping: LiveSets | AnnouncedSets
        settings = node.settings(StageSettings)
        if settings.replay:
            self._follow_player()
        elif settings.cameras:
            self._listen(settings.cameras)
        else:
            raise InputError("set `cameras` to a YAML file that lists the cameras, or `replay` to follow the player")
        node.reporters.append(self._statuses)

    def _follow_player(self) -> None:
        self._grouping = grouping = AnnouncedSets(self._emit)
        self._timeout = float("inf")  # the player pauses for as long as the graph needs

        def announced(frame: ReplayFrame) -> None:
            for name in frame.cameras:
                if name not in self.feeds:
                    topics = camera_topics(name, color=JPEG_TOPIC if name in frame.jpeg else COLOR_TOPIC)
                    self.feeds[name] = Feed(self._node, topics, qos.REPLAYED_IMAGES, EXACT, grouping.add)
            grouping.announce(frame.index, stamp_ns(frame.header), frame.cameras, frame.segment)

        self._node.create_subscription(ReplayFrame, names.REPLAY_FRAME, announced, qos.REPLAY_FRAMES)

    def _listen(self, path: str) -> None:
        listed = read_cameras(path)
        cameras, settings = listed.cameras, listed.synchronize
        self._grouping = grouping = LiveSets([camera.name for camera in cameras], settings, self._emit)
        self._timeout = settings.timeout

        def deliver(name: str, stamp_ns: int, view: RawView, now: float) -> None:
            first, latest = self._left_out.get(name, (now, now))
            self._left_out[name] = first if now - latest < settings.timeout else now, now
            grouping.add(name, stamp_ns, view, now)

        self.feeds = {c.name: Feed(self._node, c, qos.IMAGES, settings.pair_slop, deliver) for c in cameras}
        self._node.every(0.1, lambda: grouping.expire(time.monotonic()))
        self._node.every(0.5, self._match_publishers)

    def _match_publishers(self) -> None:
        for feed in self.feeds.values():
            for topic in (*feed.images, feed.info):
                topic.match_publishers()

    def _emit(self, stamp_ns: int, views: dict[str, RawView]) -> None:
        self._sets, self._last_stamp_ns = self._sets + 1, stamp_ns
        self._joined.update(views.keys())
        self._left_out = {name: times for name, times in self._left_out.items() if name not in views}
        raw = RawSet(stamp_ns, views, self._seams.segment(stamp_ns, time.monotonic()))
        for listener in self.listeners:
            listener(raw)

    def _statuses(self) -> list[Status]:
        due = time.monotonic() - self._started > self._timeout + qos.DISCOVERY
        troubles = {name: self._trouble(feed) if due else "" for name, feed in self.feeds.items()}
        cameras = [self._camera_status(self.feeds[name], trouble) for name, trouble in troubles.items()]
        working = sum(bool(self.feeds[name].pairs) and not trouble for name, trouble in troubles.items())
        values: dict[str, object] = {"sets": self._sets, "dropped": self._grouping.dropped}
        if due and cameras and not working:
            return [Status(ERROR, "no camera delivers, so nothing synchronizes", values, "synchronizer"), *cameras]
        return [Status(OK, f"{working} of {len(cameras)} cameras deliver", values, "synchronizer"), *cameras]

    def _camera_status(self, feed: Feed, trouble: str) -> Status:
        rate = self._rates[feed.name].per_second(feed.pairs)
        values: dict[str, object] = {"frames": feed.pairs, "fps": rate, "missed": self._sets - self._joined[feed.name]}
        flaw = feed.flaw() if self._timeout < float("inf") else ""
        message = trouble or flaw or ("delivering" if feed.pairs else "waiting for its first images")
        return Status(WARN if trouble or flaw else OK, message, values, f"camera {feed.name}")

    def _trouble(self, feed: Feed) -> str:
        if trouble := feed.trouble(self._timeout):
            return trouble
        first, latest = self._left_out.get(feed.name, (0, 0))
        if self._sets and latest - first > self._timeout:
            offset = (stamp_ns(feed.images[0].latest.header) - self._last_stamp_ns) / 1e9
            if abs(offset) < REWIND_NS / 1e9:
                return f"left out: its images are late or out of step; synchronize the cameras, or {transport.advice()}"
            return f"left out: its stamps are {offset:+.1f} s from the others'; check its clock and its connection"
        return ""
