"""Write a recording as a frames folder, or as a rosbag2 that `ros2 bag play` replays as Azure Kinect drivers would.
The calibration, the stamps and any masks go with it.
"""

import argparse
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..geometry import FrameSet, InputError
from ..recordings import apply_correction, write_bag, write_frames
from ..recordings.inputs import read_rig_for
from .options import add_command, add_recording
from .progress import counted, open_with_progress

_log = logging.getLogger(__name__)


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    examples = "recording/ --to bag --out surgery_bag", "surgery_bag --rig rig.json --to frames --frames 100 --out clip"
    parser = add_command(subparsers, "convert", __doc__, *examples)
    add_recording(parser)
    parser.add_argument(
        "--rig", type=Path, metavar="rig.json", help="write this calibration instead, and apply its depth correction"
    )
    parser.add_argument("--to", choices=("frames", "bag"), required=True, help="the kind of recording to write")
    parser.add_argument("--frames", type=int, metavar="N", help="only the first N frames")
    parser.add_argument(
        "--jpeg", action="store_true", help="keep a bag's colour as JPEG, which is far smaller than raw"
    )
    parser.add_argument(
        "--distorted", action="store_true", help="give an MM-OR take's lenses the coefficients in its camera files"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="PATH", help="a new or empty folder")


def run(args: argparse.Namespace) -> int:
    """Convert."""
    if args.frames is not None and args.frames < 1:
        raise InputError(f"--frames must be at least 1, not {args.frames}")
    recording = open_with_progress(args.recording, args.distorted)
    indices = range(len(recording))[: args.frames]
    rig = recording.rig
    sets: Iterable[FrameSet] = recording.frames(indices, masks=True)
    if args.rig:
        rig, sets = apply_correction(read_rig_for(args.rig, recording), sets)
    kept: list[int] = []
    sets = _with_views(counted(sets, "converting", len(indices)), kept)
    if args.to == "bag":
        write_bag(args.out, rig, sets, recording.labels, args.jpeg)
    else:
        write_frames(args.out, rig, sets, recording.labels)
    if losses := recording.losses():
        _log.warning(losses)
    print(f"Wrote {len(kept)} frames of {len(rig.cameras)} cameras: {args.out}")
    return 0


def _with_views(sets: Iterable[FrameSet], kept: list[int]) -> Iterator[FrameSet]:
    """A set without views cannot be stored. The numbers of the others are added to `kept`."""
    for number, frames in enumerate(sets):
        if frames.views:
            kept.append(number)
            yield frames
        else:
            _log.warning(f"frame {number} has no usable view and is left out, so the later frames move up by one")
