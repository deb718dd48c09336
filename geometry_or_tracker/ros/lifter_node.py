"""The lifter node: synchronized images and the latched rig in, the fused cloud out."""

from collections.abc import Callable
from dataclasses import dataclass

from sensor_msgs.msg import PointCloud2

from geometry_or_tracker.msg import Rig as RigMessage

from ..geometry import FrameSet, InputError, Rig, pick_device
from ..geometry.errors import located
from ..lift import FeatureCloud, Lifter, LifterSettings
from ..settings import Settings, setting
from . import convert, names, qos
from .node import ERROR, OK, WARN, Growth, Stage, StageSettings, Status
from .synchronizer import RawSet, Synchronizer
from .work import Lifetime


@dataclass(frozen=True)
class LifterNodeSettings(Settings):
    """What the node adds to the lifter."""

    color_stride: int = setting(2, "the colour cloud keeps one row and one column in this many", (1, 16))


class LifterNode(Stage):
    """Hands each cloud to its `listeners` in memory, and serializes it only while someone subscribes."""

    SETTINGS = (StageSettings, LifterNodeSettings, LifterSettings)

    def __init__(self, life: Lifetime) -> None:
        super().__init__("lifter", life)
        self.listeners: list[Callable[[FeatureCloud], None]] = []
        self._replay = self.settings(StageSettings).replay
        self._device = str(pick_device(self.settings(StageSettings).device))
        self._rig: Rig | None = None
        self._lifter: Lifter | None = None
        self._clouds, self._skipped, self._trouble = 0, 0, ""
        self._rate, self._drop_rate = Growth(), Growth()
        self._cloud = self.create_publisher(PointCloud2, names.CLOUD, qos.cloud(self._replay))
        self._color_cloud = self.create_publisher(PointCloud2, names.COLOR_CLOUD, 1)
        self.create_subscription(RigMessage, names.RIG, self._on_rig, qos.LATCHED)
        self.synchronizer = Synchronizer(self)
        self.synchronizer.listeners.append(self._on_set)
        self._lifting = self.worker(self._lift, qos.IN_FLIGHT)

    def statuses(self) -> list[Status]:
        dropped = self._lifting.dropped
        values: dict[str, object] = {"clouds": self._clouds, "fps": self._rate.per_second(self._clouds)}
        values |= {"dropped": dropped, "unusable views": self._skipped, "device": self._device}
        trouble, self._trouble = self._trouble, ""
        if trouble:
            return [Status(ERROR, trouble, values)]
        if self._drop_rate.per_second(dropped):
            return [Status(WARN, "sets come faster than they are processed; dropping the oldest", values)]
        return [Status(OK, "lifting" if self._rig else "waiting for the rig", values)]

    def _on_rig(self, message: RigMessage) -> None:
        self._rig = convert.unpack_rig(message)
        self.life.notify()

    def _on_set(self, raw: RawSet) -> None:
        if self._rig or self._replay:  # a replay's first frame waits for the rig
            self._lifting.put(raw)

    def _lift(self, raw: RawSet) -> None:
        self.life.wait(lambda: self._rig)
        assert self._rig is not None
        if self._lifter is None or self._lifter.rig is not self._rig:
            self._lifter = Lifter(self._rig, self.settings(LifterSettings), self._device)
        frames = self._decode(raw, self._lifter.rig)
        if frames.views or self._replay:
            cloud = self._lifter.step(frames)
            self._clouds += 1
            self._publish(cloud)
            for listener in self.listeners:
                listener(cloud)

    def _decode(self, raw: RawSet, rig: Rig) -> FrameSet:
        """Live, one camera's bad image must not stop the others. In a replay it ends the run."""
        views = {}
        for name in raw.views.keys() & rig.placed.keys():
            try:
                with located(name):
                    view = raw.views[name].decode()
                rig.cameras[name].check(name, view)
                views[name] = view
            except InputError as error:
                if self._replay:
                    raise
                self._skipped, self._trouble = self._skipped + 1, str(error)
        return FrameSet(raw.stamp_ns, views)

    def _publish(self, cloud: FeatureCloud) -> None:
        awaited = self._replay and not self.listeners  # by a tracker that may not have been discovered yet
        if awaited or self._cloud.get_subscription_count():
            self._cloud.publish(convert.cloud_message(cloud))
        if self._color_cloud.get_subscription_count():
            self._color_cloud.publish(
                convert.color_cloud_message(cloud, self.settings(LifterNodeSettings).color_stride)
            )
