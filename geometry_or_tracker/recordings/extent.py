"""Check a rig and its queries against how far the cameras really see."""

from functools import cache, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from ..geometry import InputError, Rig, lens, rigid
from ..track.results import Pixel, Query
from .recording import Recording

MARGIN = 1.5  # metres round all that is measured, for what is hidden
_GRID = 48  # samples across and down each view


class Extent:
    """Frames are read only when they are needed."""

    def __init__(self, recording: Recording, rig: Rig) -> None:
        self._recording, self._cameras = recording, rig.placed
        self._origins = {name: np.asarray(camera.room_from_camera)[:3, 3] for name, camera in rig.placed.items()}
        self._box, self._surfaces = cache(self._box_at), lru_cache(1)(self._surfaces_at)

    def check_scale(self) -> None:
        """Refuse a rig in which most cameras measure too little to meet any other's view."""
        reach = {n: np.linalg.norm(own - self._origins[n], axis=1).max() for n, own in self._surfaces(0).items()}
        gaps = {a: {b: np.linalg.norm(self._origins[a] - self._origins[b]) for b in reach if b != a} for a in reach}
        alone = [a for a, own in gaps.items() if own and all(gap > reach[a] + reach[b] for b, gap in own.items())]
        if 2 * len(alone) > len(reach):
            raise InputError(
                f"the depth of {alone[0]} reaches {reach[alone[0]]:.2f} m, but the nearest camera is "
                f"{min(gaps[alone[0]].values()):.1f} m away; poses must be in metres, and 16-bit depth in millimetres"
            )

    def check(self, query: Query) -> None:
        """Refuse a point that is well outside the box round all that is measured, at first and in its own frame."""
        if isinstance(query.at, Pixel) or not self._cameras:
            return
        for frame in (0, query.frame or 0):
            box = self._box(frame)
            if box is None or ((query.at > box[0] - MARGIN) & (query.at < box[1] + MARGIN)).all():
                return
            spans = ", ".join(f"{axis} {low:.1f} to {high:.1f}" for axis, low, high in zip("xyz", *box, strict=True))
        point = "({:g}, {:g}, {:g})".format(*query.at)
        raise InputError(f"{point} is outside the room, which spans {spans}; x,y,z must be metres in the rig's frame")

    def _box_at(self, frame: int) -> NDArray[np.float64] | None:
        """[2, 3] the lowest and the highest corner; None unless every placed camera has depth."""
        surfaces = self._surfaces(frame)
        if not surfaces or len(surfaces) < len(self._cameras.keys() & self._recording.rig.cameras.keys()):
            return None
        points = np.vstack([*surfaces.values(), *self._origins.values()])
        return np.stack([points.min(0), points.max(0)])

    def _surfaces_at(self, frame: int) -> dict[str, NDArray[np.float64]]:
        """Points [n, 3] in the room frame, by camera."""
        (frames,), surfaces = self._recording.frames([frame], width=1), {}
        for name in (name for name in self._cameras if name in frames.views):
            camera, grid = self._cameras[name], lens.pixel_grid(_GRID, _GRID, torch.float64)
            pixels = (grid + 0.5) / _GRID * torch.tensor([camera.width, camera.height]) - 0.5
            points = camera.rays(pixels) * camera.depth_at(pixels, torch.from_numpy(frames.views[name].depth))[:, None]
            if len(points := points[(points[:, 2] > 0) & points.isfinite().all(1)]):
                surfaces[name] = rigid.transform(torch.tensor(camera.room_from_camera), points).numpy()
        return surfaces
