"""What the launch files share. It stays clear of torch, so that a launch starts at once."""

import json
import os
import shutil
import signal
import sys
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_prefix, get_package_share_path
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch.logging import launch_config
from launch_ros.actions import Node

from .names import NAMESPACE, PACKAGE
from .transport import tuning

Values = dict[str, Any]
STAGES = ("rectifier", "lifter", "tracker")
_PATHS = ("cameras", "recording", "rig", "save_rig", "queries", "record", "params_file", "out")
_PARAMETERS = {  # which values each node gets; an empty one leaves the node's default, or that of params_file
    "rectifier": ("cameras", "replay", "device", "rig", "save_rig", "recording", "queries", "parent_frame"),
    "lifter": ("cameras", "replay", "device"),
    "tracker": ("replay", "device", "queries", "record", "seeding"),
    "player": ("recording", "rate", "wait"),
}


def argument(name: str, default: str | None, help: str, *choices: str) -> DeclareLaunchArgument:
    """With no default it is required."""
    return DeclareLaunchArgument(name, default_value=default, description=help, choices=choices or None)


def graph_arguments() -> list[DeclareLaunchArgument]:
    """Those of every launch file."""
    return [
        argument("processes", "1", "The three nodes share one process, or have one each.", "1", "3"),
        argument("network", "false", "Reach other hosts; otherwise nothing leaves this one.", "true", "false"),
        argument("device", "", "auto (the default), cpu, cuda or cuda:N."),
        argument("params_file", "", "ROS parameter file for any other setting of the nodes."),
        argument("rviz", "auto", "Start RViz; auto does if it is installed and has a screen.", "auto", "true", "false"),
    ]


def file_arguments() -> list[DeclareLaunchArgument]:
    """Those that name the user's own rig, queries and results."""
    return [
        argument("rig", "", "A saved rig.json to start from. Without one the cameras are calibrated."),
        argument(
            "save_rig", "", "Where to save each calibration; by default a new file in ~/.ros/geometry_or_tracker."
        ),
        argument("parent_frame", "", "A TF frame that the room frame coincides with, once it has been tied to it."),
        argument("queries", "", "CSV of points to follow."),
        argument("seeding", "", "Start tracks on what moves: auto (the default: without queries), always or never."),
        argument("record", "", "Log the tracks and the rig to this new .sqlite file, or .npz to also export them."),
    ]


def playback_arguments() -> list[DeclareLaunchArgument]:
    """Those that `replay` needs."""
    return [
        argument(
            "lossless", "true", "Wait for the tracker; with false, it drops what it cannot take.", "true", "false"
        ),
        argument("rate", "1.0", "Times the recorded speed, at most; 0 for no limit."),
    ]


def describe(
    file: str, arguments: Sequence[DeclareLaunchArgument], actions: Callable[[Values], list[Action]]
) -> LaunchDescription:
    """The launch `file`: `actions` is called with the values of `arguments`."""
    names = [declared.name for declared in arguments]

    def start(context: LaunchContext) -> list[Action]:
        if Path(file).name in (Path(word).name for word in sys.argv):  # else the arguments are another file's
            _refuse_unknown([word.partition(":=")[0] for word in context.argv if ":=" in word], names, "argument")
        values = {name: context.launch_configurations[name] for name in names}
        return actions(values | {name: str(Path(values[name]).expanduser()) for name in _PATHS if values.get(name)})

    return LaunchDescription([*arguments, OpaqueFunction(function=start)])


def graph(values: Values) -> list[Action]:
    """The rectifier, the lifter, the tracker and RViz."""
    if values["processes"] == "1":
        nodes = [_node("pipeline", STAGES, values)]
    else:
        nodes = [_node(stage, [stage], values) for stage in STAGES]
    can_show = shutil.which("rviz2") and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    if values["rviz"] == "true" or (values["rviz"] == "auto" and can_show):
        config = ["-d", str(get_package_share_path(PACKAGE) / "config" / "tracker.rviz")]
        clock = [{"use_sim_time": bool(values.get("replay"))}]
        nodes.append(
            Node(package="rviz2", executable="rviz2", arguments=config, parameters=clock, additional_env=_reach(values))
        )
    return list(nodes)


