"""Time and peak memory through the library, the command line and the launched graph. `make bench` runs it.

python benchmarks/speed.py [CASE ...] [--folder out/benchmarks]

Each case changes one thing in the first: 5 cameras of 640x480, 512 tracks and 100 frames. That one is also compared
with the baselines, and started cold. Rooms are rendered once and kept in the folder.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import graph
import numpy as np
from processes import PRODUCT, Run, python
from tracking import rendered, show

from geometry_or_tracker.evaluate import rig_errors, score_tracks
from geometry_or_tracker.geometry import read_rig
from geometry_or_tracker.recordings import open_recording
from geometry_or_tracker.simulate import SimulationSettings

HERE = Path(__file__).parent
USUAL = SimulationSettings(seed=101, frames=100, tracks=512, hints="none")
CASES = {
    "usual": USUAL,
    "1-camera": replace(USUAL, cameras=1),
    "8-cameras": replace(USUAL, cameras=8),
    "1280x720": replace(USUAL, width=1280, height=720, frames=40),
    "2048x1536": replace(USUAL, width=2048, frames=20),
    "64-tracks": replace(USUAL, tracks=64),
    "5000-tracks": replace(USUAL, tracks=5000),
}


def tracked(room: Path, out: Path, *words: str, **variables: str) -> dict[str, float]:
    """The `track` command, given the true rig as the flow baseline is."""
    files = ["--rig", room / "truth" / "rig.json", "--queries", room / "queries.csv", "--out", out]
    return _scored(python(*PRODUCT, "track", room, *files, "--restart", *words, **variables), room, out)


def _scored(run: Run, room: Path, out: Path) -> dict[str, float]:
    tracks, truth = np.load(out), dict(np.load(room / "truth" / "tracks.npz"))
    accuracy = score_tracks(tracks["xyz"], tracks["visibility"], truth)["AJ_room"]
    return {"seconds": run.seconds, "peak_MB": run.peak_MB, "AJ_room": accuracy}


def _placed(run: Run, room: Path, out: Path) -> dict[str, float]:
    [frames] = open_recording(room).frames([0])
    errors = rig_errors(read_rig(out), read_rig(room / "truth" / "rig.json"), frames)[1]
    return {"seconds": run.seconds, "peak_MB": run.peak_MB, "worst_camera_cm": 100 * max(errors.values())}


def interfaces(title: str, room: Path, work: Path, preset: str) -> None:
    """One line for each."""
    run = python(HERE / "stages.py", room, preset)
    show(f"{title}, library", json.loads(run.output) | {"peak_MB": run.peak_MB})
    show(f"{title}, command line", tracked(room, work / "tracks.npz", "--preset", preset))
    show(f"{title}, graph", graph.replay(room, f"preset:={preset}"))


def comparisons(room: Path, work: Path) -> None:
    """What is measured on the usual room alone."""
    interfaces("usual, fast", room, work, "fast")
    show("usual, graph in 3 processes", graph.replay(room, "processes:=3"))
    show("usual, cold start", tracked(room, work / "tracks.npz", NUMBA_CACHE_DIR=str(work / "empty")))
    flow, ours, theirs = work / "flow.npz", work / "rig.json", work / "open3d.json"
    show("usual, OpenCV flow", _scored(python(HERE / "baselines.py", "flow", room, flow), room, flow))
    show("usual, rectify", _placed(python(*PRODUCT, "rectify", room, "--out", ours), room, ours))
    show("usual, Open3D", _placed(python(HERE / "baselines.py", "registration", room, theirs), room, theirs))


def main() -> None:
    """Print one line of JSON a measurement."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; by default all")
    parser.add_argument("--folder", type=Path, default=Path("out/benchmarks"))
    args = parser.parse_args()
    if unknown := set(args.cases) - CASES.keys():
        parser.error(f"there is no case {min(unknown)}")
    for case in args.cases or CASES:
        room = rendered(CASES[case], args.folder).resolve()
        with tempfile.TemporaryDirectory() as work:
            interfaces(case, room, Path(work), "default")
            if case == "usual":
                comparisons(room, Path(work))


if __name__ == "__main__":
    main()
