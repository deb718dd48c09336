"""The last step of demo.launch.py: export the recorded tracks and score them against the simulator's truth."""

import signal
import sys
from pathlib import Path

from ..evaluate import describe, is_good, score_run
from ..recordings import export_npz


def main() -> int:
    """1 if the results in the folder named on the command line are poor."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    folder = Path(sys.argv[1])
    frames, tracks = export_npz(folder / "tracks.sqlite", folder / "tracks.npz")
    figures = score_run(folder / "room", folder / "tracks.npz")
    print(f"The graph calibrated itself and followed {tracks} points over {frames} frames.\n{describe(figures)}")
    print(f"In {folder}: rig.json, tracks.npz, tracks.sqlite, and the recording with its truth in room/.")
    if not is_good(figures):
        print("These figures are too poor for a working installation.")
    return 0 if is_good(figures) else 1
