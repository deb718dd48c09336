"""Our executables as launch actions: their parameters, and what happens when one ends."""

import json
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from launch import Action, LaunchContext
from launch.actions import LogInfo
from launch.events.process import ProcessExited
from launch.logging import launch_config
from launch_ros.actions import Node

from .names import BAD_INPUT, NAMESPACE, PACKAGE
from .transport import environment, free_shared_memory

Values = dict[str, Any]
OnExit = Callable[[ProcessExited, LaunchContext], list[Action]]
MAX_DEATHS, WITHIN = 5, 120.0  # a process that ends this often in these seconds is not started again


@dataclass(frozen=True)
class Process:
    """One executable, with the parameters of each of its nodes."""

    executable: str
    parameters: dict[str, Values]
    network: bool
    respawn: bool = False
    deaths: tuple[float, ...] = ()  # when it has ended so far

    def action(self, then: Sequence[Action] = ()) -> Node:
        """Start it. `then` follows its regular end; with nothing to follow, it is not meant to end."""
        restarts = {"restarts": len(self.deaths)}
        sections = {
            # They go by the images' stamps; and ROS refuses a section that is empty.
            f"/{NAMESPACE}/{node}": values | {"use_sim_time": False} | (restarts if self.deaths else {})
            for node, values in self.parameters.items()
        }
        return Node(
            package=PACKAGE,
            executable=self.executable,
            parameters=[parameter_file(self.executable, sections)],
            output="screen",
            additional_env=environment(self.network),
            sigterm_timeout="60",  # time to export the tracks
            on_exit=self._again if self.respawn else on_exit(self.executable, then),
        )

    def _again(self, event: ProcessExited, context: LaunchContext) -> list[Action]:
        """Launch's own respawn would also repeat bad input for ever, and could not tell the node of its past."""
        if context.is_shutdown or event.returncode == BAD_INPUT:
            return on_exit(self.executable, ())(event, context)
        free_shared_memory()
        deaths = (*self.deaths, time.monotonic())
        if len(deaths) >= MAX_DEATHS and deaths[-1] - deaths[-MAX_DEATHS] < WITHIN:
            raise RuntimeError(f"{self.executable} has ended {MAX_DEATHS} times within {WITHIN:.0f} s; giving up")
        return [LogInfo(msg=f"starting {self.executable} again"), replace(self, deaths=deaths).action()]


def parameter_file(name: str, sections: dict[str, Values]) -> Path:
    """In this launch's log folder. JSON is YAML that keeps text as text."""
    path = launch_file(f"{name}.yaml")
    content = {node: {"ros__parameters": values} for node, values in sections.items()}
    path.write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding="utf-8")
    return path


def launch_file(name: str) -> Path:
    """A path that belongs to this launch alone."""
    return Path(launch_config.log_dir) / name


def on_exit(name: str, then: Sequence[Action]) -> OnExit:
    """Run `then`, or fail. Launch itself would run on without the process, and exit with 0."""

    def exited(event: ProcessExited, context: LaunchContext) -> list[Action]:
        interrupted = context.is_shutdown and event.returncode in (-signal.SIGINT, 128 + signal.SIGINT)
        if event.returncode and not interrupted:
            raise RuntimeError(f"{name} failed with exit status {event.returncode}; its last lines above say why")
        if not (context.is_shutdown or then):
            raise RuntimeError(f"{name} was stopped from outside")
        return [] if context.is_shutdown else list(then)

    return exited
