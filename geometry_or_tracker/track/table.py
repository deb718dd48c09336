"""A dataclass of tensors that share their first axis."""

from dataclasses import dataclass, replace
from typing import TypeVar

import torch
from torch import Tensor

Rows = TypeVar("Rows", bound="Table")


@dataclass(eq=False)
class Table:
    """Each field is a column."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self: Rows, rows: Tensor) -> Rows:
        """A copy of the rows with these indices."""
        return replace(self, **{name: column.index_select(0, rows) for name, column in vars(self).items()})

    def join(self: Rows, other: Rows) -> Rows:
        """These rows, then the other's."""
        return replace(self, **{name: torch.cat([column, getattr(other, name)]) for name, column in vars(self).items()})


def where(mask: Tensor) -> Tensor:
    """The indices at which a mask [N] is true."""
    return mask.nonzero()[:, 0]
