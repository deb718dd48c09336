"""Kernels on a GPU, through numba-cuda. They work on torch's memory, in torch's stream."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from numba import cuda
from numba.cuda.core import config

from .primitives import Array, Span
from .specialize import specialize

ITEM_THREADS, ROW_THREADS = 32, 320  # of a block; items are few and long, so small blocks fill more of the chip


def items(span: Span) -> range:
    """See `primitives.py`, as for the rest."""
    return range(span[0] + cuda.grid(1), span[1], cuda.gridsize(1))


def rows(span: Span) -> range:
    return range(span[0] + cuda.blockIdx.x, span[1], cuda.gridDim.x)


def lanes(count: int) -> range:
    return range(cuda.threadIdx.x, count, cuda.blockDim.x)


def sync() -> None:
    cuda.syncthreads()


def add(array: Array, index: Any, value: float) -> None:
    cuda.atomic.add(array, index, value)


@cache
def for_gpu(function: Callable[..., None]) -> Callable[..., None]:
    """The kernel's Python function, calling the GPU's primitives and device functions."""
    return specialize(function, _device_function, (items, rows, lanes, sync, add))


def launch(function: Callable[..., None], count: int, device: torch.device, arguments: Callable[[Any], tuple]) -> None:
    """Queue the kernel. `arguments(convert)` gives them with each tensor converted."""
    if not count:
        return
    by_row = "rows" in function.__code__.co_names
    shape = (count, ROW_THREADS) if by_row else (-(-count // ITEM_THREADS), ITEM_THREADS)
    with cuda.gpus[device.index]:
        stream = cuda.external_stream(torch.cuda.current_stream(device).cuda_stream)
        _compiled(function)[(*shape, stream)]((0, count), *arguments(lambda x: cuda.as_cuda_array(x, sync=False)))


@cache
def _compiled(function: Callable[..., None]) -> Any:
    # A few rows, or a few thousand items, are meant: numba's warning of a small grid would only alarm.
    config.CUDA_LOW_OCCUPANCY_WARNINGS = False
    return cuda.jit(for_gpu(function), cache=True, fastmath=True, launch_bounds=ROW_THREADS)


def _device_function(function: Callable[..., Any]) -> Any:
    return cuda.jit(function, device=True, fastmath=True)
