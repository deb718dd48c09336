"""Score tracks and calibrations against truth."""

from .rigs import rig_errors
from .runs import describe, is_good, score_files, score_run
from .tracks import score_tracks

__all__ = ["describe", "is_good", "rig_errors", "score_files", "score_run", "score_tracks"]
