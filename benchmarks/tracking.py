"""Accuracy, time and memory of the whole command line on simulated rooms, self-calibrated, at default settings.

python benchmarks/tracking.py walk gaps frozen shift [--folder out/benchmarks] [options for track]

Rooms are rendered once and kept in the folder; `frozen` and `shift` take about 4 GB each.
"""

import argparse
import json
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
from identity import identity_figures
from processes import PRODUCT, python

from geometry_or_tracker.evaluate import score_run
from geometry_or_tracker.recordings import read_npz
from geometry_or_tracker.simulate import Simulation, SimulationSettings

ROOM = SimulationSettings(frames=100, tracks=512, hints="none")
CASES = {
    "walk": [replace(ROOM, seed=seed) for seed in range(101, 106)],
    "gaps": [replace(ROOM, seed=seed, fps=1.0, frames=30) for seed in range(101, 106)],
    "frozen": [replace(ROOM, seed=101, frozen=True, frames=frames) for frames in (100, 1000)],
    "shift": [replace(ROOM, seed=106, fps=10.0, frames=3000, width=400, light_change_at=150.0)],
}


def rendered(settings: SimulationSettings, folder: Path) -> Path:
    """The room's frames folder, which is rendered unless it is there."""
    room = folder / "-".join(map(str, astuple(settings)))
    if not room.exists():
        Simulation(settings).write(room)
    return room


def drift(out: Path) -> dict[str, float]:
    """How far tracks got from where they started."""
    xyz = read_npz(out, ["xyz"])["xyz"]
    first = xyz[np.isfinite(xyz[..., 0]).argmax(0), np.arange(xyz.shape[1])]
    return {"worst_drift_mm": 1000 * np.nanmax(np.linalg.norm(xyz - first, axis=-1))}


def measure(settings: SimulationSettings, folder: Path, options: list[str]) -> dict[str, float]:
    """Every figure of one room. One process calibrates and tracks."""
    scene, simulation, out = rendered(settings, folder), Simulation(settings), folder / "tracks.npz"
    run = python(*PRODUCT, "track", scene, "--queries", scene / "queries.csv", "--out", out, "--restart", *options)
    figures = {"seconds": run.seconds, "peak_MB": run.peak_MB}
    if settings.frozen:
        return figures | drift(out)
    return figures | score_run(scene, out) | identity_figures(simulation, scene, out)


def main() -> None:
    """Print one line of JSON a room, and the mean of each case."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--folder", type=Path, default=Path("out/benchmarks"))
    args, options = parser.parse_known_args()
    for case in args.cases:
        rows = []
        for settings in CASES[case]:
            rows.append(measure(settings, args.folder, options))
            show(f"{case}, seed {settings.seed}, {settings.frames} frames", rows[-1])
        if len({settings.seed for settings in CASES[case]}) > 1:
            show(f"{case}, mean", {name: np.mean([row[name] for row in rows if name in row]) for name in rows[0]})


def show(title: str, figures: dict[str, float]) -> None:
    """One line."""
    print(json.dumps({"case": title} | {name: round(float(value), 2) for name, value in figures.items()}), flush=True)


if __name__ == "__main__":
    main()
