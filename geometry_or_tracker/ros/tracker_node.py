"""The tracker node: the fused cloud and the latched rig in, TrackArray out."""

import time
from dataclasses import dataclass
from pathlib import Path

from sensor_msgs.msg import PointCloud2

from geometry_or_tracker.msg import ReplayFrame
from geometry_or_tracker.msg import Rig as RigMessage

from ..backends import BackendSettings, Tracking, make_tracker, preload
from ..geometry import Rig
from ..geometry.errors import located
from ..kernels import kernel_device
from ..lift import FeatureCloud
from ..recordings.messages import stamp_ns
from ..settings import Settings, setting
from ..track import TrackerSettings, Tracks, warm_up
from . import convert, names, qos
from .lifter_node import LifterNode
from .node import OK, WARN, Growth, Stage, StageSettings, Status
from .recorder import next_part
from .seeds import MaskSeeds, MaskSettings, QueryFile
from .track_outputs import TrackOutputs
from .track_requests import TrackRequests
from .work import Lifetime, Worker

RIG_PATIENCE = 5.0  # seconds that a live cloud waits for the rig that it was lifted with


@dataclass(frozen=True)
class TrackerNodeSettings(Settings):
    """What the node adds to the tracker."""

    queries: str = setting("", "CSV of points to follow; its frames are the recording's, or else counted as tracked")
    record: str = setting("", "log the tracks and the rig to this new .sqlite file, or .npz to also export them")
    seeding: str = setting(
        "auto", "start tracks on what moves; auto does so without queries or masks", choices=("auto", "always", "never")
    )
    trail: int = setting(30, "frames of trail in the markers", (1, 1000))


