"""Vectors with their components first, [3, ...]. Arithmetic on whole planes beats batches of tiny matrices."""

import torch
from torch import Tensor


def cross(a: Tensor, b: Tensor) -> Tensor:
    """a x b."""
    return torch.stack([(a[i] * b[j]).addcmul_(a[j], b[i], value=-1) for i, j in ((1, 2), (2, 0), (0, 1))])


def dot(a: Tensor, b: Tensor) -> Tensor:
    """The sum of products over the first axis, which may have any length."""
    total = a[0] * b[0]
    for x, y in zip(a[1:], b[1:], strict=True):
        total.addcmul_(x, y)
    return total


def planes(rows: Tensor) -> Tensor:
    """[..., N] from [N, ...]."""
    return rows.movedim(0, -1).contiguous()


def pick(values: Tensor, index: Tensor) -> Tensor:
    """values[..., index], by the fastest route."""
    flat = index.flatten()
    rows = values.reshape(-1, values.shape[-1])
    picked = rows.new_empty(len(rows), len(flat))
    for row, out in zip(rows, picked, strict=True):
        torch.index_select(row, 0, flat, out=out)
    return picked.view(*values.shape[:-1], *index.shape)
