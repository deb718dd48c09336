from dataclasses import replace

import numpy as np
import pytest
from tiny import random_pose, tiny_rig

from geometry_or_tracker.geometry import InputError
from geometry_or_tracker.rectify.own_frame import in_own_frame

TRUE = tiny_rig(["a", "b", "c", "d", "e"])


def posed(change):
    cameras = {n: replace(c, room_from_camera=change(n, c.room_from_camera)) for n, c in TRUE.cameras.items()}
    return replace(TRUE, cameras=cameras)


def test_the_cameras_that_agree_decide_the_frame():
    rng = np.random.default_rng(1)
    estimated_from_true = random_pose(rng)
    estimated = posed(lambda name, pose: None if name == "e" else estimated_from_true @ pose)
    rig = in_own_frame(estimated, posed(lambda name, pose: random_pose(rng) if name == "a" else pose))
    assert list(rig.unplaced) == ["e"] and "3 cameras" in rig.room_frame
    for name, camera in rig.placed.items():
        np.testing.assert_allclose(camera.room_from_camera, TRUE.cameras[name].room_from_camera, atol=1e-9)


def test_drift_in_the_given_poses_does_not_move_a_frame_that_was_kept():
    rng = np.random.default_rng(2)
    drifted = posed(lambda name, pose: pose + np.pad(rng.normal(0, 0.05, (3, 1)), ((0, 1), (3, 0))))
    assert in_own_frame(TRUE, drifted) is TRUE


def test_poses_that_contradict_each_other_define_no_frame():
    rng = np.random.default_rng(3)
    with pytest.raises(InputError, match="contradict"):
        in_own_frame(TRUE, posed(lambda name, pose: pose if name in "ab" else random_pose(rng)))
