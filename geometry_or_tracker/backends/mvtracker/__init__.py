"""MVTracker (Rajič et al., 2025) as a streaming tracker."""

from .network import load
from .tracker import MVTracker

__all__ = ["MVTracker", "load"]
