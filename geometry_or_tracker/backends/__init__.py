"""Choose the rectifier and the tracker by name. The paper's models are imported only when they are chosen."""

from .factories import color_width, make_lifter, make_rectifier, make_tracker, preload, supply_depth
from .protocols import Lifting, Tracking
from .settings import BackendSettings
from .upstream import ModelMissing

__all__ = [
    "BackendSettings",
    "Lifting",
    "ModelMissing",
    "Tracking",
    "color_width",
    "make_lifter",
    "make_rectifier",
    "make_tracker",
    "preload",
    "supply_depth",
]
