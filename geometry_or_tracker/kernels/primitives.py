"""How a kernel shares out its work. These are the CPU's versions; `cuda.py` has the GPU's.

A kernel loops either over `items`, which are independent, or over `rows`, whose `lanes` may cooperate.
"""

from typing import Any

Array = Any  # a tensor, as a kernel sees it
Span = tuple[int, int]  # the first item or row of one call, and the one after its last


def items(span: Span) -> range:
    """One GPU thread each."""
    return range(span[0], span[1])


def rows(span: Span) -> range:
    """One block of GPU threads each."""
    return range(span[0], span[1])


def lanes(count: int) -> range:
    """The parts of a row: a GPU block's threads share them out, and a CPU vectorizes them."""
    return range(count & 0xFFFFFFF)  # the bound proves to the compiler that no index overflows


def sync() -> None:
    """Wait for the other lanes of this row."""


def add(array: Array, index: Any, value: float) -> None:
    """Add to an element that other lanes of this row may be adding to."""
    array[index] += value
