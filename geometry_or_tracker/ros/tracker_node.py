"""The tracker node: the fused cloud and the latched rig in, TrackArray out."""

import time
from dataclasses import dataclass
from pathlib import Path

from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from geometry_or_tracker.msg import ReplayFrame, TrackArray
from geometry_or_tracker.msg import Rig as RigMessage

from ..geometry import Rig, pick_device
from ..geometry.errors import located
from ..lift import FeatureCloud
from ..recordings import read_queries
from ..recordings.messages import stamp_ns
from ..settings import Settings, setting
from ..track import Tracker, TrackerSettings, Tracks
from . import convert, names, qos
from .lifter_node import LifterNode
from .node import OK, WARN, Growth, Stage, StageSettings, Status
from .recorder import Recorder
from .track_requests import TrackRequests
from .trails import Trails
from .work import Lifetime

RIG_PATIENCE = 5.0  # seconds that a live cloud waits for the rig that it was lifted with


@dataclass(frozen=True)
class TrackerNodeSettings(Settings):
    """What the node adds to the tracker."""

    queries: str = setting("", "CSV of points to follow; its frames are the recording's, or else counted as tracked")
    record: str = setting("", "log the tracks and the rig to this new .sqlite file, or .npz to also export them")
    seeding: str = setting(
        "auto", "start tracks on what moves; auto does so without queries", choices=("auto", "always", "never")
    )
    trail: int = setting(30, "frames of trail in the markers", (1, 1000))


class TrackerNode(Stage):
    """Given a lifter, it runs on that lifter's thread and takes its clouds in memory."""

    SETTINGS = (StageSettings, TrackerNodeSettings, TrackerSettings)

    def __init__(self, life: Lifetime, lifter: LifterNode | None = None) -> None:
        super().__init__("tracker", life)
        self._options, self._replay = self.settings(TrackerNodeSettings), self.settings(StageSettings).replay
        self._device = str(pick_device(self.settings(StageSettings).device))
        if self._options.queries:
            read_queries(self._options.queries)  # a bad file fails now, not after the calibration
        self._requests, self._trails = TrackRequests(self), Trails(self._options.trail)
        self._rigs: list[Rig] = []  # newest first; clouds in flight may be of an earlier one
        self._rig: Rig | None = None  # the tracker's
        self._announced: dict[int, ReplayFrame] = {}
        self._steps, self._last_ns, self._without_rig = 0, -1, 0
        self._rate, self._drop_rate = Growth(), Growth()
        self._tracks = self.create_publisher(TrackArray, names.TRACKS, qos.RESULTS)
        self._discovered = time.monotonic() + qos.DISCOVERY
        self._markers = self.create_publisher(MarkerArray, names.TRAILS, qos.RESULTS)
        self.create_subscription(RigMessage, names.RIG, self._on_rig, qos.LATCHED)
        if self._replay:
            self._done = self.create_publisher(ReplayFrame, names.REPLAY_DONE, qos.LATCHED)
            self.create_subscription(ReplayFrame, names.REPLAY_FRAME, self._on_announcement, qos.REPLAY_FRAMES)
        self._recorder = Recorder(Path(self._options.record)) if self._options.record else None
        self._clouds = None if lifter else self.worker(self._track_message, qos.IN_FLIGHT)
        if self._clouds:
            self.create_subscription(PointCloud2, names.CLOUD, self._clouds.put, qos.cloud(self._replay))
        elif lifter:
            lifter.listeners.append(self._track)

    def statuses(self) -> list[Status]:
        dropped = self._without_rig + (self._clouds.dropped if self._clouds else 0)
        values: dict[str, object] = {"frames": self._steps, "fps": self._rate.per_second(self._steps)}
        values |= {"tracks": len(self._requests.labels), "dropped": dropped, "device": self._device}
        if self._drop_rate.per_second(dropped):
            return [Status(WARN, "clouds come faster than they are tracked, or without their rig; dropping", values)]
        return [Status(OK, "tracking" if self._steps else "waiting for the first cloud", values)]

    def close(self) -> None:
        if self._recorder:
            self.get_logger().info(self._recorder.finish())

    def _on_rig(self, message: RigMessage) -> None:
        rig = convert.unpack_rig(message)
        if self._requests.tracker is None:
            self._requests.tracker = self._new_tracker(rig)
        self._rigs = [rig, *self._rigs[:3]]
        self.life.notify()

    def _on_announcement(self, frame: ReplayFrame) -> None:
        self._announced[stamp_ns(frame.header)] = frame
        if len(self._announced) > qos.REPLAY_FRAMES.depth * 10:
            del self._announced[next(iter(self._announced))]
        self.life.notify()

    def _new_tracker(self, rig: Rig) -> Tracker:
        path, seeding = self._options.queries, self._options.seeding
        seed = seeding == "always" or (seeding == "auto" and not path)
        self._rig, tracker = rig, Tracker(rig, self.settings(TrackerSettings), self._device, seed=seed)
        queries = read_queries(path, rig) if path else []
        with located(path):
            ids = tracker.add(queries) if queries else []
        self._requests.labels |= {id_: query.label for id_, query in zip(ids, queries, strict=True)}
        if self._recorder:
            self._recorder.add_rig(rig)
            self._recorder.add_queries(ids, queries)
        return tracker

    def _track_message(self, message: PointCloud2) -> None:
        self._track(convert.unpack_cloud(message, self._device))

    def _track(self, cloud: FeatureCloud) -> None:
        rig, announced = self._rig_of(cloud), None
        if rig is None:
            self._without_rig += 1
            return
        if self._replay:
            self.life.sleep_until(self._discovered)  # so that subscribers that were there first miss no frame
            self.life.wait(lambda: cloud.stamp_ns in self._announced)
            announced = self._announced[cloud.stamp_ns]
        frame = announced.index if announced else self._steps
        for tracks in self._step(rig, cloud, frame):
            self._publish(tracks, frame)
        self._steps, self._last_ns = self._steps + 1, cloud.stamp_ns
        if announced:
            self._done.publish(announced)

    def _rig_of(self, cloud: FeatureCloud) -> Rig | None:
        def find() -> Rig | None:
            return next((rig for rig in self._rigs if rig.revision == cloud.revision), None)

        self.life.wait(find, float("inf") if self._replay else RIG_PATIENCE)
        return find()

    def _step(self, rig: Rig, cloud: FeatureCloud, frame: int) -> list[Tracks]:
        with self._requests.turn() as tracker:
            if cloud.stamp_ns <= self._last_ns:
                self.get_logger().warning("time went backwards, so every track ends")
                tracker.reset()
            if rig is not self._rig:
                tracker.set_rig(rig)
                self._rig = rig
                if self._recorder:
                    self._recorder.add_rig(rig)
            results = tracker.step(cloud, frame)
            for tracks in results:
                self._requests.observe(tracks)
            return results

    def _publish(self, tracks: Tracks, frame: int) -> None:
        if self._recorder:
            self._recorder.append(tracks, frame)
        self._tracks.publish(convert.tracks_message(tracks))
        if self._markers.get_subscription_count():
            self._markers.publish(self._trails.draw(tracks))
        else:
            self._trails.skip()
