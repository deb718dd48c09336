"""Accuracy, time and memory of the whole command line on simulated rooms, self-calibrated, at default settings.

python benchmarks/tracking.py walk gaps frozen shift [--folder out/benchmarks]

Rooms are rendered once and kept in the folder; `shift` takes about 6 GB.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from identity import identity_figures

from geometry_or_tracker.evaluate import score_run
from geometry_or_tracker.recordings import read_npz
from geometry_or_tracker.simulate import Simulation, SimulationSettings

ROOM = SimulationSettings(frames=100, tracks=512, hints="none")
CASES = {
    "walk": [replace(ROOM, seed=seed) for seed in range(101, 106)],
    "gaps": [replace(ROOM, seed=seed, fps=1.0, frames=30) for seed in range(101, 106)],
    "frozen": [replace(ROOM, seed=101, frozen=True, frames=frames) for frames in (100, 1000)],
    "shift": [replace(ROOM, seed=106, frames=4500, light_change_at=150.0)],
}


def track(scene: Path, out: Path) -> dict[str, float]:
    """Calibrate and track in one process, and measure that process."""
    command = [sys.executable, "-m", "geometry_or_tracker", "track", scene, "--queries", scene / "queries.csv"]
    start = time.perf_counter()
    process = subprocess.Popen([*command, "--out", out], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"track failed on {scene}")
    return {"seconds": time.perf_counter() - start, "peak_MB": usage.ru_maxrss / 1024}


def drift(out: Path) -> dict[str, float]:
    """How far tracks got from where they started."""
    xyz = read_npz(out, ["xyz"])["xyz"]
    first = xyz[np.isfinite(xyz[..., 0]).argmax(0), np.arange(xyz.shape[1])]
    return {"worst_drift_mm": 1000 * np.nanmax(np.linalg.norm(xyz - first, axis=-1))}


def measure(case: str, settings: SimulationSettings, folder: Path) -> dict[str, float]:
    """Every figure of one room."""
    scene, simulation = folder / f"{case}-{settings.seed}-{settings.frames}", Simulation(settings)
    if not scene.exists():
        simulation.write(scene)
    out = scene.with_suffix(".npz")
    figures = track(scene, out)
    if settings.frozen:
        return figures | drift(out)
    return figures | score_run(scene, out) | identity_figures(simulation, scene, out)


def main() -> None:
    """Print one line of JSON a room, and the mean of each case."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--folder", type=Path, default=Path("out/benchmarks"))
    args = parser.parse_args()
    for case in args.cases:
        rows = []
        for settings in CASES[case]:
            rows.append(measure(case, settings, args.folder))
            show(f"{case}, seed {settings.seed}, {settings.frames} frames", rows[-1])
        if len({settings.seed for settings in CASES[case]}) > 1:
            show(f"{case}, mean", {name: np.mean([row[name] for row in rows if name in row]) for name in rows[0]})


def show(title: str, figures: dict[str, float]) -> None:
    """One line."""
    print(json.dumps({"case": title} | {name: round(float(value), 2) for name, value in figures.items()}), flush=True)


if __name__ == "__main__":
    main()
