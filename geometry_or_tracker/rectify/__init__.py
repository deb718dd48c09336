"""Calibrate a rig from what its cameras see, and keep it calibrated."""

from .rectifier import Rectifier, RectifierSettings

__all__ = ["Rectifier", "RectifierSettings"]
