"""Try the whole pipeline, without ROS or cameras: simulate an operating room whose calibration is wrong, rectify it,
track points on the staff and instruments, and score the result against the truth. The exit status is 1 if it is poor.
"""

import argparse
import shutil
import sys
from pathlib import Path
from typing import Any

from ..evaluate import describe, is_good, score_run
from ..evaluate.runs import GOOD_AJ_ROOM, GOOD_CAMERA_CM
from ..geometry import InputError, pick_device, read_rig
from ..recordings import open_recording
from ..simulate import Simulation, SimulationSettings
from ..view import write_report
from . import parse, track
from .options import add_command, add_device, add_settings, read_settings
from .progress import counted
from .tracking.outputs import Outputs

_MARKER = ".geometry-or-tracker-demo"  # in a folder that a later demo may reuse


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    parser = add_command(subparsers, "demo", __doc__, "", "--seed 7 --hints none --out out/seven")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("out/offline-demo"),
        metavar="FOLDER",
        help="a new or empty folder, or an earlier demo's (default: %(default)s)",
    )
    add_device(parser)
    add_settings(parser, SimulationSettings)


def run(args: argparse.Namespace) -> int:
    """Simulate, run `track` as a user would, and score."""
    settings = read_settings(args, SimulationSettings)
    if settings.frames < 2 or not settings.tracks:
        raise InputError("there is nothing to score without at least 2 frames and 1 track")
    pick_device(args.device)
    scene, tracks, video, report = (args.out / name for name in ("scene", "tracks.npz", "tracks.mp4", "report.html"))
    _claim(args.out, scene)
    print(f"Simulating {settings.frames} frames from {settings.cameras} cameras: {scene}", flush=True)
    Simulation(settings).write(scene, counted)
    options = [f"--queries={scene / 'queries.csv'}", f"--out={tracks}", f"--video={video}", f"--device={args.device}"]
    track.run(parse(["track", "--restart", *options, "--", str(scene)]))
    write_report(report, open_recording(scene), read_rig(Outputs(tracks).rig))
    figures = score_run(scene, tracks)
    print(f"\n{describe(figures)}\n\nThe results are in {args.out}; open {video.name} and {report.name}")
    if not is_good(figures):
        limits = f"AJ_room of {GOOD_AJ_ROOM:g} or more, and every camera within {GOOD_CAMERA_CM:g} cm"
        print(f"The result is poor: a good one has {limits}", file=sys.stderr)
        return 1
    return 0


def _claim(folder: Path, scene: Path) -> None:
    if not (folder / _MARKER).exists() and any(folder.glob("*")):
        raise InputError(f"{folder} holds files that no demo wrote; choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    if scene.exists():
        shutil.rmtree(scene)
