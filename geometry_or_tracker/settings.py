"""Settings are frozen dataclasses. Command-line options and ROS parameters are derived from their fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from .geometry.errors import InputError, refuse_unknown

Value = TypeVar("Value", bool, int, float, str)
Kind = TypeVar("Kind", bound="Settings")


def setting(
    default: Value, help: str, within: tuple[float, float] | None = None, choices: tuple[str, ...] = ()
) -> Value:
    """A field with its help text and its inclusive range or its choices. The default gives its type."""
    return field(default=default, metadata={"help": help, "within": within, "choices": choices})


@dataclass(frozen=True)
class Settings:
    """Checks every value against its `setting` on construction."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            value, kind = getattr(self, entry.name), type(entry.default)
            within, choices = entry.metadata["within"], entry.metadata["choices"]
            if type(value) is not kind and (type(value), kind) != (int, float):
                raise InputError(f"{entry.name} must be of type {kind.__name__}, not {value!r}")
            object.__setattr__(self, entry.name, kind(value))  # type: ignore[misc]
            if within and not within[0] <= value <= within[1]:
                raise InputError(f"{entry.name} must be from {within[0]} to {within[1]}, not {value}")
            if choices:
                refuse_unknown([value], choices, entry.name)

    @classmethod
    def from_mapping(cls: type[Kind], values: Mapping[str, Any]) -> Kind:
        """Defaults, overridden by `values`. An unknown key is an error."""
        refuse_unknown(values, [entry.name for entry in fields(cls)], "setting")
        return cls(**values)
