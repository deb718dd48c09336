"""Tables as Markdown, aligned so that they also read in a terminal."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from ..runs import rounded
from .layout import Table
from .trials import Outcome, Trial


def as_markdown(table: Table, outcomes: Mapping[Trial, Outcome]) -> str:
    """Means over scenes. The last column says what a row lacks, and is left out if none lacks anything."""
    rows = [[*table.headings, *table.figures.values(), "Note"]]
    for words, trial in table.rows.items():
        outcome = outcomes[trial]
        rows.append([*words, *(_cell(name, outcome.mean(name)) for name in table.figures), _note(table, outcome)])
    if not any(row[-1] for row in rows[1:]):
        rows = [row[:-1] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join([f"### {table.title}", "", *(_line(row, widths) for row in rows), ""])


def _cell(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2g}" if name == "unplaced" else rounded(name, value)


def _note(table: Table, outcome: Outcome) -> str:
    """So that a mean over fewer scenes or cameras does not pass for one over all."""
    causes = Counter(outcome.notes.values())
    for figures in outcome.scenes.values():
        causes["truth missing"] += not table.figures.keys() <= figures.keys()
        causes["nothing to compare"] += any(math.isinf(figures.get(name, 0)) for name in table.figures)
        causes["cameras unplaced"] += figures["unplaced"] > 0 and "unplaced" not in table.figures
    total = len(outcome.scenes) + len(outcome.notes)
    return "; ".join(cause + f" in {count} of {total}" * (count < total) for cause, count in causes.items() if count)


def _line(cells: Sequence[str], widths: Sequence[int]) -> str:
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)) + " |"
