"""Write tracks, or a stretch of them, as dense arrays or as CSV. The tables add speed, path length and time at rest,
as the motion node finds them. A log may still be growing, or be left by a crash.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry import InputError
from ..geometry.errors import refuse_unknown
from ..geometry.files import replacing
from ..motion import JITTER, REST_AFTER, MotionMeter, tables
from ..motion.distances import rows_by_name
from ..recordings import export_npz
from ..recordings.inputs import check_output
from ..recordings.track_reader import StoredTracks, read_tracks
from .options import add_command
from .progress import counted

_TABLES = {
    "out": tables.TrackTable,
    "summary": tables.SummaryTable,
    "bodies": tables.BodyTable,
    "distances": tables.DistanceTable,
}


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    examples = (
        "tracks.sqlite --first 9000 --last 9899 --out minute.npz",
        "tracks.npz --out tracks.csv --summary summary.csv",
        "tracks.npz --pair saw table --pair saw '#12' --distances distances.csv",
    )
    parser = add_command(subparsers, "export", __doc__, *examples)
    parser.add_argument("tracks", type=Path, metavar="TRACKS", help="a track log; for CSV, also a tracks.npz")
    parser.add_argument("--first", type=int, default=0, metavar="FRAME", help="the first frame (default: 0)")
    parser.add_argument("--last", type=int, metavar="FRAME", help="the last frame, included (default: the end)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="every track in every frame: an .npz or a .csv")
    for name in ("summary", "bodies", "distances"):
        parser.add_argument(f"--{name}", type=Path, metavar=f"{name}.csv", help=_TABLES[name].__doc__)
    parser.add_argument(
        "--pair", nargs=2, action="append", default=[], metavar="NAME", help="two labels or #ids; may be repeated"
    )
    for name, default, help in (
        ("--jitter", JITTER, "metres that a thing at rest may seem to move"),
        ("--rest-after", REST_AFTER, "seconds within the jitter that count as rest"),
    ):
        parser.add_argument(name, type=float, default=default, metavar="X", help=f"{help} (default: %(default)s)")


def run(args: argparse.Namespace) -> int:
    """Check everything, and export."""
    paths = {name: getattr(args, name) for name in _TABLES if getattr(args, name)}
    meter = _checked_meter(args, list(paths.values()))
    npz = paths.pop("out") if args.out and args.out.suffix.lower() != ".csv" else None
    if paths:
        stored = read_tracks(args.tracks, args.first, args.last)
        _check_pairs(args.pair, stored)
        _write_tables(paths, stored, meter)
        print(f"Wrote {len(stored.frames)} frames: {', '.join(map(str, paths.values()))}")
    if npz:
        frames, tracks = export_npz(args.tracks, npz, args.first, args.last)
        print(f"Wrote {tracks} tracks over {frames} frames: {npz}")
    return 0


def _checked_meter(args: argparse.Namespace, outputs: list[Path]) -> MotionMeter:
    if not outputs:
        raise InputError("name something to write: --out, --summary, --bodies or --distances")
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("two outputs have the same name")
    if args.out:
        refuse_unknown([args.out.suffix.lower()], [".npz", ".csv"], "suffix of --out")
    if bool(args.pair) != bool(args.distances):
        raise InputError("--pair and --distances go together")
    for path in outputs:
        check_output(path, args.tracks)
    try:
        return MotionMeter(args.pair, args.jitter, args.rest_after)
    except ValueError as error:
        raise InputError(str(error)) from None


def _check_pairs(pairs: list[list[str]], stored: StoredTracks) -> None:
    labels = list(stored.labels.values())
    rows = rows_by_name([name for pair in pairs for name in pair], np.array(list(stored.labels)), labels)
    known = [*sorted(set(labels) - {""})[:50], "#<id>"]
    refuse_unknown([name for name, found in rows.items() if not len(found)], known, "track")


def _write_tables(paths: dict[str, Path], stored: StoredTracks, meter: MotionMeter) -> None:
    with ExitStack() as stack:
        drafts = {name: stack.enter_context(replacing(path)) for name, path in paths.items()}
        written = [
            _TABLES[name](stack.enter_context(draft.open("w", encoding=tables.ENCODING, newline="")), meter.pairs)
            for name, draft in drafts.items()
        ]
        for frame, tracks in counted(stored, "exporting", len(stored.frames)):
            motion = meter.step(tracks)
            for table in written:
                table.add(frame, (tracks.stamp_ns - stored.stamps_ns[0]) / 1e9, tracks, motion)
        for table in written:
            table.finish()
