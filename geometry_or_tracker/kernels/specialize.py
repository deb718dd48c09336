"""Prepare a plain Python function, and those that it calls, for one of numba's targets."""

import dis
import hashlib
import os
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

Compiler = Callable[[Callable[..., Any]], Any]


def specialize(function: Any, compiler: Compiler, primitives: tuple[Any, ...] = ()) -> FunctionType:
    """A copy whose float constants are float32, and whose callees are compiled. `primitives` replace their namesakes.

    Its name ends in a digest of all that it uses, since numba's cache watches only the kernel's own file.
    """
    return _specialize(function, compiler, primitives)[0]


@cache
def _specialize(function: Any, compiler: Compiler, primitives: tuple[Any, ...]) -> tuple[FunctionType, str]:
    code, scope = function.__code__, dict(function.__globals__)
    replacements = {primitive.__name__: primitive for primitive in primitives}
    contents = [code.co_code, code.co_consts, code.co_names]
    for name in sorted({step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}):
        value = scope.get(name)
        if isinstance(value, FunctionType):
            scope[name], digest = _callee(replacements.get(value.__name__, value), compiler, primitives)
            contents.append(digest)
        elif isinstance(value, int | float | tuple):
            scope[name] = _single(value)
            contents.append(value)
    digest = hashlib.sha256(repr(contents).encode()).hexdigest()[:12]
    source = os.path.realpath(code.co_filename)  # a workspace of links then shares the cache with its sources
    copy = FunctionType(
        code.replace(co_consts=_single(code.co_consts), co_filename=source),
        scope,
        function.__name__,
        None,
        function.__closure__,
    )
    copy.__qualname__ = f"{function.__name__}_{digest}"
    return copy, digest


@cache
def _callee(function: Any, compiler: Compiler, primitives: tuple[Any, ...]) -> tuple[Any, str]:
    copy, digest = _specialize(function, compiler, primitives)
    return compiler(copy), digest


def _single(value: Any) -> Any:
    """One float64 constant would make all the arithmetic round it float64: half the speed on a CPU, less on a GPU."""
    if isinstance(value, tuple):
        return tuple(map(_single, value))
    return np.float32(value) if isinstance(value, float) else value
