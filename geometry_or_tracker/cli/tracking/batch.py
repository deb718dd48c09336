"""Several recordings. One that fails does not stop the others."""

import errno
import io
import os
import sys
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from ...geometry import InputError
from .. import complain, warnings_shown
from .job import Job
from .run import run_job
from .start import check_outputs

_FILE_SUFFIXES = (".mcap", ".db3", ".json")
_LOCK_PATIENCE = 120.0  # seconds; a network file system takes about 90 to free the lock of a dead host


def names_of(recordings: Sequence[Path]) -> list[str]:
    """Each one's own name, with as many of its parent folders in front as tell it from the others."""
    paths = [Path(os.path.normpath(path.absolute())) for path in recordings]
    if twice := [path for path, count in Counter(paths).items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice")
    parts = [(*path.parts[1:-1], path.stem if path.suffix in _FILE_SUFFIXES else path.name) for path in paths]
    depths = [1] * len(paths)
    for _ in range(max(map(len, parts))):
        names = ["_".join(own[-depth:]) for own, depth in zip(parts, depths, strict=True)]
        counts = Counter(name.casefold() for name in names)
        if len(counts) == len(names):
            return names
        depths = [depth + (counts[name.casefold()] > 1) for name, depth in zip(names, depths, strict=True)]
    alike = [str(path) for path, name in zip(recordings, names, strict=True) if counts[name.casefold()] > 1]
    raise InputError(f"{' and '.join(alike)} would share one name; track them with an --out each")


def run_batch(jobs: Sequence[Job], cluster: str | None, cpus: int) -> int:
    """The exit status. With the address of a `cluster`, each job gets `cpus` of its cores."""
    _check(jobs)
    outcomes = _on_cluster(jobs, cluster, cpus) if cluster else _here(jobs)
    failed = [str(job.recording) for job, succeeded in outcomes if not succeeded]
    print(f"{len(jobs) - len(failed)} of {len(jobs)} recordings are tracked")
    if failed:
        complain(InputError(f"failed: {', '.join(failed)}; the same command tries them again"))
    return 1 if failed else 0


def _check(jobs: Sequence[Job]) -> None:
    """Before hours of work on the first recording, what is plainly wrong with the last."""
    each = [(*job.outputs.written, job.video, None if job.rig else job.outputs.rig) for job in jobs]
    written = Counter(path.resolve() for paths in each for path in paths if path)
    if shared := [path for path, count in written.items() if count > 1]:
        raise InputError(f"{shared[0]} would be written twice; put {{name}} in the name of --video")
    if read := [path for job in jobs for path in job.inputs if path.resolve() in written]:
        raise InputError(f"{read[0]} is an input of this command; choose another --out")
    for job in jobs:
        check_outputs(job)
        for path in job.inputs[1:]:
            if not path.exists():
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))


def _here(jobs: Sequence[Job]) -> Iterator[tuple[Job, bool]]:
    for number, job in enumerate(jobs, 1):
        print(f"[{number}/{len(jobs)}] {job.recording}", flush=True)
        yield job, _attempt(job)


def _on_cluster(jobs: Sequence[Job], address: str, cpus: int) -> Iterator[tuple[Job, bool]]:
    from . import cluster

    with cluster.connected(address):
        done = cluster.spread(_remotely, [job.absolute() for job in jobs], cpus, jobs[0].method.device)
        for number, (index, outcome) in enumerate(done, 1):
            print(f"[{number}/{len(jobs)}] {jobs[index].recording}", flush=True)
            if isinstance(outcome, Exception):
                complain(outcome)
                outcome = False, "", ""
            print(outcome[1], end="", flush=True)
            print(outcome[2], end="", file=sys.stderr)
            yield jobs[index], outcome[0]


def _remotely(job: Job) -> tuple[bool, str, str]:
    """Whether it succeeded, with its stdout and stderr."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors, warnings_shown():
        return _attempt(job, _LOCK_PATIENCE), out.getvalue(), errors.getvalue()


def _attempt(job: Job, patience: float = 0.0) -> bool:
    try:
        run_job(job, patience)
    except (InputError, OSError) as error:
        complain(error)
    except Exception:  # a fault of ours, which the other recordings may not meet
        traceback.print_exc()
    else:
        return True
    return False
