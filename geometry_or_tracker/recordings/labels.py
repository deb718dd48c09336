"""The names of a mask's classes."""

import json
from collections.abc import Mapping
from pathlib import Path

from ..geometry import InputError
from ..geometry.errors import located

MM_OR_LABELS = {
    1: "instrument table",
    2: "anaesthesia equipment",
    3: "operating table",
    4: "MPS station",
    5: "patient",
    6: "drape",
    7: "anaesthetist",
    8: "circulator",
    9: "assistant surgeon",
    10: "head surgeon",
    11: "MPS",
    12: "nurse",
    13: "drill",
    15: "hammer",
    16: "saw",
    17: "tracker",
    18: "Mako robot",
    24: "monitor",
    25: "C-arm",
    26: "unrelated person",
    27: "student",
    28: "secondary table",
    29: "cementer",
}


def read_labels(path: Path | str) -> dict[int, str]:
    """Names by class number, from a JSON file such as {"1": "table"}."""
    with located(path):
        return labels_from_json(Path(path).read_bytes())


def labels_from_json(text: str | bytes) -> dict[int, str]:
    """The inverse of json.dumps."""
    try:
        return {int(number): name.strip() for number, name in json.loads(text).items()}
    except (ValueError, AttributeError) as error:
        raise InputError(f'expected names by class number, such as {{"1": "table"}} ({error})') from None


def label_of(number: int, labels: Mapping[int, str]) -> str:
    """A class with no name goes by its number."""
    return labels.get(number) or f"class {number}"
