"""Pinning the scale, and tying the room frame to known things."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from geometry_or_tracker.geometry import InputError
from geometry_or_tracker.rectify import leave_out, pin_scale, tie_to_camera, tie_to_points

TRIANGLE = np.array([[1, 2, 0.5], [1, 3, 0.5], [0.2, 2.4, 0.5]])


@pytest.fixture
def rig(simulation):
    return leave_out(simulation.true_rig, {"cam2": "it is covered"})


def seen(rig, name):
    """Where a rig puts a few fixed sensor readings of one camera."""
    camera = rig.cameras[name]
    rays = camera.rays(torch.tensor([[20.0, 30], [300, 60], [150, 200]]).double())
    points = (rays * camera.depth.metres(torch.tensor([[1.0], [2.5], [4.0]]))).numpy()
    return points @ camera.room_from_camera[:3, :3].T + camera.room_from_camera[:3, 3]


def random_motion(seed):
    rng, matrix = np.random.default_rng(seed), np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(rng.normal(size=3)).as_matrix(), rng.normal(size=3)
    return matrix


def test_pinning_scales_everything_that_the_cameras_measure(rig):
    pinned = pin_scale(rig, (0, 0, 1), (0, 2, 1), 2.06)
    for name in rig.placed:
        assert seen(pinned, name) == pytest.approx(1.03 * seen(rig, name), abs=1e-5)
    assert pinned.revision == rig.revision + 1 and pinned.unplaced == rig.unplaced


@pytest.mark.parametrize("seed", range(3))
def test_tying_by_points_or_by_a_camera_moves_the_rig_as_one(rig, seed):
    motion = random_motion(seed)
    by_points = tie_to_points(rig, TRIANGLE, TRIANGLE @ motion[:3, :3].T + motion[:3, 3])
    by_camera = tie_to_camera(rig, "cam1", motion @ rig.cameras["cam1"].room_from_camera)
    for tied in (by_points, by_camera):
        for name, camera in rig.placed.items():
            assert tied.cameras[name].room_from_camera == pytest.approx(motion @ camera.room_from_camera)
        assert tied.revision == rig.revision + 1 and "tied" in tied.room_frame


def test_three_points_alone_are_the_origin_the_x_axis_and_the_xy_plane(rig):
    x, y, z = rig.cameras["cam0"].room_from_camera[:3, 3]
    tied = tie_to_points(rig, TRIANGLE)
    assert tied.cameras["cam0"].room_from_camera[:3, 3] == pytest.approx([y - 2, 1 - x, z - 0.5])


@pytest.mark.parametrize(
    ("call", "arguments", "cause"),
    [
        (pin_scale, ((0, 0, 0), (2, 0, 0), 2000), "in metres"),
        (pin_scale, ((0, 0, 0), (0, 0, 0), 0), "check the points"),
        (pin_scale, ((0, 0, 0), (2, 0, 0), float("nan")), "check the points"),
        (pin_scale, ((0, 0), (2, 0, 0), 2), "x, y, z"),
        (pin_scale, ("cam0", "cam2", 3), "cam2 is not placed: it is covered"),
        (tie_to_points, ([[0, 0, 0], [1, 0, 0], [2, 0.01, 0]],), "one line"),
        (tie_to_points, (TRIANGLE[:2],), "three points"),
        (tie_to_points, (TRIANGLE, TRIANGLE * 1000), "differ in shape"),
        (tie_to_points, (TRIANGLE, np.eye(4, 3)), "3 measured points but 4"),
        (tie_to_camera, ("cam7", np.eye(4)), "unknown camera"),
        (tie_to_camera, ("cam0", np.diag([1, 1, -1, 1])), "not rigid"),
    ],
)
def test_mistakes_are_refused_with_their_cause(rig, call, arguments, cause):
    with pytest.raises(InputError, match=cause):
        call(rig, *arguments)
