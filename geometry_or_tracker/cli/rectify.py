"""Calibrate a recording's cameras from what they see: poses, lenses and depth correction. Given poses are only hints.
If a camera cannot be placed, the file is still written, without that pose, and the exit status is 1.
"""

import argparse
import logging
from pathlib import Path
from typing import Any

from ..backends import BackendSettings, make_rectifier
from ..geometry import Camera, InputError, Rig, write_rig
from ..recordings import Recording
from ..recordings.inputs import check_output, read_rig_for
from ..rectify import Rectifier, RectifierSettings
from ..view import write_report
from .options import add_command, add_device, add_recording, add_settings, read_settings
from .progress import open_with_progress, stages

_log = logging.getLogger(__name__)


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    examples = "recording/ --out rig.json", "surgery.mcap --out rig.json --report report.html"
    parser = add_command(subparsers, "rectify", __doc__, *examples)
    add_recording(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="rig.json", help="where to write the calibration")
    parser.add_argument("--keep", type=Path, metavar="old.json", help="an earlier rig, whose room frame and scale stay")
    parser.add_argument("--report", type=Path, metavar="report.html", help="also show what changed, on one page")
    add_device(parser)
    add_settings(parser, BackendSettings)
    add_settings(parser, RectifierSettings)


def run(args: argparse.Namespace) -> int:
    """Rectify, and save the rig."""
    check_output(args.out, args.recording, args.keep)
    if args.report:
        check_output(args.report, args.recording, args.keep)
        if args.report.resolve() == args.out.resolve():
            raise InputError(f"--out and --report are both {args.out}")
    rectifier = make_rectifier(
        read_settings(args, BackendSettings), read_settings(args, RectifierSettings), args.device
    )
    recording = open_with_progress(args.recording)
    previous = read_rig_for(args.keep, recording) if args.keep else None
    rig = estimate(rectifier, recording, previous)
    save(args.out, rig)
    if args.report:
        write_report(args.report, recording, rig, previous, rectifier.wanted(recording.stamps_ns))
        print(f"Report: {args.report}")
    warn_of_unplaced(rig)
    return 1 if rig.unplaced else 0


def estimate(rectifier: Rectifier, recording: Recording, previous: Rig | None = None) -> Rig:
    """Give the rectifier the frames that it asks for."""
    with stages() as progress:
        progress("reading", 0)
        sets = list(recording.frames(rectifier.wanted(recording.stamps_ns)))
        return rectifier.estimate(recording.rig, sets, previous, progress)


def save(path: Path, rig: Rig) -> None:
    """Write the rig, and say how well each camera fits."""
    write_rig(path, rig)
    width = max(map(len, rig.cameras))
    for name, camera in rig.cameras.items():
        print(f"{name:<{width}}  {_summary(camera)}")
    if rig.room_frame:
        print(f"Room frame: {rig.room_frame}")
    print(f"Placed {len(rig.placed)} of {len(rig.cameras)} cameras: {path}")


def warn_of_unplaced(rig: Rig) -> None:
    """Name each camera that has no pose, with the cause."""
    for name, cause in rig.unplaced.items():
        _log.warning(f"{name} is not placed: {cause}")


def _summary(camera: Camera) -> str:
    if camera.room_from_camera is None:
        return "not placed"
    parts = ["at ({:5.2f}, {:5.2f}, {:5.2f}) m".format(*camera.room_from_camera[:3, 3])]
    if quality := camera.quality:
        parts += [f"quality {quality.score:.2f}", f"overlap {quality.overlap:.0%}"]
        parts += [] if quality.residual is None else [f"residual {1000 * quality.residual:.0f} mm"]
    return ", ".join(parts)