class TrackerNode(Stage):
    """Given a lifter, it runs on that lifter's thread and takes its clouds in memory."""

    SETTINGS = (StageSettings, BackendSettings, TrackerNodeSettings, MaskSettings, TrackerSettings)

    def __init__(self, life: Lifetime, lifter: LifterNode | None = None) -> None:
        super().__init__("tracker", life)
        options, stage = self.settings(TrackerNodeSettings), self.settings(StageSettings)
        self._replay, self._device = stage.replay, str(kernel_device(stage.device))
        warm_up(self._device)
        preload(self.settings(BackendSettings), self._device, "tracker")
        self._path = "" if stage.restarts else options.queries  # what they pointed at has moved on since
        self._queries, self._requests = QueryFile(self._path), TrackRequests(self)
        self._masks = MaskSeeds(self, self._replay) if self.settings(MaskSettings).masks else None
        self._seed = options.seeding == "always" or (options.seeding == "auto" and not (self._path or self._masks))
        self._rigs: list[Rig] = []  # newest first; clouds in flight may be of an earlier one
        self._rig: Rig | None = None  # of the last step
        self._announced: dict[int, ReplayFrame] = {}
        self._frame_at: dict[int, int] = {}  # by stamp, until the back end has reported it
        self._steps, self._segment, self._last_ns, self._without_rig = 0, 0, -1, 0
        self._rate, self._drop_rate = Growth(), Growth()
        record = next_part(Path(options.record), stage.restarts) if options.record else None
        self._outputs = TrackOutputs(self, record, options.trail, live=not self._replay)
        self._discovered = time.monotonic() + qos.DISCOVERY
        self.reporters.append(self._outputs.statuses)
        self._connect(lifter)
        if stage.restarts:
            self.get_logger().warning("started again: every earlier track has ended, and ids start anew in a new epoch")

    def statuses(self) -> list[Status]:
        dropped = self._without_rig + (self._clouds.dropped if self._clouds else 0)
        values: dict[str, object] = {"frames": self._steps, "fps": self._rate.per_second(self._steps)}
        values |= {"tracks": len(self._requests.labels), "dropped": dropped, "device": self._device}
        own = Status(OK, "tracking" if self._steps else "waiting for the first cloud", values)
        if self._drop_rate.per_second(dropped):
            own = Status(WARN, "clouds come faster than they are tracked, or without their rig; dropping", values)
        return [own, self._masks.status()] if self._masks else [own]

    def close(self) -> None:
        try:
            if self._requests.tracker and not self.life.error:
                self._send(self._requests.tracker.flush())
        finally:
            self._outputs.close()

    def _connect(self, lifter: LifterNode | None) -> None:
        self.create_subscription(RigMessage, names.RIG, self._on_rig, qos.LATCHED)
        if self._replay:
            self._done = self.create_publisher(ReplayFrame, names.REPLAY_DONE, qos.LATCHED)
            self.create_subscription(ReplayFrame, names.REPLAY_FRAME, self._on_announcement, qos.REPLAY_FRAMES)
        self._clouds: Worker[PointCloud2] | None = None
        if lifter:
            lifter.listeners.append(self._track)
        else:
            self._clouds = self.worker(self._track_message, qos.IN_FLIGHT, lambda cloud: stamp_ns(cloud.header))
            self.create_subscription(PointCloud2, names.CLOUD, self._clouds.put, qos.cloud(self._replay))

    def _on_rig(self, message: RigMessage) -> None:
        rig = convert.unpack_rig(message)
        if self._requests.tracker is None:
            settings = self.settings(BackendSettings), rig, self.settings(TrackerSettings)
            self._requests.tracker = make_tracker(*settings, self._device, seed=self._seed)
        if self._masks:
            self._masks.listen(rig)
        self._rigs = [rig, *self._rigs[:3]]
        self.life.notify()

    def _on_announcement(self, frame: ReplayFrame) -> None:
        self._announced[stamp_ns(frame.header)] = frame
        if len(self._announced) > qos.REPLAY_FRAMES.depth:
            del self._announced[next(iter(self._announced))]
        self.life.notify()

    def _track_message(self, message: PointCloud2) -> None:
        self._track(convert.unpack_cloud(message, self._device), convert.cloud_segment(message))

    def _track(self, cloud: FeatureCloud, segment: int) -> None:
        if (rig := self._rig_of(cloud)) is None:
            self._without_rig += 1
        elif not self._replay:
            self._step(rig, cloud, segment, self._steps)
        else:
            announced = self._announcement(cloud.stamp_ns)
            self._step(rig, cloud, announced.segment, announced.index, announced.last)
            self._done.publish(announced)

    def _rig_of(self, cloud: FeatureCloud) -> Rig | None:
        def find() -> Rig | None:
            return next((rig for rig in self._rigs if rig.revision == cloud.revision), None)

        self.life.wait(find, float("inf") if self._replay else RIG_PATIENCE)
        return find()

    def _announcement(self, at_ns: int) -> ReplayFrame:
        self.life.sleep_until(self._discovered)  # so that subscribers that were there first miss no frame
        self.life.wait(lambda: at_ns in self._announced)
        announced = self._announced[at_ns]
        if masks := self._masks:
            self.life.wait(lambda: all(masks.has(name, at_ns) for name in announced.masks))
        return announced

    def _step(self, rig: Rig, cloud: FeatureCloud, segment: int, frame: int, last: bool = False) -> None:
        with self._requests.turn() as tracker:
            # A lifter that was started again counts segments from 0, which is no jump.
            seam = self._steps > 0 and (segment > self._segment or cloud.stamp_ns <= self._last_ns)
            if seam:
                self._end_all(tracker)
            if rig is not self._rig:
                self._use(tracker, rig)
            if seam or not self._steps:
                self._add_queries(rig, frame)
            if self._masks:
                self._masks.seed(self._requests, rig, cloud.stamp_ns, frame)
            self._frame_at[cloud.stamp_ns] = frame
            self._send(tracker.step(cloud, frame) + (tracker.flush() if last else []))
        self._steps, self._segment, self._last_ns = self._steps + 1, segment, cloud.stamp_ns

    def _end_all(self, tracker: Tracking) -> None:
        self.get_logger().info("time has jumped, so every track ends")
        self._send(tracker.flush())
        self._requests.end(self._requests.labels)
        tracker.reset()
        self._outputs.new_epoch()

    def _use(self, tracker: Tracking, rig: Rig) -> None:
        self._rig = rig
        if tracker.rig is not rig:
            tracker.set_rig(rig)
        if self._outputs.recorder:
            self._outputs.recorder.add_rig(rig)

    def _add_queries(self, rig: Rig, frame: int) -> None:
        queries, passed = self._queries.starting(rig, frame)
        if passed and (self._replay or not self._steps):
            self.get_logger().warning(f"{passed} queries are left out: their frames have passed, or the room has moved")
        with located(self._path):
            ids = self._requests.start(queries) if queries else []
        if self._outputs.recorder:
            self._outputs.recorder.add_queries(ids, queries)

    def _send(self, results: list[Tracks]) -> None:
        for tracks in results:
            self._requests.observe(tracks)
            self._outputs.publish(tracks, self._frame_at.pop(tracks.stamp_ns))
