"""MapAnything (Keetha et al., 2025) as a rectifier, and as a source of depth."""

from .depth import ModelDepthLifter, with_model_depth
from .network import Network, load
from .rectifier import MapAnythingRectifier

__all__ = ["MapAnythingRectifier", "ModelDepthLifter", "Network", "load", "with_model_depth"]
