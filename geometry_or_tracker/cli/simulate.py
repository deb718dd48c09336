"""Film a simulated operating room. Writes a frames folder with the calibration that --hints describes, queries.csv,
and the exact answers in truth/rig.json and truth/tracks.npz. The same settings give the same recording.
"""

import argparse
from pathlib import Path
from typing import Any

from ..simulate import Simulation, SimulationSettings
from .options import add_command, add_settings, read_settings
from .progress import counted


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    examples = (
        "--out room",
        "--seed 7 --hints none --cameras 8 --out uncalibrated",
        "--fps 1 --frames 300 --light-change-at 120 --out five_minutes",
    )
    parser = add_command(subparsers, "simulate", __doc__, *examples)
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="a new or empty folder")
    add_settings(parser, SimulationSettings)


def run(args: argparse.Namespace) -> int:
    """Simulate."""
    settings = read_settings(args, SimulationSettings)
    Simulation(settings).write(args.out, counted)
    print(
        f"Wrote {settings.frames} frames of {settings.cameras} cameras, and {settings.tracks} true tracks: {args.out}"
    )
    return 0
