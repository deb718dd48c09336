"""Judge labelled tracks by a recording's later masks."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from ..geometry import Camera, FrameSet, InputError, Rig, View, rigid
from ..track.results import Tracks
from .labels import label_of
from .masks import class_numbers
from .recording import Counted, Recording, uncounted
from .track_reader import StoredTracks

BEHIND = 0.15  # metres beyond the measured surface from which a point is hidden from that camera


@dataclass(frozen=True)
class ClassScore:
    """The shares are 0 to 1, over the tracks that were judged; None if there are none."""

    tracks: int
    judged: int  # in some later mask
    stay: float | None  # tracks that are on their class in every mask that judges them
    on_class: float | None  # a track's masks that have it on its class, averaged over tracks
    if_still: float | None  # on_class for points that never leave where the tracks began


@dataclass
class _Tally:
    label: str
    start: NDArray[np.float32]  # [3]
    counts: NDArray[np.int64]  # [the track and its start, judged and on class]


def score_by_masks(recording: Recording, stored: StoredTracks, progress: Counted = uncounted) -> dict[str, ClassScore]:
    """By label, and under "" for all together. Empty if no track has a class for its label.

    A mask judges a track that lies in its image and not behind the measured surface. The track is on its class
    if one of that frame's masks says so.
    """
    numbers = class_numbers(stored.labels.values(), recording.labels)
    frames = [frame for frame in stored.frames if frame in recording.masked] if numbers else []
    if any(frame >= len(recording) for frame in stored.frames):
        raise InputError(f"{stored.path} has more frames than {recording.path}, so it was not tracked from that")
    tallies: dict[int, _Tally] = {}
    with closing(recording.frames(frames, width=1, masks=True)) as sets:
        shown = iter(progress(sets, "comparing with the masks", len(frames)))
        for frame, tracks in stored if frames else ():
            if frame in recording.masked:
                _judge(stored.rigs[tracks.revision], next(shown), tracks, tallies, numbers)
            tallies |= _newcomers(tracks, tallies, numbers, recording)
    groups: dict[str, list[_Tally]] = {}
    for tally in tallies.values():
        groups.setdefault(tally.label, []).append(tally)
    groups = dict(sorted(groups.items())) | ({"": list(tallies.values())} if tallies else {})
    return {label: _score(np.stack([tally.counts for tally in group])) for label, group in groups.items()}


def _newcomers(
    tracks: Tracks, known: dict[int, _Tally], numbers: dict[str, int], recording: Recording
) -> Iterator[tuple[int, _Tally]]:
    for id_, label, position in zip(tracks.ids.tolist(), tracks.labels, tracks.positions, strict=True):
        if id_ not in known and label in numbers:
            yield id_, _Tally(label_of(numbers[label], recording.labels), position, np.zeros((2, 2), np.int64))


def _judge(rig: Rig, shown: FrameSet, tracks: Tracks, tallies: dict[int, _Tally], numbers: dict[str, int]) -> None:
    rows = [row for row, id_ in enumerate(tracks.ids.tolist()) if id_ in tallies]
    if not rows:
        return
    own = [tallies[id_] for id_ in tracks.ids[rows].tolist()]
    points = np.stack([tracks.positions[rows], [tally.start for tally in own]], 1)
    wanted = np.array([[numbers[tracks.labels[row]]] for row in rows])
    verdicts = np.zeros((len(rows), 2, 2), bool)
    for name, view in shown.views.items():
        if name in rig.placed:
            found = _classes_at(rig.cameras[name], view, points)
            verdicts |= np.stack([found >= 0, found == wanted], -1)
    for tally, verdict in zip(own, verdicts, strict=True):
        tally.counts += verdict


def _classes_at(camera: Camera, view: View, points_room: NDArray[np.float32]) -> NDArray[np.int64]:
    """[...] what a view's mask has at points [..., 3]; -1 where it cannot tell."""
    if view.mask is None:
        return np.full(points_room.shape[:-1], -1)
    camera_from_room = rigid.invert(torch.tensor(camera.room_from_camera))
    points = rigid.transform(camera_from_room, torch.tensor(points_room).double())
    pixels = camera.project(points)
    surface = camera.depth_at(pixels, torch.from_numpy(view.depth))
    shares = (pixels + 0.5) / torch.tensor([camera.width, camera.height])
    seen = ((shares >= 0) & (shares < 1)).all(-1) & ((surface == 0) | (points[..., 2] < surface + BEHIND))
    u, v = (torch.where(seen[..., None], shares, 0) * torch.tensor(view.mask.shape[::-1])).long().unbind(-1)
    return np.where(seen.numpy(), view.mask[v.numpy(), u.numpy()].astype(np.int64), -1)


def _score(counts: NDArray[np.int64]) -> ClassScore:
    """From the tallies' counts [N, 2, 2]."""
    moving, still = (own[own[:, 0] > 0] for own in counts.swapaxes(0, 1))
    shares = moving[:, 1] == moving[:, 0], moving[:, 1] / moving[:, 0], still[:, 1] / still[:, 0]
    return ClassScore(len(counts), len(moving), *(float(own.mean()) if len(own) else None for own in shares))
