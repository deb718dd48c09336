"""Follow 3D points through a recording. Without --rig it rectifies first, and saves that rig beside the tracks.
Without --queries it starts tracks on whatever moves. Every frame goes to a log as it is tracked, so Ctrl-C or a
crash keeps the tracks so far.
"""

import argparse
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..geometry import FrameSet, InputError, Rig
from ..geometry.errors import located
from ..lift import Lifter, LifterSettings
from ..recordings import Recording, TrackLog, export_npz, read_queries
from ..recordings.inputs import check_output, read_rig_for
from ..recordings.track_log import is_track_log, move_log, remove_log
from ..rectify import Rectifier, RectifierSettings, Upkeep, own_frame
from ..track import Pixel, Query, Tracker, TrackerSettings, Tracks
from . import rectify
from .options import add_command, add_device, add_recording, add_settings, read_settings
from .progress import counted, open_with_progress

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
    parser.add_argument(
        "--no-watch", dest="watch", action="store_false", help="keep one calibration, even if a camera is bumped"
    )
    add_device(parser)
    add_settings(parser, LifterSettings)
    add_settings(parser, TrackerSettings)
    add_settings(parser, RectifierSettings, prefix="rectify-")


def run(args: argparse.Namespace) -> int:
    """Check every input, rectify if need be, and track."""
    lifting, tracking = read_settings(args, LifterSettings), read_settings(args, TrackerSettings)
    rectifier = Rectifier(read_settings(args, RectifierSettings), args.device)
    outputs = Outputs(args.out)
    outputs.check(args.recording, args.rig, args.queries)
    recording = open_with_progress(args.recording)
    rig = read_rig_for(args.rig, recording) if args.rig else recording.rig
    queries = read_queries(args.queries, rig, len(recording)) if args.queries else []
    if not args.rig:
        rig = _rectified(args, rectifier, recording, queries, outputs.rig)
    _check_placed(rig, recording)
    tracker = Tracker(rig, tracking, args.device, seed=not queries)
    upkeep = Upkeep(rectifier, rig, as_it_is=bool(args.rig)) if args.watch else None
    with located(args.queries):
        _check_queries(rig, queries)
        tracker.add(queries)
    _record(_results(recording, lifting, tracker, upkeep), queries, outputs)
    move_log(outputs.partial_log, outputs.log)
    outputs.npz.unlink(missing_ok=True)  # it would not match the log, should the export refuse
    frames, tracks = export_npz(outputs.log, outputs.npz)
    print(f"Tracked {tracks} points over {frames} frames: {outputs.npz} (log: {outputs.log})")
    if not tracks:
        _log.warning("nothing moved, so no track was started; --queries follows points at rest too")
    return 0


def _rectified(
    args: argparse.Namespace, rectifier: Rectifier, recording: Recording, queries: Sequence[Query], path: Path
) -> Rig:
    check_output(path, args.recording, args.queries)
    has_points = not all(isinstance(query.at, Pixel) for query in queries)
    if has_points and not recording.rig.placed:
        raise InputError(f"{args.queries}: the recording has no poses, so x,y,z has no frame; {own_frame.ADVICE}")
    rig = rectify.estimate(rectifier, recording)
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


def _check_queries(rig: Rig, queries: Sequence[Query]) -> None:
    blind = sum(isinstance(query.at, Pixel) and query.at.camera not in rig.placed for query in queries)
    if blind and blind == len(queries):
        raise InputError("every query is a pixel of a camera that is not placed")
    if blind:
        _log.warning(f"{blind} of {len(queries)} queries are pixels of cameras that are not placed, and stay NaN")


def _results(
    recording: Recording, lifting: LifterSettings, tracker: Tracker, upkeep: Upkeep | None
) -> Iterator[tuple[Rig, Tracks, int]]:
    """Tracks with their rig and frame."""
    frame_at = {stamp: frame for frame, stamp in enumerate(recording.stamps_ns)}
    lifter = Lifter(tracker.rig, lifting, str(tracker.device))
    for frame, frames in enumerate(counted(recording.frames(), "tracking", len(recording))):
        if upkeep and (rig := _kept_up(upkeep, frames, frame)).revision != tracker.rig.revision:
            lifter = Lifter(rig, lifting, str(tracker.device))
            tracker.set_rig(rig)
        for tracks in tracker.step(lifter.step(frames), frame):
            yield tracker.rig, tracks, frame_at[tracks.stamp_ns]


def _kept_up(upkeep: Upkeep, frames: FrameSet, frame: int) -> Rig:
    """The rig for this frame. Says which cameras it has lost or gained."""
    before = upkeep.rig
    if upkeep.due(frames.stamp_ns):
        upkeep.look(frames)
        if upkeep.wants_repair:
            upkeep.repair()
    for name in sorted(before.placed.keys() ^ upkeep.rig.placed.keys()):
        change = f"is left out: {upkeep.rig.unplaced[name]}" if name in before.placed else "has been placed"
        _log.warning(f"from frame {frame}, rig revision {upkeep.rig.revision}: {name} {change}")
    return upkeep.rig


def _record(results: Iterable[tuple[Rig, Tracks, int]], queries: Sequence[Query], outputs: Outputs) -> None:
    remove_log(outputs.partial_log)
    outputs.partial_npz.unlink(missing_ok=True)
    logged: Rig | None = None
    try:
        with TrackLog(outputs.partial_log) as log:
            log.add_queries(range(len(queries)), queries)
            for rig, tracks, frame in results:
                if rig is not logged:
                    log.add_rig(rig)
                log.append(tracks, frame)
                logged = rig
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
