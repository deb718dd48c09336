"""Score tracks against true ones, in the same order: average Jaccard, position accuracy, occlusion accuracy and median
error. Tracks from a self-calibrated run are in a room frame of their own; --true-rig aligns it to the true one.
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from ..evaluate import describe, score_files
from ..geometry import InputError
from ..recordings.inputs import read_rig_for
from .options import add_command
from .progress import open_with_progress


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    examples = (
        "tracks.npz --truth truth.npz --json",
        "tracks.npz --truth room/truth/tracks.npz --true-rig room/truth/rig.json --recording room",
    )
    parser = add_command(subparsers, "evaluate", __doc__, *examples)
    parser.add_argument("tracks", type=Path, metavar="tracks.npz", help="xyz and visibility")
    parser.add_argument("--truth", type=Path, required=True, metavar="truth.npz", help="xyz, visible and start")
    parser.add_argument("--true-rig", type=Path, metavar="rig.json", help="align to it, and score the calibration too")
    parser.add_argument("--recording", type=Path, metavar="RECORDING", help="with --true-rig: what was tracked")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    """Print the figures."""
    if bool(args.true_rig) != bool(args.recording):
        raise InputError("--true-rig and --recording go together: the rigs are compared on the recording's depth")
    align = None
    if args.true_rig:
        recording = open_with_progress(args.recording)
        align = read_rig_for(args.true_rig, recording), recording
    figures = score_files(args.tracks, args.truth, align)
    if args.json:
        print(json.dumps({name: value if math.isfinite(value) else None for name, value in figures.items()}))
    else:
        print(describe(figures))
    return 0
