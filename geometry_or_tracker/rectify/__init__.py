"""Calibrate a rig from what its cameras see, and keep it calibrated."""

from .anchors import pin_scale, tie_to_camera, tie_to_points
from .rectifier import Rectifier, RectifierSettings
from .upkeep import Upkeep
from .watch import Watch, check_rig, leave_out

__all__ = [
    "Rectifier",
    "RectifierSettings",
    "Upkeep",
    "Watch",
    "check_rig",
    "leave_out",
    "pin_scale",
    "tie_to_camera",
    "tie_to_points",
]
