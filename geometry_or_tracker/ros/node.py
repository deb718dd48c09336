"""What all our nodes share: parameters from settings, diagnostics, and an orderly end."""

import time
from collections.abc import Callable, Iterator
from dataclasses import Field, dataclass, field, fields
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from ..geometry.errors import located, refuse_unknown
from ..presets import PRESETS, preset_values
from ..settings import Kind, Settings, setting
from ..track.model import LEAP_AFTER
from .backlog import Backlog, Item
from .names import NAMESPACE
from .work import Lifetime, Worker

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
LOG_PERIOD = 10.0  # seconds between two log lines about one status


@dataclass(frozen=True)
class StageSettings(Settings):
    """What the rectifier, the lifter and the tracker all need to know."""

    cameras: str = setting("", "YAML file that lists the cameras; not needed in a replay")
    replay: bool = setting(False, "follow the player, which names the cameras and announces each frame")
    device: str = setting("auto", "auto, cpu, cuda or cuda:N")
    preset: str = setting("default", "named values in place of the defaults; a parameter still wins", choices=PRESETS)
    restarts: int = setting(0, "how often this node has ended before; launch sets it", (0, 2**31))


@dataclass(frozen=True)
class Status:
    """One line of /diagnostics."""

    level: bytes
    message: str
    values: dict[str, object] = field(default_factory=dict)
    part: str = ""  # a camera, say; empty for the node itself


class Stage(Node):
    """A node that takes no parameters but the fields of its `SETTINGS`, and reports `statuses` every second."""

    SETTINGS: tuple[type[Settings], ...] = ()

    def __init__(self, name: str, life: Lifetime) -> None:
        super().__init__(name, namespace=NAMESPACE)
        self.life = life
        self.reporters: list[Callable[[], list[Status]]] = [self.statuses]
        self._workers: list[Worker[Any]] = []
        self._logged: dict[str, tuple[str, float]] = {}
        with located(name):
            known = [entry.name for kind in self.SETTINGS for entry in fields(kind)]
            refuse_unknown(
                [key for key in self._parameter_overrides if not self.has_parameter(key)], known, "parameter"
            )
            preset = given.value if (given := self._parameter_overrides.get("preset")) else "default"
            self._settings = {kind: self._declare(kind, preset) for kind in self.SETTINGS}
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.every(1.0, self._report)

    @property
    def waitables(self) -> Iterator[Any]:
        """None. rclpy's only ones here warn of mismatched QoS, and take two thirds of each turn of the executor."""
        return iter(())

    def settings(self, kind: type[Kind]) -> Kind:
        """The values of one of `SETTINGS`."""
        settings = self._settings[kind]
        assert isinstance(settings, kind)
        return settings

    def statuses(self) -> list[Status]:
        """How the node is doing."""
        raise NotImplementedError

    def every(self, seconds: float, callback: Callable[[], None]) -> None:
        """A timer that runs even while simulated time stands still."""
        self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def worker(
        self, work: Callable[[Item], None], capacity: int, stamp_ns: Callable[[Item], int] = lambda _: 0
    ) -> Worker[Item]:
        """A thread that ends with the node. Give `stamp_ns` for frames on their way to the tracker."""
        self._workers.append(worker := Worker(self.life, work, Backlog(capacity, stamp_ns, LEAP_AFTER)))
        return worker

    def join(self) -> None:
        """Wait for the node's threads."""
        for worker in self._workers:
            worker.join()

    def close(self) -> None:
        """Finish files, once every thread of the process has ended."""

    def _declare(self, kind: type[Kind], preset: str) -> Kind:
        given = self._parameter_overrides
        own = {entry.name: given.pop(entry.name).value for entry in fields(kind) if entry.name in given}
        settings = kind.from_mapping(preset_values(preset, kind) | own)
        for entry in fields(kind):
            value = getattr(settings, entry.name)
            value = float(value) if isinstance(entry.default, float) else value  # `1` may stand for 1.0
            self.declare_parameter(entry.name, value, _descriptor(entry))
        return settings

    def _report(self) -> None:
        array = DiagnosticArray()
        array.header.stamp = self.get_clock().now().to_msg()
        for status in (status for reporter in self.reporters for status in reporter()):
            values = [KeyValue(key=key, value=str(value)) for key, value in status.values.items()]
            name = ": ".join(filter(None, [self.get_name(), status.part]))
            line = DiagnosticStatus(level=status.level, name=name, message=status.message, values=values)
            line.hardware_id = NAMESPACE
            array.status.append(line)
            self._log(status)
        self._diagnostics.publish(array)

    def _log(self, status: Status) -> None:
        """Trouble also goes to the log, once."""
        message, when = self._logged.get(status.part, ("", -LOG_PERIOD))
        if status.level == OK:
            self._logged[status.part] = ("", when)
        elif status.message != message and time.monotonic() - when >= LOG_PERIOD:
            self._logged[status.part] = (status.message, time.monotonic())
            self.get_logger().warning(": ".join(filter(None, [status.part, status.message])))


class Growth:
    """How fast a count has been rising."""

    def __init__(self) -> None:
        self._count, self._when = 0, time.monotonic()

    def per_second(self, count: int) -> float:
        """Since the previous call."""
        before, then = self._count, self._when
        self._count, self._when = count, time.monotonic()
        return round((count - before) / max(self._when - then, 1e-3), 1)


def _descriptor(entry: Field[Any]) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=entry.metadata["help"], read_only=True)
    if choices := entry.metadata["choices"]:
        descriptor.additional_constraints = f"one of {', '.join(choices)}"
    if within := entry.metadata["within"]:
        if isinstance(entry.default, float):
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(within[0]), to_value=float(within[1]))
            ]
        else:
            descriptor.integer_range = [IntegerRange(from_value=int(within[0]), to_value=int(within[1]))]
    return descriptor
