"""The nodes and their messages: the only part that imports ROS. Reading tracks needs NumPy alone."""

from .tracks import unpack_tracks

__all__ = ["unpack_tracks"]
