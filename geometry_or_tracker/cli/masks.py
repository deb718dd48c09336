"""Report the share of labelled tracks that stay on their class in a recording's later masks. `track --masks` starts
such tracks; so do queries whose labels are the names of classes.
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..geometry import InputError
from ..recordings.mask_score import ClassScore, score_by_masks
from ..recordings.track_reader import read_tracks
from .options import add_command, add_recording
from .progress import counted, open_with_progress


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    examples = "MM-OR_data/take_jsons/001_PKA.json tracks.npz", "recording/ tracks.sqlite --json"
    parser = add_command(subparsers, "masks", __doc__, *examples)
    add_recording(parser)
    parser.add_argument("tracks", type=Path, metavar="TRACKS", help="an npz or a log of that recording")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    """Print the figures."""
    stored, recording = read_tracks(args.tracks), open_with_progress(args.recording)
    if not recording.masked:
        raise InputError(f"{args.recording} has no masks")
    if not (scores := score_by_masks(recording, stored, counted)):
        raise InputError(f"no track in {args.tracks} is labelled with a class, in frames that have masks")
    plain = {label: asdict(score) for label, score in scores.items()}
    print(json.dumps({"all": plain.pop(""), "classes": plain}) if args.json else describe(scores))
    return 0


def describe(scores: dict[str, ClassScore]) -> str:
    """A table with a row for each class."""
    rows = [("class", "tracks", "judged", "stay", "on class", "if still")]
    for label, score in scores.items():
        stay, on_class, still = ("-" if x is None else f"{x:.0%}" for x in (score.stay, score.on_class, score.if_still))
        rows.append((label or "all", str(score.tracks), str(score.judged), stay, on_class, still))
    width = max(len(row[0]) for row in rows)
    return "\n".join(row[0].ljust(width) + "".join(cell.rjust(10) for cell in row[1:]) for row in rows)
