"""Everything that tracking one recording depends on."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ...backends import BackendSettings
from ...lift import LifterSettings
from ...recordings.inputs import fingerprint
from ...rectify import RectifierSettings
from ...track import TrackerSettings
from .outputs import Outputs

_PACKAGE = Path(__file__).resolve().parents[2]
_PATHS = ("recording", "rig", "queries", "mask", "video")


@dataclass(frozen=True)
class Method:
    """What all the recordings of one command share."""

    lifting: LifterSettings
    tracking: TrackerSettings
    rectifying: RectifierSettings
    backends: BackendSettings
    device: str
    watch: bool
    classes: tuple[str, ...] | None  # to seed from masks; empty for all of them
    per_class: int
    mask_of: tuple[str, int] | None  # the camera and frame of a job's `mask`


@dataclass(frozen=True)
class Job:
    """One recording."""

    recording: Path
    outputs: Outputs
    method: Method
    rig: Path | None = None
    queries: Path | None = None
    mask: Path | None = None
    video: Path | None = None
    keep_finished: bool = False  # a complete result of the same job is not made again
    fresh: str = ""  # if not empty, only what was left under this name counts: a retry resumes, though it restarts

    @property
    def inputs(self) -> list[Path]:
        """What it reads."""
        return [path for path in (self.recording, self.rig, self.queries, self.mask) if path]

    def key(self) -> str:
        """Equal for jobs that give the same tracks: the same files, settings and code."""
        files = [_digest(file) if file else "" for file in (self.rig, self.queries, self.mask)]
        facts = self.method, fingerprint(self.recording), files, _program()
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def absolute(self) -> "Job":
        """For a process with another working folder."""
        paths = {name: path.absolute() for name in _PATHS if (path := getattr(self, name))}
        return replace(self, outputs=Outputs(self.outputs.npz.absolute()), **paths)


@cache
def _program() -> list[str]:
    return [_digest(file) for file in sorted(_PACKAGE.rglob("*")) if file.suffix in (".py", ".safetensors")]


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
