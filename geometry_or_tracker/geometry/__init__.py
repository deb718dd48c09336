"""Lenses, rigid transforms, the Rig and RGB-D frames. Metres, optical axes, and `a_from_b` names throughout."""

from .device import pick_device
from .errors import InputError
from .frames import FrameSet, View
from .rig import MAX_CAMERAS, Camera, DepthCorrection, Quality, Rig
from .rig_file import read_rig, rig_from_dict, rig_to_dict, write_rig

__all__ = [
    "MAX_CAMERAS",
    "Camera",
    "DepthCorrection",
    "FrameSet",
    "InputError",
    "Quality",
    "Rig",
    "View",
    "pick_device",
    "read_rig",
    "rig_from_dict",
    "rig_to_dict",
    "write_rig",
]
