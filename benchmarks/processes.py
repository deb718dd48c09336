"""Run a program and measure it."""

import json
import os
import resource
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
    # A child's peak memory starts at its parent's size, so this small script is the parent.
    command = [sys.executable, __file__, *words]
    done = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | variables)
    if done.returncode:
        raise SystemExit(f"failed: {' '.join(map(str, words))}")
    return Run(*json.loads(done.stdout))


if __name__ == "__main__":
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, *sys.argv[1:]], text=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(json.dumps([time.perf_counter() - start, peak, output]))
