"""Simulate an operating room with a wrong calibration, play it through the graph, and score the result."""

import time
from pathlib import Path

from launch import Action, LaunchDescription
from launch.actions import LogInfo

from geometry_or_tracker.ros import launching

SIMULATION = {  # `geometry-or-tracker simulate --help` has the defaults
    "seed": "Chooses the room, the people and the cameras.",
    "frames": "Length of the recording.",
    "width": "Image width in pixels.",
}


def demo(values: launching.Values) -> list[Action]:
    folder = Path(values["out"] or time.strftime("out/demo-%Y%m%d-%H%M%S")).absolute()
    files = {"recording": "room", "queries": "room/queries.csv", "save_rig": "rig.json", "record": "tracks.sqlite"}
    paths = {name: str(folder / file) for name, file in files.items()}
    options = [f"--{name}={values[name]}" for name in SIMULATION if values[name]]
    score = launching.command("scoring", ["score_demo", str(folder)])
    replay = launching.replay(values | paths, then=[score])
    simulate = ["geometry-or-tracker", "simulate", *options, "--out", paths["recording"]]
    return [LogInfo(msg=f"simulating a room in {folder}"), launching.command("simulation", simulate, then=replay)]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        launching.argument("out", "", "New folder for the results; by default out/demo-<time>."),
        *(launching.argument(name, "", help) for name, help in SIMULATION.items()),
        *launching.playback_arguments(),
        *launching.graph_arguments(),
    ]
    return launching.describe(__file__, arguments, demo)
