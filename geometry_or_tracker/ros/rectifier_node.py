"""The rectifier node: calibrates and watches the cameras in the background, and saves and publishes each rig."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from std_srvs.srv import Trigger

from ..backends import BackendSettings, make_rectifier
from ..geometry import InputError, Rig
from ..rectify import RectifierSettings, Upkeep
from .anchoring import Change, offer_anchoring
from .calibrator import Calibrator, RigSettings
from .node import ERROR, OK, WARN, Stage, StageSettings, Status
from .rig_publisher import RigPublisher
from .samples import Samples, decode_samples, usable_views
from .synchronizer import RawSet, Synchronizer
from .work import Lifetime


class RectifierNode(Stage):
    """All its state changes on the executor's thread: `_tick` starts one job at a time, and later adopts its rig."""

    SETTINGS = (StageSettings, BackendSettings, RigSettings, RectifierSettings)

    def __init__(self, life: Lifetime, synchronizer: Synchronizer | None = None) -> None:
        super().__init__("rectifier", life)
        settings = self.settings(RectifierSettings)
        self._rectifier = make_rectifier(self.settings(BackendSettings), settings, self.settings(StageSettings).device)
        self._calibrator = Calibrator(self.settings(RigSettings), self._rectifier, self._on_progress)
        self._samples = Samples(settings.sets, settings.span / max(settings.sets - 1, 1))
        self._publisher = RigPublisher(self, self.settings(RigSettings).parent_frame)
        self._synchronizer = synchronizer or Synchronizer(self)
        self._synchronizer.listeners.append(self._on_set)
        self._rig: Rig | None = None
        self._upkeep: Upkeep | None = None
        self._unseen: RawSet | None = None  # the newest set
        self._job: Future[Rig] | None = None  # a calibration
        self._chore: tuple[Upkeep, Future[Rig]] | None = None  # or a look or a repair
        self._wanted = False  # a calibration, as soon as there are samples
        self._tried: set[str] = set()  # the cameras that were there for the last
        self._stamp_ns, self._stage, self._failure = 0, "", ""
        self._background = self.worker(_fulfil, 1)
        self.create_service(Trigger, "recalibrate", self._on_recalibrate)
        offer_anchoring(self, self._change)
        self.every(0.1, self._tick)
        self._begin()

    def _begin(self) -> None:
        if resumed := self._calibrator.resumed:
            self._tried = set() if self._calibrator.saved else set(resumed.cameras)
            self._adopt(resumed, save=False)
        elif saved := self._calibrator.saved:
            if (listed := self._synchronizer.feeds.keys()) and not listed & saved.placed.keys():
                raise InputError(f"the rig places {', '.join(saved.placed)}, but the cameras are {', '.join(listed)}")
            self._adopt(saved, save=bool(self.settings(RigSettings).save_rig), as_it_is=self._calibrator.has_recording)
        elif self._calibrator.has_recording:
            self._start(self._calibrator.from_recording)
        else:
            self._wanted = True

    def statuses(self) -> list[Status]:
        values: dict[str, object] = {"revision": self._rig.revision if self._rig else "none"}
        doing = f"calibrating: {self._stage}" if self._job else "gathering images" if self._wanted else "calibrated"
        own = Status(ERROR, self._failure, values) if self._failure else Status(OK, doing, values)
        if self._rig is None:
            return [own]
        names = dict.fromkeys([*self._rig.cameras, *self._synchronizer.feeds])
        return [own, *(_pose_status(self._rig, name) for name in names)]

    def _on_set(self, raw: RawSet) -> None:
        self._stamp_ns, self._unseen = raw.stamp_ns, raw
        self._samples.offer(raw)
        for name, view in raw.views.items():
            self._publisher.repeat_info(name, view.color.header.stamp)

    def _on_recalibrate(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._job:
            response.message = "a calibration is running; ask again when it has ended"
        else:
            self._want()
            response.success, response.message = True, "calibrating from the next images; the rig topic will have it"
        return response

    def _change(self, change: Change) -> Rig:
        if self._rig is None or self._job:
            raise InputError("a calibration is still to come; ask again when the rig topic has it")
        self._adopt(rig := change(self._rig), save=True)
        return rig

    def _on_progress(self, stage: str, fraction: float) -> None:
        self.life.check()
        self._stage = f"{stage}, {fraction:.0%}"

    def _want(self) -> None:
        """Earlier samples may be from before whatever made a new calibration necessary."""
        self._wanted = True
        self._samples.sets.clear()

    def _tick(self) -> None:
        if self._job and self._job.done():
            job, self._job = self._job, None
            self._finish(job)
        if self._chore and self._chore[1].done():
            (owner, chore), self._chore = self._chore, None
            if owner is self._upkeep:  # else a service has replaced the rig meanwhile
                self._keep_up(chore.result())
        if self._job or self._chore:
            return
        if self._samples.ready and (self._wanted or self._has_newcomers()):
            self._tried = self._samples.described()
            order = list(self._synchronizer.feeds)
            self._start(partial(self._from_samples, list(self._samples.sets), order, self._rig))
        elif (upkeep := self._upkeep) and upkeep.wants_repair:
            self._chore = upkeep, self._submit(partial(upkeep.repair, self._on_progress))
        elif upkeep and (raw := self._unseen) and upkeep.due(raw.stamp_ns):
            self._unseen, self._chore = None, (upkeep, self._submit(lambda: upkeep.look(usable_views(raw, upkeep.rig))))

    def _has_newcomers(self) -> bool:
        """Whether a camera came up, or back, after our own calibration. A saved rig keeps its cameras."""
        if self._rig is None or not self._tried:
            return False
        return bool(self._samples.described() - self._tried - self._rig.cameras.keys())

    def _start(self, estimate: Callable[[], Rig]) -> None:
        self.get_logger().info("calibrating")
        self._wanted, self._stage, self._job = False, "reading", self._submit(estimate)

    def _submit(self, work: Callable[[], Rig]) -> "Future[Rig]":
        future: Future[Rig] = Future()
        self._background.put((work, future))
        return future

    def _from_samples(self, samples: list[RawSet], order: list[str], previous: Rig | None) -> Rig:
        given, sets, left_out = decode_samples(samples, order)
        for name, why in left_out.items():
            self.get_logger().warning(f"calibrating without {name}: {why}")
        return self._calibrator.from_sets(given, sets, previous)

    def _finish(self, job: "Future[Rig]") -> None:
        """A failure leaves the rig as it was. With none yet, live cameras get another try and a recording does not."""
        try:
            rig = job.result()
        except InputError as error:
            if self._rig is None and self._calibrator.has_recording:
                raise
            self._failure = f"calibration failed: {error}"
            if self._rig is None:
                self._want()
        else:
            self._adopt(rig, save=True)

    def _keep_up(self, rig: Rig) -> None:
        if self._rig and rig.revision == self._rig.revision:
            self._rig = rig  # at most the notes are new
        else:
            self._publish(rig, save=True)

    def _adopt(self, rig: Rig, save: bool, as_it_is: bool = False) -> None:
        self._upkeep = Upkeep(self._rectifier, rig, as_it_is) if self.settings(RigSettings).watch else None
        self._publish(rig, save)

    def _publish(self, rig: Rig, save: bool) -> None:
        self._rig, self._failure = rig, ""
        summary = f"rig revision {rig.revision}: {len(rig.placed)} of {len(rig.cameras)} cameras placed"
        try:
            self._calibrator.remember(rig)
            summary += f", saved as {self._calibrator.save(rig)}" if save else ""
        except OSError as error:
            self._failure = f"the rig is in use, but could not be saved: {error}"
        self._publisher.publish(rig, self._stamp_ns)
        self.get_logger().info(summary)


def _fulfil(job: tuple[Callable[[], Rig], "Future[Rig]"]) -> None:
    estimate, future = job
    try:
        future.set_result(estimate())
    except InputError as error:
        future.set_exception(error)


def _pose_status(rig: Rig, name: str) -> Status:
    part = f"pose of {name}"
    if name not in rig.placed:
        why = rig.unplaced.get(name, "it is not in the rig; call recalibrate once it delivers images and CameraInfo")
        return Status(WARN, f"not placed: {why}", part=part)
    quality = rig.cameras[name].quality
    values = {"score": quality.score, "overlap": quality.overlap, "residual": quality.residual} if quality else {}
    return Status(OK, "placed", {key: round(value, 4) for key, value in values.items() if value is not None}, part)
