"""What nodes and commands ask of a lifter and of a tracker. A rectifier back end is a subclass of `Rectifier`."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import torch

from ..geometry import FrameSet, Rig
from ..lift import FeatureCloud
from ..track import Query, Tracks


class Lifting(Protocol):
    """Lifts the placed cameras of one rig."""

    rig: Rig

    def step(self, frames: FrameSet) -> FeatureCloud:
        """The cloud of one set."""


class Tracking(Protocol):
    """As `Tracker`, but results may come late. Each instant is reported once, in order, with its own stamp."""

    rig: Rig
    device: torch.device

    def add(self, queries: Sequence[Query]) -> list[int]:
        """Ids for the queries."""

    def remove(self, ids: Iterable[int]) -> None:
        """End tracks."""

    def set_rig(self, rig: Rig) -> None:
        """Expect clouds of another calibration."""

    def reset(self) -> None:
        """Forget the past, with any results that `flush` has not taken."""

    def step(self, cloud: FeatureCloud, frame: int | None = None) -> list[Tracks]:
        """The results that this cloud completes: none, one or several."""

    def flush(self) -> list[Tracks]:
        """The results still owed. Call it after the last cloud."""
