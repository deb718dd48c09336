"""Follow 3D points through a recording. Without --rig it rectifies first, and saves that rig beside the tracks.
Without --queries it starts tracks on whatever moves. Every frame goes to a log as it is tracked, so Ctrl-C or a
crash keeps the tracks so far.
"""

import argparse
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry import InputError, Rig, pick_device
from ..geometry.errors import located
from ..lift import Lifter, LifterSettings
from ..recordings import Recording, TrackLog, export_npz, read_queries
from ..recordings.track_log import is_track_log, move_log, remove_log
from ..rectify import Rectifier, RectifierSettings
from ..track import Pixel, Query, Tracker, TrackerSettings, Tracks
from . import own_frame, rectify
from .inputs import check_output, open_with_progress, read_rig_for
from .options import add_command, add_device, add_recording, add_settings, read_settings
from .progress import counted

_log = logging.getLogger(__name__)


class Outputs:
    """The files beside tracks.npz. A run works under the partial names, so an earlier result outlives a failed run."""

    def __init__(self, npz: Path) -> None:
        stem = str(npz).removesuffix(".npz")
        self.npz, self.log, self.rig = npz, Path(f"{stem}.sqlite"), Path(f"{stem}.rig.json")
        self.partial_npz, self.partial_log = Path(f"{stem}.partial.npz"), Path(f"{stem}.partial.sqlite")

    def check(self, *inputs: Path | None) -> None:
        """Refuse to replace an input, or a file that only shares a log's name."""
        for path in (self.npz, self.log, self.partial_npz, self.partial_log):
            check_output(path, *inputs)
        for path in (self.log, self.partial_log):
            if path.exists() and path.stat().st_size and not is_track_log(path):
                raise InputError(f"{path} is not a track log, and would be replaced by one; choose another --out")


def add_parser(subparsers: Any) -> None:
    """Declare the command."""
    examples = "recording/ --out tracks.npz", "recording/ --rig rig.json --queries queries.csv --out tracks.npz"
    parser = add_command(subparsers, "track", __doc__, *examples)
    add_recording(parser)
    parser.add_argument("--rig", type=Path, metavar="rig.json", help="a calibration, used as it is")
    parser.add_argument(
        "--queries",
        type=Path,
        metavar="q.csv",
        help="points to follow: frame,camera,u,v or frame,x,y,z (metres, in the frame of --rig or else of the "
        "recording's own poses), and an optional label",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="tracks.npz", help="the tracks; their log is tracks.sqlite"
    )
    add_device(parser)
    add_settings(parser, LifterSettings)
    add_settings(parser, TrackerSettings)
    add_settings(parser, RectifierSettings, prefix="rectify-")


def run(args: argparse.Namespace) -> int:
    """Check every input, rectify if need be, and track."""
    lifting, tracking = read_settings(args, LifterSettings), read_settings(args, TrackerSettings)
    pick_device(args.device)
    outputs = Outputs(args.out)
    outputs.check(args.recording, args.rig, args.queries)
    recording = open_with_progress(args.recording)
    rig = read_rig_for(args.rig, recording) if args.rig else recording.rig
    queries = read_queries(args.queries, rig, len(recording)) if args.queries else []
    if not args.rig:
        rig = _rectified(args, recording, queries, outputs.rig)
    _check_placed(rig, recording)
    lifter, tracker = Lifter(rig, lifting, args.device), Tracker(rig, tracking, args.device, seed=not queries)
    with located(args.queries):
        numbers = _start(tracker, rig, queries) if queries else None
    _record(_results(recording, lifter, tracker, numbers), rig, queries, outputs)
    move_log(outputs.partial_log, outputs.log)
    outputs.npz.unlink(missing_ok=True)  # it would not match the log, should the export refuse
    frames, tracks = export_npz(outputs.log, outputs.npz)
    print(f"Tracked {tracks} points over {frames} frames: {outputs.npz} (log: {outputs.log})")
    if not tracks:
        _log.warning("nothing moved, so no track was started; --queries follows points at rest too")
    return 0


def _rectified(args: argparse.Namespace, recording: Recording, queries: Sequence[Query], path: Path) -> Rig:
    check_output(path, args.recording, args.queries)
    has_points = not all(isinstance(query.at, Pixel) for query in queries)
    if has_points and not recording.rig.placed:
        raise InputError(f"{args.queries}: the recording has no poses, so x,y,z has no frame; {own_frame.ADVICE}")
    rig = rectify.estimate(Rectifier(read_settings(args, RectifierSettings), args.device), recording)
    if has_points:
        with located(args.queries):
            rig = own_frame.in_own_frame(rig, recording.rig)
    rectify.save(path, rig)
    return rig


def _check_placed(rig: Rig, recording: Recording) -> None:
    rectify.warn_of_unplaced(rig)
    usable = [name for name in rig.placed if name in recording.rig.cameras]
    if not usable:
        raise InputError("no camera of the recording has a pose, so nothing can be tracked")
    if rig.unplaced:
        _log.warning(f"tracking with {', '.join(usable)} only")


def _start(tracker: Tracker, rig: Rig, queries: Sequence[Query]) -> list[int]:
    """Add the queries that can be located, and return their numbers in the file."""
    blind = [isinstance(query.at, Pixel) and query.at.camera not in rig.placed for query in queries]
    numbers = [number for number, skipped in enumerate(blind) if not skipped]
    if not numbers:
        raise InputError("every query is a pixel of a camera that is not placed")
    if any(blind):
        _log.warning(f"{sum(blind)} of {len(queries)} queries are pixels of cameras that are not placed, and stay NaN")
    tracker.add([queries[number] for number in numbers])
    return numbers


def _results(
    recording: Recording, lifter: Lifter, tracker: Tracker, numbers: list[int] | None
) -> Iterator[tuple[Tracks, int]]:
    """Tracks and their frame. With `numbers`, an id becomes that of its query in the file."""
    frame_at = {stamp: frame for frame, stamp in enumerate(recording.stamps_ns)}
    renamed = np.array(numbers or [], np.uint32)
    for frame, frames in enumerate(counted(recording.frames(), "tracking", len(recording))):
        for tracks in tracker.step(lifter.step(frames), frame):
            yield replace(tracks, ids=renamed[tracks.ids]) if numbers else tracks, frame_at[tracks.stamp_ns]


def _record(results: Iterable[tuple[Tracks, int]], rig: Rig, queries: Sequence[Query], outputs: Outputs) -> None:
    remove_log(outputs.partial_log)
    outputs.partial_npz.unlink(missing_ok=True)
    logged = False
    try:
        with TrackLog(outputs.partial_log) as log:
            log.add_rig(rig)
            log.add_queries(range(len(queries)), queries)
            for tracks, frame in results:
                log.append(tracks, frame)
                logged = True
    except BaseException:
        if logged:
            _keep_partial(outputs)
        else:
            remove_log(outputs.partial_log)
        raise


def _keep_partial(outputs: Outputs) -> None:
    try:
        frames, _ = export_npz(outputs.partial_log, outputs.partial_npz)
        _log.warning(f"stopped early; the first {frames} frames are in {outputs.partial_npz} and {outputs.partial_log}")
    except (InputError, OSError) as error:
        _log.warning(f"stopped early; the tracks so far are in {outputs.partial_log}, not exported: {error}")
