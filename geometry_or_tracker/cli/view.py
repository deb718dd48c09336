"""Open a recording and its tracks in the Rerun viewer: the room in 3D, every camera, and a timeline. With --out it
needs no display, and saves them for Rerun, or as a video. Without tracks it shows the fused cloud and the cameras.
"""

import argparse
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..geometry import InputError
from ..geometry.errors import refuse_unknown
from ..recordings.inputs import check_output, read_rig_for
from ..recordings.track_reader import read_tracks
from ..view import video
from ..view.film import Film
from ..view.playback import Playback
from .options import add_command, add_recording
from .progress import counted, open_with_progress

_WIDTHS = 320, 3840


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    examples = "recording/ tracks.npz", "recording/ --rig rig.json", "recording/ tracks.npz --last 299 --out clip.mp4"
    parser = add_command(subparsers, "view", __doc__, *examples)
    add_recording(parser)
    parser.add_argument("tracks", type=Path, nargs="?", metavar="TRACKS", help="a tracks.npz or a track log")
    parser.add_argument("--rig", type=Path, metavar="rig.json", help="without TRACKS (default: the recording's own)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="save an .rrd, .mp4 or .gif, and open no window")
    parser.add_argument("--first", type=int, default=0, metavar="FRAME", help="the first frame (default: 0)")
    parser.add_argument("--last", type=int, metavar="FRAME", help="the last frame, included (default: the end)")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="show every Nth frame (default: 1)")
    parser.add_argument(
        "--width", type=int, default=video.WIDTH, metavar="N", help="of a video, in pixels (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> int:
    """Check, convert, and show or save."""
    _check(args)
    recording = open_with_progress(args.recording)
    tracks = read_tracks(args.tracks, args.first, args.last) if args.tracks else None
    rig = read_rig_for(args.rig, recording) if args.rig else None
    playback = Playback(
        recording, tracks, rig, slice(args.first, None if args.last is None else args.last + 1), args.every
    )
    if args.out is None:
        return _show(playback)
    if _is_video(args.out):
        video.film_playback(args.out, playback, Film(recording.rig, args.width), counted)
    else:
        _save(args.out, playback)
    print(f"Wrote {len(playback)} frames: {args.out}")
    return 0


def _is_video(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in video.SUFFIXES


def _check(args: argparse.Namespace) -> None:
    if args.tracks and args.rig:
        raise InputError("tracks are shown with the calibration that they were made with; leave out --rig")
    if min(args.first, args.last or 0) < 0 or args.every < 1:
        raise InputError("--first and --last must be at least 0, and --every at least 1")
    if not _WIDTHS[0] <= args.width <= _WIDTHS[1]:
        raise InputError(f"--width must be from {_WIDTHS[0]} to {_WIDTHS[1]}, not {args.width}")
    if args.out:
        refuse_unknown([args.out.suffix.lower()], [".rrd", *video.SUFFIXES], "suffix of --out")
        check_output(args.out, args.recording, args.tracks, args.rig)
    elif sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError("there is no display; save the result with --out view.rrd or --out view.mp4")
    if not _is_video(args.out) and not find_spec("rerun"):
        raise InputError("Rerun is not installed: run `pip install rerun-sdk`, or save a video with --out view.mp4")


def _save(path: Path, playback: Playback) -> None:
    from ..view.rerun_file import write_rrd

    write_rrd(path, playback, counted)


def _show(playback: Playback) -> int:
    """Through a private file to a new viewer: Rerun's own way sends the images to whatever listens on its port."""
    with TemporaryDirectory() as folder:
        _save(path := Path(folder, "view.rrd"), playback)
        viewer = [sys.executable, "-m", "rerun_cli", "--new", "--bind", "127.0.0.1", "--hide-welcome-screen", str(path)]
        return int(subprocess.run(viewer, check=False).returncode != 0)
