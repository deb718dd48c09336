"""Tie a calibrated rig to the physical room: fix its scale by one known distance, and its frame by three points or by
one camera's known pose. Points are read off in the rig's present frame, for instance with RViz's Publish Point.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry import InputError, read_rig, rigid
from ..recordings.inputs import check_output
from ..rectify import pin_scale, tie_to_camera, tie_to_points
from .options import add_command
from .rectify import save


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    examples = (
        "rig.json --distance 4.12 --end cam0 --end cam3 --out tied.json",
        "rig.json --point 0.4 -1.1 0 --point 1.4 -1 0 --point 0.3 0 0 --out tied.json",
        "rig.json --camera cam0 --pose 2 0 2.6 0.63 0.63 -0.32 -0.32 --out tied.json",
    )
    parser = add_command(subparsers, "tie", __doc__, *examples)
    parser.add_argument("rig", type=Path, metavar="rig.json", help="a calibration, as `rectify` wrote it")
    parser.add_argument("--out", type=Path, required=True, metavar="tied.json", help="where to write the new one")
    scale = parser.add_argument_group("scale")
    scale.add_argument("--distance", type=float, metavar="METRES", help="the true distance between the two --end")
    scale.add_argument("--end", nargs="+", action="append", default=[], help="a camera's name, or X Y Z; give two")
    frame = parser.add_argument_group("frame, by points or by a camera")
    point: dict[str, Any] = {"nargs": 3, "type": float, "action": "append", "metavar": ("X", "Y", "Z")}
    frame.add_argument("--point", **point, help="give three: the new origin, one along +x, one in the plane towards +y")
    frame.add_argument("--known", **point, help="or give each --point its new coordinates; then there may be more")
    frame.add_argument("--camera", metavar="NAME", help="the camera whose --pose is known")
    pose = ("X", "Y", "Z", "QX", "QY", "QZ", "QW")
    frame.add_argument("--pose", nargs=7, type=float, metavar=pose, help="of its optical frame, in the new room frame")


def run(args: argparse.Namespace) -> int:
    """Scale first, then move."""
    _check(args)
    check_output(args.out, args.rig)
    rig, points = read_rig(args.rig), np.array(args.point or [])
    if args.end:
        first, second = map(_end, args.end)
        before, rig = rig, pin_scale(rig, first, second, args.distance)
        name = next(iter(rig.cameras))
        points *= rig.cameras[name].depth.scale / before.cameras[name].depth.scale  # they were read off before
    if args.point:
        rig = tie_to_points(rig, points, args.known)
    if args.camera:
        rig = tie_to_camera(rig, args.camera, rigid.from_position_and_xyzw(args.pose[:3], args.pose[3:]).numpy())
    save(args.out, rig)
    return 0


def _check(args: argparse.Namespace) -> None:
    if len(args.end) != (0 if args.distance is None else 2):
        raise InputError("--distance goes with exactly two --end")
    if (args.camera is None) != (args.pose is None):
        raise InputError("--camera goes with --pose")
    if args.known and not args.point:
        raise InputError("each --known goes with a --point")
    if args.point and args.camera:
        raise InputError("tie the frame to points or to a camera, not to both")
    if not (args.end or args.point or args.camera):
        raise InputError("there is nothing to tie the rig to; give --distance, --point or --camera")


def _end(words: list[str]) -> str | list[float]:
    try:
        return words[0] if len(words) == 1 else [float(word) for word in words]
    except ValueError:
        raise InputError(f"--end is a camera's name or X Y Z, not {' '.join(words)!r}") from None
