"""Score tracks, depth and calibrations."""

from .geometry import score_geometry
from .rigs import rig_errors
from .runs import describe, is_good, score_files, score_run
from .tracks import score_tracks
from .truth import TrueGeometry

__all__ = [
    "TrueGeometry",
    "describe",
    "is_good",
    "rig_errors",
    "score_files",
    "score_geometry",
    "score_run",
    "score_tracks",
]
