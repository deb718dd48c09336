import argparse
from dataclasses import dataclass

import pytest

from geometry_or_tracker.cli.options import add_settings, read_settings
from geometry_or_tracker.geometry import InputError
from geometry_or_tracker.settings import Settings, setting


@dataclass(frozen=True)
class LampSettings(Settings):
    bulb_count: int = setting(2, "how many", (1, 4))
    power: float = setting(0.5, "up to 100% of it", (0, 1))
    mode: str = setting("warm", "tint", choices=("warm", "cold"))
    lit: bool = setting(True, "whether it is on")


def test_a_mapping_overrides_the_defaults_and_a_whole_number_becomes_a_float():
    lamp = LampSettings.from_mapping({"power": 1, "bulb_count": 4})
    assert lamp == LampSettings(4, 1.0, "warm", True) and type(lamp.power) is float


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"bulb_cont": 1}, "did you mean 'bulb_count'"),
        ({"bulb_count": 5}, "from 1 to 4"),
        ({"bulb_count": 2.0}, "type int"),
        ({"bulb_count": True}, "type int"),
        ({"power": float("nan")}, "from 0 to 1"),
        ({"power": "0.5"}, "type float"),
        ({"mode": "hot"}, "unknown mode 'hot'"),
        ({"lit": 1}, "type bool"),
    ],
)
def test_bad_values_are_named(values, cause):
    with pytest.raises(InputError, match=cause):
        LampSettings.from_mapping(values)


def test_options_are_derived_from_the_fields():
    parser = argparse.ArgumentParser()
    add_settings(parser, LampSettings)
    assert "up to 100% of it (0 to 1; default: 0.5)" in " ".join(parser.format_help().split())
    assert read_settings(parser.parse_args([]), LampSettings) == LampSettings()
    args = parser.parse_args(["--bulb-count", "3", "--power", "0", "--mode", "cold", "--no-lit"])
    assert read_settings(args, LampSettings) == LampSettings(3, 0.0, "cold", False)
    with pytest.raises(InputError, match="from 1 to 4"):
        read_settings(parser.parse_args(["--bulb-count", "9"]), LampSettings)
