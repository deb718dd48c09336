"""The learned refiner: it corrects the geometric tracker's positions, and says how likely each is to be seen."""

from .observation import Observation, observe
from .refiner import Refiner, refine

__all__ = ["Observation", "Refiner", "observe", "refine"]
