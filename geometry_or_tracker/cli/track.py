"""Follow 3D points through recordings. Without --rig it rectifies first, and saves that rig beside the tracks.
Without --queries or --masks it starts tracks on whatever moves. Every frame goes to a log as it is tracked, so
Ctrl-C or a crash keeps the tracks so far, and the same command then goes on where it stopped.
"""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

from ..backends import BackendSettings
from ..geometry import InputError
from ..lift import LifterSettings
from ..presets import PRESETS
from ..recordings.masks import PER_CLASS
from ..rectify import RectifierSettings
from ..track import TrackerSettings
from .options import add_command, add_device, add_recording, add_settings, read_settings
from .tracking.batch import names_of, run_batch
from .tracking.job import Job, Method
from .tracking.outputs import Outputs
from .tracking.run import run_job

_EXAMPLES = (
    "recording/ --out tracks.npz",
    "recording/ --rig rig.json --queries queries.csv --out tracks.npz --video tracks.mp4",
    'MM-OR_data/take_jsons/001_PKA.json --masks "head surgeon,saw" --out tracks.npz',
    "monday/ tuesday/ --queries {recording}/queries.csv --out results/ --ray local",
)


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    parser = add_command(subparsers, "track", __doc__, *_EXAMPLES)
    add_recording(parser, several=True)
    add = parser.add_argument
    add("--rig", metavar="rig.json", help="a calibration, used as it is")
    add(
        "--queries",
        metavar="q.csv",
        help="points to follow: frame,camera,u,v or frame,x,y,z (metres, in the frame of --rig or else of the "
        "recording's own poses), and an optional label",
    )
    add("--out", required=True, metavar="tracks.npz", help="the tracks, beside their log; or a folder/ for NAME.npz")
    add("--video", metavar="tracks.mp4", help="also film the tracks in every view and in 3D")
    add("--preset", choices=PRESETS, default="default", help="values in place of the defaults; an option still wins")
    add("--no-watch", dest="watch", action="store_false", help="keep one calibration, even if a camera is bumped")
    add("--restart", action="store_true", help="begin at the first frame, whatever an earlier run has left")
    add_device(parser)
    _add_masks(parser)
    _add_cluster(parser)
    for kind in (LifterSettings, TrackerSettings, BackendSettings):
        add_settings(parser, kind)
    add_settings(parser, RectifierSettings, prefix="rectify-")


def run(args: argparse.Namespace) -> int:
    """Track each recording."""
    method, fresh = _method(args), uuid4().hex if args.restart else ""
    several = len(args.recording) > 1 or args.out.endswith(("/", os.sep)) or Path(args.out).is_dir()
    if several and not Path(args.out).is_dir() and (Path(args.out).exists() or args.out.endswith(".npz")):
        raise InputError(f"for several recordings --out names a folder, which {args.out} is not")
    jobs = []
    for name, recording in zip(names_of(args.recording), args.recording, strict=True):
        texts = (args.rig, args.queries, args.video, args.mask and args.mask[2])
        rig, queries, video, mask = (_path(text, name, recording) for text in texts)
        outputs = Outputs(Path(args.out, f"{name}.npz") if several else Path(args.out))
        jobs.append(Job(recording, outputs, method, rig, queries, mask, video, keep_finished=several, fresh=fresh))
    if several or args.ray:
        return run_batch(jobs, args.ray, args.ray_cpus)
    run_job(jobs[0])
    return 0


def _add_masks(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("labelled tracks from class masks").add_argument
    add(
        "--masks",
        nargs="?",
        const="all",
        metavar="CLASSES",
        help="start tracks on each class where a mask first shows it: all, or names or numbers with commas between",
    )
    add("--mask", nargs=3, metavar=("CAMERA", "FRAME", "mask.png"), help="use this mask instead of the recording's")
    add("--per-class", type=int, default=PER_CLASS, metavar="N", help="tracks on each class (default: %(default)s)")


def _add_cluster(parser: argparse.ArgumentParser) -> None:
    about = "In the paths of --rig, --queries, --mask and --video, {name} and {recording} stand for each recording's."
    add = parser.add_argument_group("several recordings", about).add_argument
    add("--ray", metavar="ADDRESS", help="spread them over a Ray cluster: its address, auto, or local for this host")
    add("--ray-cpus", type=int, default=2, metavar="N", help="cores for each recording (default: %(default)s)")


def _method(args: argparse.Namespace) -> Method:
    if not 1 <= args.per_class <= 1000:
        raise InputError(f"--per-class must be from 1 to 1000, not {args.per_class}")
    if args.mask and not args.mask[1].isdecimal():
        raise InputError(f"the FRAME of --mask must be a whole number from 0, not {args.mask[1]!r}")
    return Method(
        lifting=read_settings(args, LifterSettings),
        tracking=read_settings(args, TrackerSettings),
        rectifying=read_settings(args, RectifierSettings),
        backends=read_settings(args, BackendSettings),
        device=args.device,
        watch=args.watch,
        classes=None if args.masks is None and not args.mask else _classes((args.masks or "all").split(",")),
        per_class=args.per_class,
        mask_of=(args.mask[0], int(args.mask[1])) if args.mask else None,
    )


def _classes(names: Sequence[str]) -> tuple[str, ...]:
    return () if names[0].strip().lower() == "all" else tuple(filter(str.strip, names))


def _path(text: str | None, name: str, recording: Path) -> Path | None:
    return Path(text.replace("{name}", name).replace("{recording}", str(recording))) if text else None
