"""MVTracker behind the tracker's interface."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...geometry import Rig, rigid
from ...lift import FeatureCloud
from ...track import Query, State, Tracks
from ...track.views import frame_change
from ..protocols import Tracking
from ..settings import BackendSettings
from .scene import Images, images_of, normalization
from .stream import STRIDE, Estimate, Stream

SUPPORT_GRID = 4  # unreported tracks across and down each view, as upstream's predictor adds them
SUPPORT_LIFE = 150  # frames, after which they are laid anew
_COARSEST, _NEIGHBOURS = 32, 16  # the network wants so many points from cells of so many pixels


class MVTracker:
    """Positions, velocities and visibility are the network's alone.

    It has no notion of pixel queries, of what moves or of bodies. So the builtin tracker runs beside it as a `scout`,
    and says which tracks there are: their ids, labels, first positions, bodies and ends.
    """

    def __init__(self, network: Any, settings: BackendSettings, scout: Tracking) -> None:
        self.rig, self.device = scout.rig, scout.device
        self._network, self._settings, self._scout = network, settings, scout
        self._forget()

    def _forget(self) -> None:
        self._stream = Stream(self._network, self._settings.mvtracker_iterations, self.device)
        self._scene_from_room: Tensor | None = None
        self._pending: deque[tuple[Tracks, Tensor]] = deque()  # the scout's results, with room_from_scene
        self._started: NDArray[np.uint32] = np.zeros(0, np.uint32)
        self._last: tuple[Tracks, Tensor] | None = None  # the latest report, and its positions in the scene
        self._size, self._clouds, self._support = (0, 0), 0, self._ids(np.zeros(0))

    def add(self, queries: Sequence[Query]) -> list[int]:
        """Ids for the queries, each of which starts at its frame."""
        return self._scout.add(queries)

    def remove(self, ids: Iterable[int]) -> None:
        """End tracks."""
        self._scout.remove(ids)

    @torch.inference_mode()
    def set_rig(self, rig: Rig) -> None:
        """Expect clouds of another calibration. The network's scene stays put if the room frame moves."""
        self._scout.set_rig(rig)
        if self._scene_from_room is not None and (change := frame_change(self.rig, rig)):
            old_from_new = rigid.invert(change[0]).to(self.device)
            old_from_new[:3] /= change[1]
            self._scene_from_room = self._scene_from_room @ old_from_new
        self.rig = rig

    def reset(self) -> None:
        """Forget the past, with any results that `flush` has not taken."""
        self._scout.reset()
        self._forget()

    @torch.inference_mode()
    def step(self, cloud: FeatureCloud, frame: int | None = None) -> list[Tracks]:
        """Six results at every sixth cloud from the twelfth on, and otherwise none."""
        (scouted,) = self._scout.step(cloud, frame)
        cloud = replace(cloud, **{key: getattr(cloud, key).to(self.device) for key in ("xyz", "rgb", "features")})
        if self._scene_from_room is None:
            self._size, self._scene_from_room = _image_size(cloud), normalization(self.rig, cloud)
        images = images_of(self.rig, cloud, self._scene_from_room, self._size)
        started = np.isin(scouted.ids, self._started)
        new = ~started & np.isfinite(scouted.positions).all(1)
        self._started = scouted.ids[started | new]
        points = rigid.transform(self._scene_from_room, images.K.new_tensor(scouted.positions[new]))
        support_ids, support = self._new_support(images)
        self._pending.append((scouted, self._scene_from_room.inverse()))
        ids, points = torch.cat([self._ids(scouted.ids[new]), support_ids]), torch.cat([points, support])
        return self._reports(self._stream.push(images, ids, points))

    @torch.inference_mode()
    def flush(self) -> list[Tracks]:
        """The results still owed, up to the last cloud."""
        return self._reports(self._stream.flush())

    def _ids(self, ids: NDArray) -> Tensor:
        return torch.from_numpy(ids.astype(np.int64)).to(self.device)

    def _new_support(self, images: Images) -> tuple[Tensor, Tensor]:
        """Ids, which are negative, and points [N, 3]."""
        self._clouds += 1
        if self._clouds % SUPPORT_LIFE != 1:
            return self._support[:0], images.K.new_zeros(0, 3)
        self._stream.drop(self._support)
        points = images.grid_points(SUPPORT_GRID)
        self._support = self._ids(-1 - np.arange(len(points)))
        return self._support, points

    def _reports(self, estimates: Sequence[Estimate]) -> list[Tracks]:
        reports = [self._report(estimate, *self._pending.popleft()) for estimate in estimates]
        for tracks in reports:
            self._stream.drop(self._ids(tracks.ids[tracks.states == State.ENDED]))
        return reports

    def _report(self, estimate: Estimate, scouted: Tracks, room_from_scene: Tensor) -> Tracks:
        """A pixel query that found no depth stays as the scout has it: lost, with no position."""
        ids, threshold = self._ids(scouted.ids), self._settings.mvtracker_threshold
        xyz, logits = (_by_id(ids, estimate.ids, values) for values in (estimate.xyz, estimate.logits))
        velocities = torch.zeros_like(xyz)
        if self._last:
            moved = xyz - _by_id(ids, self._ids(self._last[0].ids), self._last[1])
            velocities = moved.nan_to_num(0) * (1e9 / (scouted.stamp_ns - self._last[0].stamp_ns))
        visibility = torch.sigmoid(logits - math.log(threshold / (1 - threshold))).nan_to_num(0).cpu().numpy()
        positions = rigid.transform(room_from_scene, xyz).cpu().numpy()
        states = np.where(visibility > 0.5, State.VISIBLE, State.OCCLUDED)
        as_scouted = (scouted.states == State.ENDED) | np.isnan(positions[:, 0])
        tracks = replace(
            scouted,
            positions=positions,
            velocities=(velocities @ room_from_scene[:3, :3].T).cpu().numpy(),
            visibility=visibility,
            states=np.where(as_scouted, scouted.states, states).astype(np.uint8),
        )
        self._last = tracks, xyz
        return tracks


def _by_id(wanted: Tensor, ids: Tensor, values: Tensor) -> Tensor:
    """The rows of values [N, ...] that have the `wanted` ids; NaN for an id that is not among ids [N]."""
    found, present = values.new_full((len(wanted), *values.shape[1:]), torch.nan), torch.isin(wanted, ids)
    ordered, order = ids.sort()
    found[present] = values[order[torch.searchsorted(ordered, wanted[present])]]
    return found


def _image_size(cloud: FeatureCloud) -> tuple[int, int]:
    """The cloud's own, in whole strides; enlarged if even one camera alone would give too few points."""
    height, width = cloud.xyz.shape[1:3]
    if (height // _COARSEST) * (width // _COARSEST) < _NEIGHBOURS:
        least = _COARSEST * math.isqrt(_NEIGHBOURS)
        height, width = max(height, least), max(width, least)
    return height // STRIDE * STRIDE, width // STRIDE * STRIDE
