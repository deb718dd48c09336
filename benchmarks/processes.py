"""Run a program and measure it."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

PRODUCT = ("-m", "geometry_or_tracker")


class Run(NamedTuple):
    """Of a whole process."""

    seconds: float
    peak_MB: float
    output: str


def python(*words: str | Path, **variables: str) -> Run:
    """Run Python with these arguments and further environment variables."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE, text=True, env=os.environ | variables)
    with process.stdout as pipe:
        output = pipe.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, words))}")
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024, output)
