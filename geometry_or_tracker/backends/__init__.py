"""Choose the rectifier and the tracker by name. The paper's models are imported only when they are chosen."""

from .factories import color_width, make_lifter, make_rectifier, make_tracker, preload
from .protocols import Lifting, Tracking
from .settings import BackendSettings

__all__ = [
    "BackendSettings",
    "Lifting",
    "Tracking",
    "color_width",
    "make_lifter",
    "make_rectifier",
    "make_tracker",
    "preload",
]
