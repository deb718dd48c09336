"""What the launch files share. It stays clear of torch, so that a launch starts at once."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path

import yaml
from ament_index_python.packages import get_package_prefix, get_package_share_path
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from .names import PACKAGE
from .processes import Process, Values, launch_file, on_exit
from .transport import environment

STAGES = ("rectifier", "lifter", "tracker")
_INPUTS = ("cameras", "recording", "rig", "queries", "mask_labels", "params_file", "model_code")
_PATHS = (*_INPUTS, "save_rig", "record", "record_images", "out")
_MODELS = {  # docs/models.md explains them
    "rectifier": "What places the cameras: builtin (the default) or mapanything.",
    "tracker": "What follows the points: builtin (the default) or mvtracker.",
    "model_code": "A folder with checkouts of the models' code.",
    "mapanything_weights": "A Hugging Face model, or a folder that has one.",
    "mapanything_inputs": "What MapAnything is given, such as rgb+k+depth.",
    "mapanything_poses": "verified or direct.",
    "mapanything_depth": "missing or all.",
    "mvtracker_weights": "main, cleandepth or a file.",
}
_COMMON = ("replay", "device", "preset", *_MODELS)
_PARAMETERS = {  # which values each node gets; an empty one leaves the node's default, or that of params_file
    "rectifier": (*_COMMON, "cameras", "rig", "save_rig", "last_rig", "recording", "queries", "parent_frame"),
    "lifter": (*_COMMON, "cameras"),
    "tracker": (*_COMMON, "queries", "record", "seeding", "masks", "mask_labels"),
    "player": ("recording", "rate", "wait", "loop", "start"),
    "recorder": ("cameras", "record_images"),
    "motion": (),
}


def argument(name: str, default: str | None, help: str, *choices: str) -> DeclareLaunchArgument:
    """With no default it is required."""
    return DeclareLaunchArgument(name, default_value=default, description=help, choices=choices or None)


def network_argument() -> DeclareLaunchArgument:
    """Theatre video is sensitive, so this is off by default."""
    return argument("network", "false", "Reach other hosts; otherwise nothing leaves this one.", "true", "false")


def graph_arguments() -> list[DeclareLaunchArgument]:
    """Those of every launch file."""
    return [
        argument("processes", "1", "The three nodes share one process, or have one each.", "1", "3"),
        network_argument(),
        argument("preset", "", "default, or fast for less detail in less time."),
        argument("motion", "false", "Also start the motion node: speeds, path lengths and rest.", "true", "false"),
        argument("device", "", "auto (the default), cpu, cuda or cuda:N."),
        argument("params_file", "", "ROS parameter file for any other setting of the nodes."),
        argument("rviz", "auto", "Start RViz; auto does if it is installed and has a screen.", "auto", "true", "false"),
        *(argument(name, "", help) for name, help in _MODELS.items()),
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
        argument("masks", "", "Start labelled tracks from /<camera>/mask: all, or classes with commas between."),
        argument("mask_labels", "", "JSON file that names the masks' classes; else the recording's, or MM-OR's."),
        argument("seeding", "", "Start tracks on what moves: auto (unless queries or masks do), always or never."),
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


def seeking_arguments() -> list[DeclareLaunchArgument]:
    """Those that choose which part of a recording `replay` plays."""
    return [
        argument("start", "0", "Seconds from the recording's first frame at which to begin."),
        argument("loop", "false", "Begin again at the end, with new tracks, until Ctrl-C.", "true", "false"),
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


def live(values: Values) -> list[Action]:
    """The graph, whose nodes are started again if they end, with the drivers and the recorder that were asked for."""
    values = values | {"respawn": True, "last_rig": str(launch_file("rig.json"))}
    # Reading the file properly imports torch, which a launch that starts no driver need not wait for.
    has_serials = b"serial" in Path(values["cameras"]).read_bytes().lower()
    started = drivers(values) if values["drivers"] == "true" and has_serials else []
    return [*started, *graph(values), *([_node("recorder", ["recorder"], values)] if values["record_images"] else [])]


def drivers(values: Values) -> list[Action]:
    """The drivers of the cameras that have a serial number."""
    from .driver_launch import start_drivers

    only = [name.strip() for name in values.get("only", "").split(",") if name.strip()]
    return start_drivers(values["cameras"], values["network"] == "true", only)


def graph(values: Values) -> list[Action]:
    """The rectifier, the lifter and the tracker, and on request the motion node and RViz."""
    if values["processes"] == "1":
        nodes = [_node("pipeline", STAGES, values)]
    else:
        nodes = [_node(stage, [stage], values) for stage in STAGES]
    if values["motion"] == "true":
        nodes.append(_node("motion", ["motion"], values))
    can_show = shutil.which("rviz2") and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    if values["rviz"] == "true" or (values["rviz"] == "auto" and can_show):
        config = ["-d", str(get_package_share_path(PACKAGE) / "config" / "tracker.rviz")]
        clock = [{"use_sim_time": bool(values.get("replay"))}]
        reach = environment(values["network"] == "true")
        nodes.append(
            Node(package="rviz2", executable="rviz2", arguments=config, parameters=clock, additional_env=reach)
        )
    return list(nodes)


def replay(values: Values, then: Sequence[Action] = ()) -> list[Action]:
    """The graph and the player. When the recording is over, `then` runs, or else the launch ends."""
    values = values | {name: _number(name, values[name]) for name in ("rate", "start") if name in values}
    values |= {"replay": True, "wait": "always" if values["lossless"] == "true" else "ends"}
    values |= {"loop": values.get("loop") == "true"}
    return [*graph(values), _node("player", ["player"], values, then or [Shutdown(reason="the recording is over")])]


def command(name: str, words: Sequence[str], then: Sequence[Action] = ()) -> Action:
    """One of the package's other executables, followed by `then` or else by the end of the launch."""
    executable = Path(get_package_prefix(PACKAGE)) / "lib" / PACKAGE / words[0]
    line, then = [str(executable), *words[1:]], then or [Shutdown(reason=f"{name} has ended")]
    return ExecuteProcess(cmd=line, name=name, output="screen", output_format="{line}", on_exit=on_exit(name, then))


def _node(executable: str, stages: Sequence[str], values: Values, then: Sequence[Action] = ()) -> Node:
    given = _read_parameters(values["params_file"]) if values["params_file"] else {}
    parameters = {
        stage: given.get(stage, {}) | {name: values[name] for name in _PARAMETERS[stage] if values.get(name, "") != ""}
        for stage in stages
    }
    return Process(executable, parameters, values["network"] == "true", values.get("respawn", False)).action(then)


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise RuntimeError(f"{name} must be a number, not {text!r}") from None


def _read_parameters(path: str) -> dict[str, Values]:
    """Each node's parameters. ROS itself would silently skip a section with a mistyped name."""
    sections = yaml.safe_load(Path(path).read_bytes())
    try:
        found = {name.rpartition("/")[2]: dict(section["ros__parameters"]) for name, section in sections.items()}
    except (AttributeError, KeyError, TypeError, ValueError):
        raise RuntimeError(f"{path}: expected sections such as `/**/tracker: ros__parameters: ...`") from None
    _refuse_unknown(list(found), list(_PARAMETERS), f"node in {path}:")
    return found


def _refuse_unknown(names: Sequence[str], known: Sequence[str], kind: str) -> None:
    for name in names:
        if name not in known:
            nearest = get_close_matches(name, known, 1) or known
            raise RuntimeError(f"unknown {kind} {name!r}; expected {' or '.join(nearest)}")
