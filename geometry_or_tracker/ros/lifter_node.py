"""The lifter node: synchronized images and the latched rig in, the fused cloud out."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from sensor_msgs.msg import PointCloud2

from geometry_or_tracker.msg import Rig as RigMessage

from ..backends import BackendSettings, Lifting, color_width, make_lifter, preload
from ..geometry import FrameSet, InputError, Rig, View
from ..kernels import kernel_device
from ..lift import FeatureCloud, LifterSettings
from ..settings import Settings, setting
from ..track import warm_up
from . import convert, names, qos
from .feed import RawView
from .node import ERROR, OK, WARN, Growth, Stage, StageSettings, Status
from .synchronizer import RawSet, Synchronizer
from .work import Lifetime


@dataclass(frozen=True)
class LifterNodeSettings(Settings):
    """What the node adds to the lifter."""

    color_stride: int = setting(2, "the colour cloud keeps one row and one column in this many", (1, 16))


class LifterNode(Stage):
    """Hands each cloud to its `listeners` in memory, and serializes it only while someone subscribes."""

    SETTINGS = (StageSettings, BackendSettings, LifterNodeSettings, LifterSettings)

    def __init__(self, life: Lifetime) -> None:
        super().__init__("lifter", life)
        self.listeners: list[Callable[[FeatureCloud, int], None]] = []  # with its segment
        self._replay = self.settings(StageSettings).replay
        self._device = str(kernel_device(self.settings(StageSettings).device))
        self._rig: Rig | None = None
        self._lifter: Lifting | None = None
        warm_up(self._device)
        preload(self.settings(BackendSettings), self._device, "lifter")
        self._width = color_width(self.settings(BackendSettings), self.settings(LifterSettings))
        self._clouds, self._skipped = 0, Counter[str]()
        self._troubles: dict[str, str] = {}  # by camera, since the last report
        self._decoders = ThreadPoolExecutor(thread_name_prefix="decode")
        self._rate, self._drop_rate = Growth(), Growth()
        self._cloud = self.create_publisher(PointCloud2, names.CLOUD, qos.cloud(self._replay))
        self._color_cloud = self.create_publisher(PointCloud2, names.COLOR_CLOUD, 1)
        self.create_subscription(RigMessage, names.RIG, self._on_rig, qos.LATCHED)
        self.synchronizer = Synchronizer(self)
        self.synchronizer.listeners.append(self._on_set)
        self._lifting = self.worker(self._lift, qos.IN_FLIGHT, lambda raw: raw.stamp_ns)

    def statuses(self) -> list[Status]:
        dropped = self._lifting.dropped
        values: dict[str, object] = {"clouds": self._clouds, "fps": self._rate.per_second(self._clouds)}
        values |= {"dropped": dropped, "unusable views": self._skipped.total(), "device": self._device}
        own = Status(OK, "lifting" if self._rig else "waiting for the rig", values)
        if self._drop_rate.per_second(dropped):
            own = Status(WARN, "sets come faster than they are processed; dropping the oldest", values)
        return [own, *map(self._images_status, list(self._skipped))]

    def _images_status(self, name: str) -> Status:
        trouble = self._troubles.pop(name, "")
        values: dict[str, object] = {"skipped": self._skipped[name]}
        return Status(ERROR if trouble else OK, trouble or "usable again", values, f"images of {name}")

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
            self._lifter = make_lifter(
                self.settings(BackendSettings), self._rig, self.settings(LifterSettings), self._device
            )
        frames = self._decode(raw, self._lifter.rig)
        if frames.views or self._replay:
            cloud = self._lifter.step(frames)
            self._clouds += 1
            self._publish(cloud, raw.segment)
            for listener in self.listeners:
                listener(cloud, raw.segment)

    def _decode(self, raw: RawSet, rig: Rig) -> FrameSet:
        """One camera's bad image must not stop the others."""
        wanted = [name for name in rig.placed if name in raw.views]
        views = self._decoders.map(lambda name: self._usable(name, raw.views[name], rig), wanted)
        return FrameSet(raw.stamp_ns, {name: view for name, view in zip(wanted, views, strict=True) if view})

    def _usable(self, name: str, raw: RawView, rig: Rig) -> View | None:
        try:
            rig.cameras[name].check(name, view := raw.decode(self._width))
        except InputError as error:
            self._skipped[name] += 1
            self._troubles[name] = f"skipped: {error}"
            return None
        return view

    def _publish(self, cloud: FeatureCloud, segment: int) -> None:
        awaited = self._replay and not self.listeners  # by a tracker that may not have been discovered yet
        if awaited or self._cloud.get_subscription_count():
            self._cloud.publish(convert.cloud_message(cloud, segment))
        if self._color_cloud.get_subscription_count():
            self._color_cloud.publish(
                convert.color_cloud_message(cloud, self.settings(LifterNodeSettings).color_stride)
            )
