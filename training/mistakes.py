"""Run the geometric tracker on a room, and keep what the refiner would be shown beside the truth."""

from pathlib import Path

import torch
from rooms import faulty, miscalibrated, rendered
from safetensors.torch import save_file
from torch import Tensor

from geometry_or_tracker.geometry import read_rig
from geometry_or_tracker.geometry.files import replacing
from geometry_or_tracker.lift import Lifter, LifterSettings
from geometry_or_tracker.recordings import open_recording, read_npz
from geometry_or_tracker.track import Query, Tracker
from geometry_or_tracker.track.learned import Observation
from geometry_or_tracker.track.roster import LOOSE, Roster


class _Recorder:
    """Stands in for the refiner, and corrects nothing. Every column is [T, N, ...]."""

    def __init__(self, frames: int, tracks: int) -> None:
        self.frame, self.columns = 0, {"steps": torch.full((frames, tracks), -1)}  # -1: not started, or lost for good

    def __call__(self, seen: Observation, roster: Roster) -> tuple[Tensor, Tensor]:
        steps = self.columns["steps"]
        steps[self.frame, roster.id] = torch.where(roster.node == LOOSE, -1, roster.steps)
        for name, values in seen._asdict().items():
            kind = torch.float32 if name == "position" else torch.float16
            if name not in self.columns:
                self.columns[name] = torch.zeros(*steps.shape, *values.shape[1:], dtype=kind)
            self.columns[name][self.frame, roster.id] = values.to(kind)
        return torch.zeros_like(seen.position), torch.zeros(len(roster))


def collected(seed: int, folder: Path) -> Path:
    """The file of one room's examples, which is made unless it is there."""
    path = folder / f"examples-{seed}.safetensors"
    if not path.exists():
        with replacing(path) as draft:
            save_file(_examples(rendered(seed, folder), seed), draft)
    return path


@torch.inference_mode()
def _examples(room: Path, seed: int) -> dict[str, Tensor]:
    truth = read_npz(room / "truth" / "tracks.npz", ["xyz", "visible", "seen_by", "start"])
    rig = miscalibrated(read_rig(room / "truth" / "rig.json"), seed)
    lifter = Lifter(rig, LifterSettings(cloud_width=240 if seed % 4 == 0 else 320), "cpu")
    tracker, recorder = Tracker(rig, device="cpu"), _Recorder(*truth["visible"].shape)
    tracker.refiner = recorder
    tracker.add([Query(tuple(truth["xyz"][start, n].tolist()), int(start)) for n, start in enumerate(truth["start"])])
    for recorder.frame, frames in enumerate(faulty(open_recording(room).frames(), seed)):
        tracker.step(lifter.step(frames))
    error = torch.from_numpy(truth["xyz"]) - recorder.columns["position"]
    return (
        recorder.columns | {"error": error} | {name: torch.from_numpy(truth[name]) for name in ("visible", "seen_by")}
    )
