"""A recording and its tracks, instant by instant, with all that a picture needs."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, repeat

import numpy as np
import torch
from numpy.typing import NDArray

from ..geometry import FrameSet, InputError, Rig, rigid
from ..recordings import Recording
from ..recordings.track_reader import StoredTracks
from ..track.results import State, Tracks
from .clouds import Cloud, CloudMaker
from .palette import captioned_rows, shown_rows, track_colors

MOST_TRACKS = 2000  # in one picture
_TRAIL_NS, _TRAIL_STEPS = 1_200_000_000, 36  # a trail's length, at most
_BEHIND = 0.15  # metres beyond the measured surface from which a point is hidden from that camera


@dataclass(frozen=True, eq=False)
class Trails:
    """The N tracks that are shown, over the last T instants."""

    xyz: NDArray[np.float32]  # [T, N, 3]; NaN while a track was not followed
    colors: NDArray[np.uint8]  # [N, 3]
    seen: NDArray[np.bool_]  # [N] by some camera
    names: list[str]  # [N] id and label
    captions: dict[int, str]  # the labels to write out, by column


@dataclass(frozen=True, eq=False)
class Scene:
    """One instant."""

    frame: int
    seconds: float  # since the recording began
    rig: Rig
    frames: FrameSet
    cloud: Cloud
    trails: Trails

    def trails_in(self, name: str) -> tuple[NDArray, NDArray[np.bool_]]:
        """A placed camera's pixels [T, N, 2], NaN outside its image, and whether it sees each track now [N]."""
        camera = self.rig.cameras[name]
        camera_from_room = rigid.invert(torch.tensor(camera.room_from_camera).float())
        points = rigid.transform(camera_from_room, torch.from_numpy(self.trails.xyz))
        pixels = camera.project(points)
        pixels[~((pixels >= 0) & (pixels < torch.tensor([camera.width, camera.height]))).all(-1)] = torch.nan
        surface = camera.depth_at(pixels[-1], torch.from_numpy(self.frames.views[name].depth))
        return pixels.numpy(), self.trails.seen & ((surface == 0) | (points[-1, :, 2] < surface + _BEHIND)).numpy()


class Playback:
    """Every `every`th instant of `tracks`, each with the rig that it was tracked with; or frames `span` under `rig`."""

    def __init__(
        self,
        recording: Recording,
        tracks: StoredTracks | None = None,
        rig: Rig | None = None,
        span: slice = slice(None),
        every: int = 1,
    ) -> None:
        self._recording, self._tracks, self._rig, self._every = recording, tracks, rig or recording.rig, every
        self._frames = _frames_of(tracks, recording) if tracks else list(range(len(recording))[span])
        if not self._frames:
            raise InputError(f"no frame is in that range: {recording.path} has 0 to {len(recording) - 1}")
        if not tracks and not self._rig.placed.keys() & recording.rig.cameras.keys():
            raise InputError("no camera has a pose; run `rectify`, and pass its result with --rig")

    def __len__(self) -> int:
        return len(self._frames[:: self._every])

    @property
    def period(self) -> float:
        """Seconds from one scene to the next, mostly."""
        stamps = [self._recording.stamps_ns[frame] for frame in self._frames[:: self._every]]
        gaps = [later - earlier for earlier, later in pairwise(stamps) if later > earlier]
        return float(np.median(gaps)) / 1e9 if gaps else 1.0

    def scenes(self, points: int, width: int | None = None) -> Iterator[Scene]:
        """With clouds of about so many points. Given a `width`, large images may come no wider than they need to."""
        sets, maker = self._recording.frames(self._frames[:: self._every], width), None
        history: deque[Tracks] = deque(maxlen=_TRAIL_STEPS + 1)
        instants: Iterable[Tracks | None] = (tracks for _, tracks in self._tracks) if self._tracks else repeat(None)
        for index, (frame, tracks) in enumerate(zip(self._frames, instants, strict=False)):
            if tracks:
                _remember(history, tracks)
            if index % self._every == 0:
                rig = self._tracks.rigs[tracks.revision] if self._tracks and tracks else self._rig
                maker = maker if maker and maker.rig is rig else CloudMaker(rig, points)
                frames = next(sets)
                seconds = (frames.stamp_ns - self._recording.stamps_ns[0]) / 1e9
                yield Scene(frame, seconds, rig, frames, maker.lift(frames), _trails(history))


def _frames_of(tracks: StoredTracks, recording: Recording) -> list[int]:
    """Matched by stamp, since a live graph counts frames in its own way."""
    if not tracks.rigs:
        raise InputError(f"{tracks.path} holds no calibration")
    for rig in tracks.rigs.values():
        if not rig.placed.keys() & recording.rig.cameras.keys():
            raise InputError(f"{tracks.path} is from the cameras {', '.join(rig.placed)}, which the recording lacks")
    recorded, tracked = np.array(recording.stamps_ns), np.array(tracks.stamps_ns)
    gaps = np.diff(recorded)
    nearest = np.searchsorted(recorded[:-1] + gaps // 2, tracked)
    unmatched = np.abs(recorded[nearest] - tracked) > (np.median(gaps) / 2 if len(gaps) else 0)
    if unmatched.any():
        raise InputError(
            f"{recording.path} has no images from the time of frame {tracks.frames[unmatched.argmax()]} of "
            f"{tracks.path}; name the recording that was tracked, or a stretch that it covers"
        )
    return nearest.tolist()


def _remember(history: deque[Tracks], tracks: Tracks) -> None:
    """A jump to a new calibration, or back in time, is no trail. However slow the frames, the last step is."""
    if history and (history[-1].revision != tracks.revision or history[-1].stamp_ns > tracks.stamp_ns):
        history.clear()
    history.append(tracks)
    while len(history) > 2 and tracks.stamp_ns - history[0].stamp_ns > _TRAIL_NS:
        history.popleft()


def _trails(history: deque[Tracks]) -> Trails:
    if not history:
        return Trails(np.zeros((1, 0, 3), np.float32), np.zeros((0, 3), np.uint8), np.zeros(0, bool), [], {})
    now = history[-1]
    rows = shown_rows(now, MOST_TRACKS)
    xyz = np.full((len(history), len(rows), 3), np.nan, np.float32)
    for positions, then in zip(xyz, history, strict=True):
        followed = then.states <= State.OCCLUDED
        _, columns, found = np.intersect1d(now.ids[rows], then.ids[followed], True, True)
        positions[columns] = then.positions[followed][found]
    seen = now.states[rows] == State.VISIBLE
    names = [f"#{now.ids[row]} {now.labels[row]}".strip() for row in rows]
    captions = {int(np.searchsorted(rows, row)): now.labels[row] for row in captioned_rows(now, rows)}
    return Trails(xyz, track_colors(now.body_ids[rows], seen), seen, names, captions)
