"""Write a track log, or a stretch of it, as dense arrays. The log may still be growing, or be left by a crash."""

import argparse
from pathlib import Path
from typing import Any

from ..recordings import export_npz
from ..recordings.inputs import check_output
from .options import add_command


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    examples = "tracks.sqlite --out tracks.npz", "tracks.sqlite --first 9000 --last 9899 --out minute.npz"
    parser = add_command(subparsers, "export", __doc__, *examples)
    parser.add_argument("log", type=Path, metavar="LOG", help="from `track`, or from the tracker node's record:=")
    parser.add_argument("--first", type=int, default=0, metavar="FRAME", help="the first frame (default: 0)")
    parser.add_argument("--last", type=int, metavar="FRAME", help="the last frame, included (default: the log's)")
    parser.add_argument("--out", type=Path, required=True, metavar="tracks.npz", help="where to write the arrays")


def run(args: argparse.Namespace) -> int:
    """Export."""
    check_output(args.out, args.log)
    frames, tracks = export_npz(args.log, args.out, args.first, args.last)
    print(f"Wrote {tracks} tracks over {frames} frames: {args.out}")
    return 0
