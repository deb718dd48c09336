"""A recording with whatever its truth/ folder holds: rig.json, <camera>.png and tracks.npz."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...geometry import InputError, Rig
from ...geometry.errors import located
from ...recordings import open_recording, read_npz
from ...recordings.inputs import read_rig_for
from ..tracks import score_tracks
from ..truth import TrueGeometry, has_depth_files, read_true_depths


class Scene:
    """Everything is checked on opening, before hours of work."""

    def __init__(self, path: Path, most_frames: int | None = None) -> None:
        self.path, self.recording, self._folder = path, open_recording(path), path / "truth"
        self.frames = min(len(self.recording), most_frames or len(self.recording))
        rig_file, tracks_file = self._folder / "rig.json", self._folder / "tracks.npz"
        self.true_rig = read_rig_for(rig_file, self.recording) if rig_file.is_file() else None
        self.has_tracks = tracks_file.is_file()
        self.geometry()
        if self.has_tracks:
            self.tracks()
            if not (self.true_rig or self.recording.rig).placed:
                raise InputError(f"{tracks_file} is in no known frame: add truth/rig.json, or poses to the recording")

    def geometry(self) -> TrueGeometry:
        """The truth of the first frame."""
        rig = self.recording.rig
        depths = read_true_depths(self._folder, rig) if has_depth_files(self._folder, rig) else None
        return TrueGeometry.of(next(self.recording.frames([0])), self.true_rig, depths)

    def tracks(self) -> Mapping[str, NDArray]:
        """xyz, visible and start of the true tracks that start in the frames that are used."""
        truth = read_npz(path := self._folder / "tracks.npz", ("xyz", "visible", "start"))
        with located(path):
            score_tracks(truth["xyz"], truth["visible"], truth)  # checks the shapes
            if len(truth["xyz"]) != len(self.recording):
                raise InputError(f"it has {len(truth['xyz'])} frames, but the recording has {len(self.recording)}")
            used = truth["start"] < self.frames
            cut = {name: truth[name][: self.frames, used] for name in ("xyz", "visible")}
        return cut | {"start": truth["start"][used].astype(int)}

    def true_from_room(self, rig: Rig, truth: TrueGeometry) -> NDArray[np.float64] | None:
        """[4, 4] into the frame of the true tracks, which is the true rig's or else the recording's own."""
        reference = truth if truth.rig else TrueGeometry.of(truth.recorded, self.recording.rig, truth.depths)
        true_from_room, errors = reference.align(rig)
        return true_from_room if np.isfinite(list(errors.values())).any() else None
