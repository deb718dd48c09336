"""What the commands' parsers share. Options for settings are derived from their dataclasses."""

import argparse
import textwrap
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..presets import preset_values
from ..settings import Kind, Settings


def add_command(subparsers: Any, name: str, description: str | None, *examples: str) -> argparse.ArgumentParser:
    """A command's parser, whose help ends with `examples` of its arguments."""
    lines = "".join(f"\n  %(prog)s {example}".rstrip() for example in examples)
    return subparsers.add_parser(
        name,
        description=textwrap.fill(" ".join((description or "").split()), 79),
        epilog=f"examples:{lines}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def add_recording(parser: argparse.ArgumentParser, several: bool = False) -> None:
    """The positional RECORDING; with `several`, a list of them."""
    about = "a frames folder, a rosbag2 or an MM-OR take"
    parser.add_argument("recording", type=Path, nargs="+" if several else None, metavar="RECORDING", help=about)


def add_device(parser: argparse.ArgumentParser) -> None:
    """--device."""
    parser.add_argument("--device", default="auto", help="cpu, cuda or cuda:N (default: auto, CUDA where there is one)")


def add_settings(parser: argparse.ArgumentParser, kind: type[Settings], prefix: str = "") -> None:
    """One option for each setting. A `prefix` keeps apart those that two stages name alike."""
    group = parser.add_argument_group(f"{kind.__name__.removesuffix('Settings').lower()} settings")
    for entry in fields(kind):
        within, choices, value_type = entry.metadata["within"], entry.metadata["choices"], type(entry.default)
        limits = f"{within[0]} to {within[1]}; " if within else ""
        details: dict[str, Any] = {"type": value_type, "metavar": {int: "N", float: "X"}.get(value_type, "TEXT")}
        if value_type is bool:
            details = {"action": argparse.BooleanOptionalAction}
        elif choices:
            details = {"choices": choices}
        group.add_argument(
            f"--{prefix}{entry.name}".replace("_", "-"),
            dest=f"{kind.__name__}.{entry.name}",
            help=f"{entry.metadata['help']} ({limits}default: {entry.default})".replace("%", "%%"),
            **details,
        )


def read_settings(args: argparse.Namespace, kind: type[Kind]) -> Kind:
    """The settings that `add_settings` offered, checked. They win over those of a --preset."""
    values = {entry.name: getattr(args, f"{kind.__name__}.{entry.name}") for entry in fields(kind)}
    given = {name: value for name, value in values.items() if value is not None}
    return kind.from_mapping(preset_values(getattr(args, "preset", "default"), kind) | given)
