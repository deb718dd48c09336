"""Query files: CSV with frame,x,y,z or frame,camera,u,v, and an optional label."""

import csv
import io
import logging
import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from ..geometry import InputError, Rig
from ..geometry.errors import located
from ..geometry.files import replacing
from ..track.queries import check_place
from ..track.results import MAX_TRACKS, Pixel, Query

_POINT, _PIXEL = ("x", "y", "z"), ("camera", "u", "v")
_COLUMNS = ("frame", *_POINT, *_PIXEL, "label")
_UNIT = re.compile(r"\s*[(\[](\w+)[)\]]$")  # as in "x (m)"
_GROUPED = re.compile(r"^([1-9]\d{0,2})(?:\s(?=\d{3}\b)|,(?=\d{3}\.)|\.(?=\d{3},))")  # 1 011 or 1,011.5 or 1.011,5
_TITLE_LINES = 20  # at most, above the header
_log = logging.getLogger(__name__)


def read_queries(
    path: Path | str, rig: Rig | None = None, frames: int | None = None, check: Callable[[Query], None] | None = None
) -> list[Query]:
    """In the file's order. They are checked against `rig`, the number of `frames` and by `check`, where given."""
    queries: list[Query] = []
    with located(path):
        try:
            text = Path(path).read_bytes().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("not UTF-8 text; save it as CSV UTF-8") from None
        for line, cells in _rows(text):
            with located(f"line {line}"):
                if len(queries) == MAX_TRACKS:
                    raise InputError(f"at most {MAX_TRACKS} queries can be tracked at once")
                frame = _frame(cells["frame"], frames)
                queries.append(Query(_place(cells, rig), frame, cells.get("label", "")))
                if check:
                    check(queries[-1])
        if not queries:
            raise InputError("there are no queries below the header")
    return queries


def write_queries(path: Path | str, queries: Sequence[Query]) -> None:
    """Points and pixels may share a file. A query for the latest frame is written for frame 0."""
    rows = []
    for query in queries:
        at = query.at
        place = (
            zip(_PIXEL, (at.camera, at.u, at.v), strict=True) if isinstance(at, Pixel) else zip(_POINT, at, strict=True)
        )
        rows.append({"frame": query.frame or 0, **dict(place), "label": query.label})
    columns = [column for column in _COLUMNS if any(column in row for row in rows)]
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Line number and cells by column, for each row that is not blank."""
    lines = list(io.StringIO(text, newline=""))
    above, delimiter, columns = _header(lines)
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            line, cells = above + reader.line_num, [cell.strip() for cell in row]
            if not any(cells) or (cells[0].startswith("# ") and columns[0] == "frame"):
                continue
            if any(cell and not column for cell, column in zip_longest(cells, columns)):
                raise InputError(
                    f"line {line}: a value has no column above it; put a value that holds {delimiter!r} in quotes"
                )
            if any("\n" in cell and cell.count(delimiter) >= 3 for cell in cells):
                raise InputError(f"line {line}: a quote opened above has swallowed the rows up to here")
            named = dict(zip(columns, cells + [""] * len(columns), strict=False))
            with located(f"line {line}"):
                _refuse_ambiguous(named, thousands="." if delimiter == ";" else ",")
            yield line, named
    except csv.Error as error:
        raise InputError(f"line {above + reader.line_num}: {error}") from None


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line number, the delimiter, and the columns in lower case."""
    for number, line in enumerate(lines[:_TITLE_LINES], 1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line[:4096].lstrip("# ")], delimiter=delimiter, skipinitialspace=True), [])
            named = [_UNIT.split(cell.strip().lower()) for cell in cells]
            columns = [column for column, *_ in named]
            if len(set(columns) & set(_COLUMNS)) >= 3:
                with located(f"line {number}"):
                    for column, *unit in named:
                        if column in _POINT and unit and unit[0] not in ("m", "metres", "meters"):
                            raise InputError(f"{column} is in {unit[0]}, but must be in metres")
                    _check_columns([column for column in columns if column])
                return number, delimiter, columns
    raise InputError("no header: it must start with frame,x,y,z or frame,camera,u,v, and may add label")


def _check_columns(columns: list[str]) -> None:
    for column in _COLUMNS:
        if columns.count(column) > 1:
            raise InputError(f"the column {column} appears twice")
    for group in (("frame",), *(group for group in (_POINT, _PIXEL) if set(group) & set(columns))):
        if missing := [column for column in group if column not in columns]:
            raise InputError(f"the column {missing[0]} is missing")
    if others := [column for column in columns if column not in _COLUMNS]:
        _log.warning(f"the queries' columns {', '.join(others)} are ignored; only {', '.join(_COLUMNS)} are read")


def _refuse_ambiguous(cells: dict[str, str], thousands: str) -> None:
    """Frames and pixels can pass 1000, so 1,200 may mean that. `thousands` is what such a file would group with."""
    for column, pattern in (
        ("frame", r"[1-9]\d{0,2}[.,]\d{3}"),
        *((axis, rf"[1-8][{thousands}]\d{{3}}") for axis in "uv"),
    ):
        if re.fullmatch(pattern, cells.get(column, "")):
            raise InputError(f"{column} {cells[column]!r} is ambiguous; write it without a thousands separator")


def _number(column: str, text: str) -> float:
    """With a decimal point or a decimal comma, and thousands grouped by the other one or by a space."""
    plain = _GROUPED.sub(r"\1", text).replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", plain) or not math.isfinite(float(plain)):
        raise InputError(f"{column} must be a number, not {text!r}" if text else f"{column} is empty")
    return float(plain)


def _frame(text: str, frames: int | None) -> int:
    frame = _number("frame", text)
    if frame < 0 or not frame.is_integer():
        raise InputError(f"frame must be a whole number from 0, not {text}")
    if frames is not None and frame >= frames:
        raise InputError(f"frame {text} is past the end: the recording's frames are 0 to {frames - 1}")
    return int(frame)


def _place(cells: dict[str, str], rig: Rig | None) -> tuple[float, float, float] | Pixel:
    has_point, has_pixel = (any(cells.get(column) for column in group) for group in (_POINT, _PIXEL))
    if has_point and has_pixel:
        raise InputError("give x,y,z or camera,u,v, not both")
    at = _pixel(cells, rig) if has_pixel or "x" not in cells else _point(cells)
    if rig is not None:
        check_place(at, rig)
    return at


def _point(cells: dict[str, str]) -> tuple[float, float, float]:
    x, y, z = (_number(column, cells[column]) for column in _POINT)
    return x, y, z


def _pixel(cells: dict[str, str], rig: Rig | None) -> Pixel:
    name = cells["camera"]
    alike = [known for known in (rig.cameras if rig else ()) if known.casefold() == name.casefold()]
    return Pixel(alike[0] if len(alike) == 1 else name, _number("u", cells["u"]), _number("v", cells["v"]))
