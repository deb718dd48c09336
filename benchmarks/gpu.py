"""Milliseconds a frame on a GPU, for 5 cameras of 1280x720 and 2,048 tracks, and how far its tracks are from a CPU's.

PYTHONPATH=. python benchmarks/gpu.py [--device cuda] [--frames 60]

It needs only torch, NumPy, SciPy, OpenCV, safetensors and numba with numba-cuda. Images start in host memory.
"""

import argparse
import json
import time

import numpy as np
from numpy.typing import NDArray

from geometry_or_tracker.geometry import FrameSet
from geometry_or_tracker.lift import Lifter
from geometry_or_tracker.simulate import Simulation, SimulationSettings
from geometry_or_tracker.track import Tracker, warm_up


def follow(simulation: Simulation, sets: list[FrameSet], device: str) -> tuple[NDArray, list[float]]:
    """The last positions [N, 3], and each frame's milliseconds. A step ends with its results on the host."""
    lifter, tracker = Lifter(simulation.true_rig, device=device), Tracker(simulation.true_rig, device=device)
    tracker.add(simulation.queries())
    times = []
    for frames in sets:
        start = time.perf_counter()
        [tracks] = tracker.step(lifter.step(frames))
        times.append(1000 * (time.perf_counter() - start))
    return tracks.positions, times


def main() -> None:
    """Print one line of JSON."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--frames", type=int, default=60)
    args = parser.parse_args()
    start = time.perf_counter()
    warm_up(args.device)
    figures = {"start_s": time.perf_counter() - start}
    simulation = Simulation(SimulationSettings(seed=101, width=1280, height=720, tracks=2048, frames=args.frames))
    sets = [simulation.frame(index) for index in range(args.frames)]
    (there, times), (here, _) = (follow(simulation, sets, device) for device in (args.device, "cpu"))
    apart = 1000 * np.linalg.norm(there - here, axis=1)
    figures |= {"median_ms": np.median(times), "mean_ms": np.mean(times[1:])}
    figures |= {"median_mm_from_cpu": np.median(apart), "90th_percentile_mm_from_cpu": np.percentile(apart, 90)}
    print(json.dumps({name: round(float(value), 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
