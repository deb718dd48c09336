"""Follow 3D points from one feature cloud to the next."""

from .results import MAX_TRACKS, Pixel, Query, State, Tracks
from .tracker import Tracker, TrackerSettings
from .warmup import warm_up

__all__ = ["MAX_TRACKS", "Pixel", "Query", "State", "Tracker", "TrackerSettings", "Tracks", "warm_up"]
