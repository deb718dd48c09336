"""YAML as people write it. Values stay text until asked for, so that 000123 keeps its zeros, and know their lines."""

import re
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import yaml

from ..geometry.errors import InputError, located, refuse_unknown

MAX_BYTES = 1 << 20
_TITLE = re.compile(r"\A(?:[^:\n]*\n)+")  # lines above the first key


def read_entries(path: Path) -> yaml.Node | None:
    """The document; None if it is empty."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than {MAX_BYTES >> 20} MB, so it is no list of cameras")
    try:
        text = path.read_text("utf-8-sig").expandtabs(2).replace("\N{NO-BREAK SPACE}", " ")
        return yaml.compose(_TITLE.sub(lambda title: "\n" * title[0].count("\n"), text), yaml.SafeLoader)
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as that") from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{line}not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise InputError(f"not valid YAML: {str(error).splitlines()[0]}") from None


def at(node: yaml.Node) -> AbstractContextManager[None]:
    """Errors inside name the node's line."""
    return located(f"line {node.start_mark.line + 1}")


def mapping(node: yaml.Node | None, known: Collection[str] | None = None) -> dict[str, yaml.Node]:
    """Values by key, without the empty ones. `known` keys match in any letter case, and others are refused."""
    if node is None:
        return {}
    if not isinstance(node, yaml.MappingNode):
        with at(node):
            raise InputError("expected `key: value` entries, with a space after each colon")
    own: dict[str, yaml.Node] = {}
    inherited: dict[str, yaml.Node] = {}
    for key, value in node.value:
        if (name := text(key)) == "<<":
            inherited |= mapping(value, known)
            continue
        with at(key):
            if known is not None:
                refuse_unknown([name := keyword(name)], known)
            if name in own:
                raise InputError(f"{name} is given twice")
        own[name] = value
    return {name: value for name, value in (inherited | own).items() if not value.tag.endswith(":null")}


def keyword(name: str) -> str:
    """`Azure Kinect` is azure_kinect."""
    return re.sub(r"[\s-]+", "_", name.lower())


def text(node: yaml.Node) -> str:
    """A single value as it was written."""
    if not isinstance(node, yaml.ScalarNode):
        with at(node):
            raise InputError("expected a single value")
    return str(node.value).strip()


def typed(node: yaml.Node, may_be_text: bool = False) -> Any:
    """A number, truth value, text or list of these. A decimal comma counts as a point, and 0123 stays text."""
    if isinstance(node, yaml.SequenceNode):
        return [typed(item, may_be_text) for item in node.value]
    written = text(node)
    if may_be_text and getattr(node, "style", None):  # quoted
        return written
    if re.fullmatch(r"[-+]?(0|[1-9]\d*)", written):
        return int(written)
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", written):
        with at(node):
            raise InputError(f"{written} is ambiguous: write it with a point, or without the comma")
    if re.fullmatch(r"[-+]?(\d*[.,]\d+(e[-+]?\d+)?|\d+e[-+]?\d+)", written.lower()):
        return float(written.replace(",", "."))
    return yaml.SafeLoader.bool_values.get(written.lower(), written)
