"""Speed, path length, time at rest and distances, from tracks. It needs neither ROS nor torch."""

from .meter import Motion, MotionMeter
from .odometers import JITTER, REST_AFTER, Movers

__all__ = ["JITTER", "REST_AFTER", "Motion", "MotionMeter", "Movers"]
