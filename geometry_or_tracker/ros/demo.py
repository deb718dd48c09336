"""The last step of demo.launch.py: export the recorded tracks, score them against the truth, and draw them."""

import signal
import sys
from pathlib import Path

from ..evaluate import describe, is_good, score_run
from ..geometry import read_rig
from ..recordings import export_npz, open_recording
from ..recordings.track_reader import read_tracks
from ..view import write_report, write_video


def main() -> int:
    """1 if the results in the folder named on the command line are poor."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    folder = Path(sys.argv[1])
    frames, tracks = export_npz(folder / "tracks.sqlite", folder / "tracks.npz")
    figures = score_run(folder / "room", folder / "tracks.npz")
    print(f"The graph calibrated itself and followed {tracks} points over {frames} frames.\n{describe(figures)}")
    print("Drawing the results", flush=True)
    recording = open_recording(folder / "room")
    write_report(folder / "report.html", recording, read_rig(folder / "rig.json"))
    write_video(folder / "tracks.mp4", recording, read_tracks(folder / "tracks.sqlite"))
    print(f"Open tracks.mp4 and report.html in {folder}.")
    print("Beside them are rig.json, tracks.npz, tracks.sqlite, and the recording with its truth in room/.")
    if not is_good(figures):
        print("These figures are too poor for a working installation.")
    return 0 if is_good(figures) else 1
