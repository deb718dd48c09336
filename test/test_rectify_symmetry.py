"""In a round room only what stands in it can place the cameras."""

import numpy as np
import pytest

from geometry_or_tracker.evaluate import rig_errors
from geometry_or_tracker.geometry import Camera, FrameSet, Rig, View
from geometry_or_tracker.rectify import Rectifier
from geometry_or_tracker.simulate.shapes import aimed

K = np.array([[170, 0, 119.5], [0, 170, 89.5], [0, 0, 1]])
POST = [((0, 0, z), 0.25, (200, 60, 50)) for z in (0.25, 0.6, 0.95)]  # centre, radius and colour of balls
FIGURE = [
    *[((0.7, 0.2, z), 0.2, (200, 60, 50)) for z in (0.2, 0.5, 0.8, 1.1)],
    ((0.7, 0.2, 1.45), 0.14, (230, 190, 150)),
    ((0.5, -0.2, 1.0), 0.13, (40, 70, 200)),
]


def round_room(balls):
    """The true rig of four cameras under a dome, and what they see."""
    rng, cameras, views = np.random.default_rng(0), {}, {}
    v, u = np.mgrid[:180, :240]
    for index, bearing in enumerate((0.0, 1.3, 2.7, 4.4)):
        eye = np.array([2.2 * np.cos(bearing), 2.2 * np.sin(bearing), 2.1])
        forward = np.array([0, 0, 0.7]) - eye
        pose = aimed(eye, forward, np.cross(forward, [0, 0, 1]))
        rays = np.stack([u, v, np.ones_like(u)], -1) @ np.linalg.inv(K).T @ pose[:3, :3].T
        depth, color = eye[2] / np.maximum(-rays[..., 2], 1e-6), np.full((180, 240, 3), (110.0, 100, 80))
        for centre, radius, paint in [((0, 0, 1.2), -2.8, (180, 195, 210)), *balls]:  # seen from inside if negative
            along, length = rays @ (centre - eye), np.square(rays).sum(-1)
            spare = along**2 - length * (np.square(centre - eye).sum() - radius**2)
            hit = (along - np.sign(radius) * np.sqrt(spare.clip(0))) / length
            nearer = (spare > 0) & (hit < depth)
            depth[nearer], color[nearer] = hit[nearer], paint
        color += rng.normal(0, 2, color.shape)
        cameras[f"cam{index}"] = Camera(240, 180, K, room_from_camera=pose)
        views[f"cam{index}"] = View(color.astype(np.uint8), (depth + rng.normal(0, 0.004, depth.shape)).astype("f4"))
    return Rig(cameras), FrameSet(0, views)


@pytest.mark.parametrize("balls", [[], POST])
def test_a_symmetric_room_is_called_ambiguous_even_with_true_poses_given(balls):
    true, frames = round_room(balls)
    rig = Rectifier().estimate(true, [frames])
    assert len(rig.placed) == 1
    assert all("ambiguous" in note and "walk through the room" in note for note in rig.unplaced.values())


def test_someone_who_walks_in_settles_it():
    true, empty = round_room([])
    rectifier, occupied = Rectifier(), round_room(FIGURE)[1]
    first = rectifier.estimate(Rig({name: Camera(240, 180, K) for name in true.cameras}), [empty])
    assert rectifier.complete(first, [empty]).revision == first.revision
    rig = rectifier.complete(first, [occupied])
    assert max(rig_errors(rig, true, occupied)[1].values()) < 0.1  # the rival placements are metres off
    ((name, anchor),) = first.placed.items()
    assert rig.cameras[name].room_from_camera == pytest.approx(anchor.room_from_camera, abs=0.03)
