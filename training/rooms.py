"""The simulated rooms that the refiner learns from. A seed decides everything about one."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from geometry_or_tracker.geometry import FrameSet, Rig, rigid
from geometry_or_tracker.simulate import Simulation, SimulationSettings

FIRST_SEED = 1000  # the tests and benchmarks use lower ones


def room_settings(seed: int) -> SimulationSettings:
    """The simulator itself varies the bodies, clothing, textures and light."""
    rng = np.random.default_rng(seed)
    fps = float(rng.choice([15, 30, 7.5, 1], p=[0.6, 0.1, 0.15, 0.15]))
    frames = 24 if fps == 1 else 72
    return SimulationSettings(
        seed=seed,
        gowns=seed % 5 < 2,
        frames=frames,
        fps=fps,
        cameras=int(rng.choice([1, 2, 3, 4, 5, 6, 8], p=[0.06, 0.05, 0.15, 0.2, 0.34, 0.12, 0.08])),
        staff=int(rng.integers(3, 9)),
        width=int(rng.choice([320, 480, 640], p=[0.2, 0.45, 0.35])),
        tracks=int(rng.choice([256, 512, 768], p=[0.15, 0.5, 0.35])),
        noise=float(rng.uniform(0.5, 2.0)),
        light_change_at=float(rng.uniform(0, frames / fps)) if rng.random() < 0.2 else -1.0,
    )


def rendered(seed: int, folder: Path) -> Path:
    """The room's frames folder, which is rendered unless it is there."""
    room = folder / f"room-{seed}"
    if not room.exists():
        Simulation(room_settings(seed)).write(room)
    return room


def miscalibrated(rig: Rig, seed: int) -> Rig:
    """The true rig with errors from none to about 2 cm in the middle of the room."""
    rng = np.random.default_rng([seed, 1])
    size, cameras = rng.uniform(0, 1) ** 2, {}
    for name, camera in rig.cameras.items():
        turn, shift = (torch.tensor(rng.normal(0, size * spread, 3)) for spread in (0.003, 0.005))
        error = rigid.compose(rigid.rotation_from_vector(turn), shift).numpy()
        cameras[name] = replace(camera, room_from_camera=camera.room_from_camera @ error)
    return replace(rig, cameras=cameras)


def faulty(sets: Iterable[FrameSet], seed: int) -> Iterator[FrameSet]:
    """Faults of real rigs, each in a third of the rooms: a camera runs a frame late; depth has margins and holes."""
    rng, before = np.random.default_rng([seed, 2]), None
    late = seed % 3 == 0 and room_settings(seed).fps >= 15
    for frames in sets:
        views, last = dict(frames.views), list(frames.views)[-1]
        if late and before and len(views) > 1:
            views[last] = before.views[last]
        if seed % 3 == 1:
            views = {name: replace(view, depth=_holed(view.depth, rng)) for name, view in views.items()}
        yield FrameSet(frames.stamp_ns, views)
        before = frames


def _holed(depth: NDArray, rng: np.random.Generator) -> NDArray:
    height, width = depth.shape
    keep = cv2.resize(rng.normal(size=(18, 24)), (width, height), interpolation=cv2.INTER_CUBIC) < 1.3
    keep[: height // 12], keep[:, : width // 16], keep[:, -width // 12 :] = False, False, False
    return depth * keep
