"""Score tracks against true ones, in the same order: average Jaccard, position accuracy, occlusion accuracy and median
error. Tracks from a self-calibrated run are in a room frame of their own; --true-rig aligns it to the true one.
Without tracks it scores a calibration on the first frame of --recording: how well the cameras agree, which needs no
truth, and the errors against --true-rig and --true-depth.
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from ..backends import BackendSettings, supply_depth
from ..evaluate import TrueGeometry, describe, score_files, score_geometry
from ..evaluate.truth import read_true_depths
from ..geometry import InputError
from ..recordings.inputs import read_rig_for
from .options import add_command, add_device, add_settings, read_settings
from .progress import open_with_progress


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    examples = (
        "tracks.npz --truth truth.npz --json",
        "tracks.npz --truth room/truth/tracks.npz --true-rig room/truth/rig.json --recording room",
        "--recording room --rig rig.json",
        "--recording room --rig rig.json --true-rig room/truth/rig.json --true-depth room/truth",
    )
    parser = add_command(subparsers, "evaluate", __doc__, *examples)
    parser.add_argument("tracks", type=Path, nargs="?", metavar="tracks.npz", help="xyz and visibility")
    parser.add_argument("--truth", type=Path, metavar="truth.npz", help="xyz, visible and start")
    parser.add_argument("--recording", type=Path, metavar="RECORDING", help="what was tracked or calibrated")
    parser.add_argument("--rig", type=Path, metavar="rig.json", help="the calibration to score; else the recording's")
    parser.add_argument("--true-rig", type=Path, metavar="rig.json", help="align to it, and score the calibration too")
    parser.add_argument(
        "--true-depth", type=Path, metavar="PATH", help="a folder of <camera>.png in millimetres, or a recording"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_device(parser)
    add_settings(parser, BackendSettings)


def run(args: argparse.Namespace) -> int:
    """Print the figures."""
    if bool(args.tracks) != bool(args.truth) or not (args.tracks or args.recording):
        raise InputError("give tracks.npz with --truth, or else --recording to score a calibration")
    figures = _of_tracks(args) if args.tracks else _of_calibration(args)
    if args.json:
        print(json.dumps({name: value if math.isfinite(value) else None for name, value in figures.items()}))
    else:
        print(describe(figures))
    return 0


def _of_tracks(args: argparse.Namespace) -> dict[str, float]:
    if args.rig or args.true_depth:
        raise InputError("--rig and --true-depth score a calibration; run that without tracks.npz")
    if bool(args.true_rig) != bool(args.recording):
        raise InputError("--true-rig and --recording go together: the rigs are compared on the recording's depth")
    if not args.true_rig:
        return score_files(args.tracks, args.truth)
    recording = open_with_progress(args.recording)
    return score_files(args.tracks, args.truth, (read_rig_for(args.true_rig, recording), recording))


def _of_calibration(args: argparse.Namespace) -> dict[str, float]:
    recording = open_with_progress(args.recording)
    rig = read_rig_for(args.rig, recording) if args.rig else recording.rig
    if not (rig.placed or args.true_depth):
        raise InputError(f"{args.rig or args.recording} gives no camera a pose; run `rectify`, and pass --rig")
    (frames,) = recording.frames([0])
    true_rig = read_rig_for(args.true_rig, recording) if args.true_rig else None
    true_depths = read_true_depths(args.true_depth, recording.rig) if args.true_depth else None
    supplied = supply_depth(read_settings(args, BackendSettings), rig, frames, args.device)
    return score_geometry(*supplied, TrueGeometry.of(frames, true_rig, true_depths))
