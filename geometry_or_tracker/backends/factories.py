"""Build the three stages for the chosen back ends. A model is loaded once a process, however often it is asked for."""

from dataclasses import replace

from ..geometry import FrameSet, Rig, pick_device
from ..lift import Lifter, LifterSettings
from ..rectify import Rectifier, RectifierSettings
from ..track import Tracker, TrackerSettings, Tracks
from .protocols import Lifting, Tracking
from .settings import BackendSettings


class _PromptTracker(Tracker):
    def flush(self) -> list[Tracks]:
        """Nothing: every step has reported its own instant."""
        return []


def make_rectifier(
    backends: BackendSettings, settings: RectifierSettings | None = None, device: str = "auto"
) -> Rectifier:
    """The chosen rectifier."""
    settings = settings or RectifierSettings()
    if backends.rectifier == "builtin":
        return Rectifier(settings, device)
    from .mapanything import MapAnythingRectifier, load

    return MapAnythingRectifier(load(backends, pick_device(device)), backends, settings, device)


def make_lifter(
    backends: BackendSettings, rig: Rig, settings: LifterSettings | None = None, device: str = "auto"
) -> Lifting:
    """A lifter with the image size that the chosen tracker needs, and the depth that the chosen rectifier supplies."""
    settings = _for_tracker(backends, settings or LifterSettings())
    if backends.rectifier == "builtin":
        return Lifter(rig, settings, device)
    from .mapanything import ModelDepthLifter, load

    return ModelDepthLifter(load(backends, pick_device(device)), backends, rig, settings, device)


def make_tracker(
    backends: BackendSettings,
    rig: Rig,
    settings: TrackerSettings | None = None,
    device: str = "auto",
    seed: bool = False,
) -> Tracking:
    """The chosen tracker. With `seed`, it also starts tracks on what moves."""
    builtin = _PromptTracker(rig, settings, device, seed)
    if backends.tracker == "builtin":
        return builtin
    from .mvtracker import MVTracker, load

    return MVTracker(load(backends, builtin.device), backends, builtin)


def supply_depth(backends: BackendSettings, rig: Rig, frames: FrameSet, device: str = "auto") -> tuple[Rig, FrameSet]:
    """The rig and the set as that lifter would use them: with a model's depth where the settings ask for it."""
    if backends.rectifier == "builtin":
        return rig, frames
    from .mapanything import load, with_model_depth

    return with_model_depth(load(backends, pick_device(device)), backends, rig, frames)


def color_width(backends: BackendSettings, settings: LifterSettings) -> int | None:
    """How far colour images may be shrunk before they reach the lifter; None if it needs them whole."""
    return _for_tracker(backends, settings).cloud_width if backends.rectifier == "builtin" else None


def preload(backends: BackendSettings, device: str = "auto", stage: str = "") -> None:
    """Load the models of one `stage` (lifter or tracker) or of all, so that a missing one fails before any work."""
    if backends.tracker == "mvtracker" and stage != "lifter":
        from . import mvtracker

        mvtracker.load(backends, pick_device(device))
    if backends.rectifier == "mapanything" and stage != "tracker":
        from . import mapanything

        mapanything.load(backends, pick_device(device))


def _for_tracker(backends: BackendSettings, settings: LifterSettings) -> LifterSettings:
    return replace(settings, cloud_width=backends.mvtracker_width) if backends.tracker == "mvtracker" else settings
