"""A simulated operating room with exact ground truth: the demo, the test data and the training data."""

from .settings import SimulationSettings
from .simulation import Simulation

__all__ = ["Simulation", "SimulationSettings"]