def replay(values: Values, then: Sequence[Action] = ()) -> list[Action]:
    """The graph and the player. When the recording is over, `then` runs, or else the launch ends."""
    try:
        rate = float(values["rate"])
    except ValueError:
        raise RuntimeError(f"rate must be a number, not {values['rate']!r}") from None
    values = values | {"replay": True, "rate": rate, "wait": "always" if values["lossless"] == "true" else "ends"}
    return [*graph(values), _node("player", ["player"], values, then or [Shutdown(reason="the recording is over")])]


def command(name: str, words: Sequence[str], then: Sequence[Action] = ()) -> Action:
    """One of the package's other executables, followed by `then` or else by the end of the launch."""
    executable = Path(get_package_prefix(PACKAGE)) / "lib" / PACKAGE / words[0]
    line, then = [str(executable), *words[1:]], then or [Shutdown(reason=f"{name} has ended")]
    return ExecuteProcess(cmd=line, name=name, output="screen", output_format="{line}", on_exit=_on_exit(name, then))


def _node(executable: str, stages: Sequence[str], values: Values, then: Sequence[Action] = ()) -> Node:
    parameters = _read_parameters(values["params_file"]) if values["params_file"] else {}
    sections = {
        f"/{NAMESPACE}/{stage}": {
            "ros__parameters": parameters.get(stage, {})
            | {name: values[name] for name in _PARAMETERS[stage] if values.get(name, "") != ""}
            | {"use_sim_time": False}  # they go by the images' stamps; and ROS refuses a section that is empty
        }
        for stage in stages
    }
    path = Path(launch_config.log_dir) / f"{executable}.yaml"
    path.write_text(json.dumps(sections, ensure_ascii=False, indent=1), encoding="utf-8")  # JSON keeps text as text
    # Idle torch threads spin by default, which takes the cores from the other nodes' processes.
    sharing = {} if executable == "pipeline" or "OMP_WAIT_POLICY" in os.environ else {"OMP_WAIT_POLICY": "PASSIVE"}
    return Node(
        package=PACKAGE,
        executable=executable,
        parameters=[path],
        output="screen",
        additional_env=tuning() | sharing | _reach(values),
        sigterm_timeout="60",  # time to export the tracks
        on_exit=_on_exit(executable, then),
    )


def _reach(values: Values) -> dict[str, str]:
    """Theatre video is sensitive. ROS's own set-up scripts export SUBNET, so that is no sign of the user's wish."""
    if values["network"] == "true":
        return {}
    return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}


def _read_parameters(path: str) -> dict[str, Values]:
    """Each node's parameters. ROS itself would silently skip a section with a mistyped name."""
    sections = yaml.safe_load(Path(path).read_bytes())
    try:
        found = {name.rpartition("/")[2]: dict(section["ros__parameters"]) for name, section in sections.items()}
    except (AttributeError, KeyError, TypeError, ValueError):
        raise RuntimeError(f"{path}: expected sections such as `/**/tracker: ros__parameters: ...`") from None
    _refuse_unknown(list(found), list(_PARAMETERS), f"node in {path}:")
    return found


def _on_exit(name: str, then: Sequence[Action]) -> Callable[[ProcessExited, LaunchContext], list[Action]]:
    """With nothing to follow, a process is not meant to end. Launch itself would run on without it, and exit with 0."""

    def exited(event: ProcessExited, context: LaunchContext) -> list[Action]:
        interrupted = context.is_shutdown and event.returncode in (-signal.SIGINT, 128 + signal.SIGINT)
        if event.returncode and not interrupted:
            raise RuntimeError(f"{name} failed with exit status {event.returncode}; its last lines above say why")
        if not (context.is_shutdown or then):
            raise RuntimeError(f"{name} was stopped from outside")
        return [] if context.is_shutdown else list(then)

    return exited


def _refuse_unknown(names: Sequence[str], known: Sequence[str], kind: str) -> None:
    for name in names:
        if name not in known:
            nearest = get_close_matches(name, known, 1) or known
            raise RuntimeError(f"unknown {kind} {name!r}; expected {' or '.join(nearest)}")
