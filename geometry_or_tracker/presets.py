"""Named sets of values that take the place of the settings' defaults. An explicit option still wins."""

from typing import Any

from .geometry.errors import refuse_unknown
from .lift import LifterSettings
from .settings import Settings
from .track import TrackerSettings

_VALUES: dict[str, dict[type[Settings], dict[str, Any]]] = {
    "default": {},
    "fast": {
        LifterSettings: {"cloud_width": 200},
        TrackerSettings: {"max_support": 512, "quick": True, "refine": False},
    },
}
PRESETS = tuple(_VALUES)


def preset_values(name: str, kind: type[Settings]) -> dict[str, Any]:
    """What the preset changes in one kind of settings."""
    refuse_unknown([name], PRESETS, "preset")
    return dict(_VALUES[name].get(kind, {}))
