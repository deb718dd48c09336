"""Track one recording: from its first frame, or from where an earlier run of the same job stopped."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from pathlib import Path

from ...backends import color_width, make_lifter
from ...geometry import FrameSet, InputError, Rig
from ...recordings import Recording, TrackLog, export_npz
from ...recordings.mask_score import score_by_masks
from ...recordings.track_log import last_frame, read_notes
from ...recordings.track_reader import read_tracks
from ...rectify import Upkeep
from ...track import Tracks
from ...view import write_video
from .. import masks
from ..progress import counted, open_with_progress
from . import checkpoint
from .checkpoint import Checkpoints, Progress
from .job import Job
from .start import Inputs, begin, check_outputs, read_inputs

_log = logging.getLogger(__name__)


def run_job(job: Job, patience: float = 0.0) -> None:
    """Leave the job's results. It waits `patience` seconds for another run that is writing them."""
    check_outputs(job)
    key, outputs = job.key(), job.outputs
    if job.keep_finished and _is_of(job, key, outputs.log):
        print(f"Already tracked: {outputs.npz}")
        if not outputs.npz.exists():
            export_npz(outputs.log, outputs.npz)
        if job.video and not (job.video.exists() and job.video.stat().st_mtime >= outputs.log.stat().st_mtime):
            _film(job.video, open_with_progress(job.recording), outputs.log)
        return
    inputs = read_inputs(job)
    with outputs.claimed(patience):
        _record(job, inputs.recording, *(_resumed(job, key, inputs) or _begun(job, key, inputs)))
        frames, tracks = outputs.finish()
    print(f"Tracked {tracks} points over {frames} frames: {outputs.npz} (log: {outputs.log})")
    _report(inputs.recording, tracks, outputs.log)
    if job.video:
        _film(job.video, inputs.recording, outputs.log)


def _is_of(job: Job, key: str, log: Path) -> bool:
    notes = read_notes(log)
    return notes.get("job") == key and job.fresh in ("", notes.get("fresh"))


def _resumed(job: Job, key: str, inputs: Inputs) -> tuple[Progress, TrackLog] | None:
    outputs = job.outputs
    if not _is_of(job, key, outputs.partial_log):
        if outputs.checkpoint.exists() and not job.fresh:
            _log.warning(f"starting over: {outputs.partial_log} is of other inputs, settings or program")
        return None
    progress = checkpoint.load(outputs.checkpoint)
    if progress is None or last_frame(outputs.partial_log) < progress.frame - 1:  # a power cut can lose its end
        return None
    print(f"Resuming at frame {progress.frame} of {len(inputs.recording)}", flush=True)
    inputs.recording.skipped |= progress.skipped
    outputs.partial_npz.unlink(missing_ok=True)
    return progress, TrackLog(outputs.partial_log, resume_at=progress.frame)


def _begun(job: Job, key: str, inputs: Inputs) -> tuple[Progress, TrackLog]:
    job.outputs.discard_partial()
    progress, queries = begin(job, inputs)
    log = TrackLog(job.outputs.partial_log)
    log.add_notes({"job": key, "fresh": job.fresh})
    log.add_rig(progress.tracker.rig)
    log.add_queries(range(len(queries)), queries)
    return progress, log


def _record(job: Job, recording: Recording, progress: Progress, log: TrackLog) -> None:
    builtin = job.method.backends.rectifier == job.method.backends.tracker == "builtin"  # a model's state is not saved
    try:
        with log, Checkpoints(job.outputs.checkpoint) if builtin else nullcontext() as checkpoints:
            for _ in _steps(job, recording, progress, log):
                if checkpoints:
                    checkpoints.offer(progress)
        if not progress.any_views:
            raise InputError(f"{recording.path}: no image can be read; {recording.losses()}")
    except BaseException:
        if progress.any_views and last_frame(log.path) >= 0:
            job.outputs.export_partial()
        else:
            job.outputs.discard_partial()
        raise


def _steps(job: Job, recording: Recording, progress: Progress, log: TrackLog) -> Iterator[None]:
    """Track the remaining frames, and yield after each."""
    method, tracker, upkeep = job.method, progress.tracker, progress.upkeep
    frame_at = {stamp: frame for frame, stamp in enumerate(recording.stamps_ns)}
    lifter = make_lifter(method.backends, tracker.rig, method.lifting, str(tracker.device))
    remaining = range(progress.frame, len(recording))

    def keep(results: Iterable[Tracks]) -> None:
        for tracks in results:
            log.append(tracks, frame_at[tracks.stamp_ns])

    with closing(recording.frames(remaining, color_width(method.backends, method.lifting))) as sets:
        for frame, frames in zip(remaining, counted(sets, "tracking", len(remaining)), strict=True):
            progress.any_views |= bool(frames.views)
            if upkeep and (rig := _kept_up(upkeep, frames, frame)).revision != tracker.rig.revision:
                lifter = make_lifter(method.backends, rig, method.lifting, str(tracker.device))
                tracker.set_rig(rig)
                log.add_rig(rig)
            keep(tracker.step(lifter.step(frames), frame))
            progress.frame, progress.skipped = frame + 1, recording.skipped
            yield
    keep(tracker.flush())


def _kept_up(upkeep: Upkeep, frames: FrameSet, frame: int) -> Rig:
    """The rig for this frame. Says which cameras it has lost or gained."""
    if not upkeep.due(frames.stamp_ns):
        return upkeep.rig
    before = upkeep.rig
    upkeep.look(frames)
    if upkeep.wants_repair:
        upkeep.repair()
    for name in sorted(before.placed.keys() ^ upkeep.rig.placed.keys()):
        change = f"is left out: {upkeep.rig.unplaced[name]}" if name in before.placed else "has been placed"
        _log.warning(f"from frame {frame}, rig revision {upkeep.rig.revision}: {name} {change}")
    return upkeep.rig


def _report(recording: Recording, tracks: int, log: Path) -> None:
    if losses := recording.losses():
        _log.warning(losses)
    if not tracks:
        _log.warning("nothing moved, so no track was started; --queries follows points at rest too")
    if recording.masked and (scores := score_by_masks(recording, read_tracks(log), counted)):
        print(masks.describe(scores))


def _film(video: Path, recording: Recording, log: Path) -> None:
    write_video(video, recording, read_tracks(log), progress=counted)
    print(f"Video: {video}")
