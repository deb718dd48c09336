"""Choose the rectifier and the tracker by name. The paper's models are imported only when they are chosen."""

from .factories import make_lifter, make_rectifier, make_tracker, preload
from .protocols import Lifting, Tracking
from .settings import BackendSettings

__all__ = ["BackendSettings", "Lifting", "Tracking", "make_lifter", "make_rectifier", "make_tracker", "preload"]
