"""From a job's files to a tracker that waits for the first frame."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from ...backends import make_rectifier, make_tracker, preload
from ...geometry import InputError, Rig
from ...geometry.errors import located, refuse_unknown
from ...recordings import Recording, read_queries
from ...recordings.extent import Extent
from ...recordings.image_files import read_mask
from ...recordings.inputs import check_output, read_rig_for
from ...recordings.masks import check_classes, queries_from_mask, queries_from_masks
from ...rectify import Rectifier, Upkeep, own_frame
from ...track import Pixel, Query
from ...view import check_video
from .. import rectify
from ..progress import counted, open_with_progress
from .checkpoint import Progress
from .job import Job

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    """A job's files, read and checked."""

    recording: Recording
    rig: Rig  # the given one, or else the recording's
    queries: list[Query]


def check_outputs(job: Job) -> None:
    """Refuse outputs that would replace an input, or each other."""
    inputs = job.inputs
    job.outputs.check(*inputs)
    if not job.rig:
        check_output(job.outputs.rig, *inputs)
    if job.video:
        check_output(job.video, *inputs)
        check_video(job.video)
        if job.video.resolve() == job.outputs.npz.resolve():
            raise InputError(f"--out and --video are both {job.video}")


def read_inputs(job: Job) -> Inputs:
    """Everything that can be refused at little cost is refused here."""
    recording = open_with_progress(job.recording)
    rig = read_rig_for(job.rig, recording) if job.rig else recording.rig
    extent = Extent(recording, rig)
    if job.rig:
        with located(job.rig):
            extent.check_scale()
    queries = read_queries(job.queries, rig, len(recording), extent.check) if job.queries else []
    if job.video:
        check_video(job.video, len(recording))
    if not job.rig and _has_points(queries) and not recording.rig.placed:
        raise InputError(f"{job.queries}: the recording has no poses, so x,y,z has no frame; {own_frame.ADVICE}")
    if job.method.classes is not None:
        check_classes(job.method.classes, recording.labels)
        if not (job.mask or recording.masked):
            raise InputError(f"{job.recording} has no masks; give one with --mask")
    if job.mask:
        queries += _of_given_mask(job, recording, rig)
    preload(job.method.backends, job.method.device)
    return Inputs(recording, rig, queries)


def begin(job: Job, inputs: Inputs) -> tuple[Progress, list[Query]]:
    """Rectify if need be. The queries, those from masks included, are in order of id."""
    method, recording, queries = job.method, inputs.recording, inputs.queries
    rectifier = make_rectifier(method.backends, method.rectifying, method.device)
    rig = inputs.rig if job.rig else _rectified(job, rectifier, inputs)
    _check_placed(rig, recording)
    if method.classes is not None and not job.mask:
        queries = queries + queries_from_masks(recording, rig, method.per_class, method.classes, counted)
    tracker = make_tracker(method.backends, rig, method.tracking, method.device, seed=not queries)
    with located(job.queries or job.recording):
        _check_queries(rig, queries)
        tracker.add(queries)
    return Progress(tracker, Upkeep(rectifier, rig, as_it_is=bool(job.rig)) if method.watch else None), queries


def _of_given_mask(job: Job, recording: Recording, rig: Rig) -> list[Query]:
    assert job.mask and job.method.mask_of
    (name, frame), mask = job.method.mask_of, read_mask(job.mask)
    with located(job.mask):
        refuse_unknown([name], rig.cameras, "camera")
        (frames,) = recording.frames([frame])
        if name not in frames.views:
            raise InputError(f"{name} has no images in frame {frame}")
        how = recording.labels, job.method.per_class, frame, frames.views[name].depth, job.method.classes or ()
        if not (queries := queries_from_mask(mask, name, rig.cameras[name], *how)):
            raise InputError("it shows none of the classes where there is depth")
    return queries


def _has_points(queries: Sequence[Query]) -> bool:
    return not all(isinstance(query.at, Pixel) for query in queries)


def _rectified(job: Job, rectifier: Rectifier, inputs: Inputs) -> Rig:
    rig, outputs = rectify.estimate(rectifier, inputs.recording), job.outputs
    if _has_points(inputs.queries):
        with located(job.queries):
            rig = own_frame.in_own_frame(rig, inputs.recording.rig)
    rectify.save(outputs.partial_rig if outputs.log.exists() and outputs.rig.exists() else outputs.rig, rig)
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
