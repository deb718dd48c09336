"""RGB-D sets in, one fused feature cloud out."""

from .cloud import FeatureCloud
from .lifter import Lifter, LifterSettings

__all__ = ["FeatureCloud", "Lifter", "LifterSettings"]
