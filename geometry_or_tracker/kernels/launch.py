"""Call a kernel with tensors, on whichever device they are."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from importlib.util import find_spec
from typing import Any

import numba
import numpy as np
import torch
from numba.core.compiler import Compiler
from torch import Tensor

from ..geometry import InputError, pick_device
from .specialize import specialize

Kernel = Callable[..., None]

_log = logging.getLogger(__name__)
_GRAIN = 256  # items or rows that are worth a thread's waking
# NaN means "not measured", so it keeps its meaning. Kernels allocate nothing, so they need no reference counts.
_OPTIONS = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: Kernel) -> Kernel:
    """`function(span, ...)` becomes `function(count, ...)`: numbers, contiguous tensors, or named tuples of those.

    The first argument gives the device, and nothing that is written may overlap another argument.
    The first call compiles it, which is cached on disk. The result does not depend on the number of CPU threads.
    """

    @wraps(function)
    def launch(count: int, *arguments: Any) -> None:
        device = _first_tensor(arguments).device
        if device.type == "cuda":
            from . import cuda

            cuda.launch(function, count, device, lambda convert: _converted(arguments, device, convert))
        elif count:
            _run_on_cpu(_compiled(function), count, _converted(arguments, device, Tensor.numpy))

    return launch


def kernel_device(name: str = "auto") -> torch.device:
    """As `pick_device`, but a GPU needs numba-cuda too. Without that, `auto` is the CPU, with a warning."""
    device = pick_device(name)
    if device.type == "cuda" and not find_spec("numba_cuda"):
        advice = 'tracking on the GPU needs numba-cuda: pip install "numba-cuda[cu13]", or [cu12] with a CUDA 12 torch'
        if name != "auto":
            raise InputError(advice)
        _log.warning(f"using the CPU, since {advice}")
        return torch.device("cpu")
    return torch.empty(0, device=device).device  # with its index


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """On the CPU, the same memory. To a GPU it travels through pinned memory, while the host goes on."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def _first_tensor(value: Any) -> Tensor:
    return _first_tensor(value[0]) if isinstance(value, tuple) else value


def _converted(values: tuple, device: torch.device, convert: Callable[[Tensor], Any]) -> tuple:
    converted = list(values)
    for number, value in enumerate(values):
        if type(value) is Tensor:
            if value.device != device or not value.is_contiguous():
                raise ValueError(f"a kernel on {device} needs contiguous tensors on that device")
            converted[number] = convert(value)
        elif isinstance(value, tuple):
            converted[number] = _converted(value, device, convert)
        elif isinstance(value, float):
            converted[number] = np.float32(value)
    return tuple.__new__(type(values), converted)


def _run_on_cpu(compiled: Kernel, count: int, arguments: tuple) -> None:
    parts = max(min(torch.get_num_threads() - 1, count // _GRAIN), 1)  # one core is left for decoding
    spans = [(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
    others = [_threads().submit(compiled, span, *arguments) for span in spans[1:]]
    compiled(spans[0], *arguments)
    for other in others:
        other.result()


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="kernel")


class _Unaliased(Compiler):
    """Promises that what a kernel writes overlaps none of its other arguments, so that look-ups can be vectorized."""

    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


@cache
def _compiled(function: Kernel) -> Kernel:
    return numba.njit(specialize(function, _inlined), nogil=True, cache=True, pipeline_class=_Unaliased, **_OPTIONS)


def _inlined(function: Callable[..., Any]) -> Any:
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
