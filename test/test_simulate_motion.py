"""People move as people do, for as long as they are asked to."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from geometry_or_tracker.simulate.scene import Scene
from geometry_or_tracker.simulate.schedule import EPISODE


@pytest.fixture(scope="module", params=[(0, 5), (1, 8), (4, 1), (5, 2)], ids=str)
def cast(request):
    seed, staff = request.param
    return Scene(np.random.default_rng(seed), staff), staff


def test_staff_walk_and_stop_but_never_meet_or_jump(cast):
    scene, _ = cast
    places = np.stack([scene.schedule.poses(time)[:, :2] for time in np.arange(0, 2.5 * EPISODE, 0.1)])
    speeds = np.linalg.norm(np.diff(places, axis=0), axis=-1) / 0.1
    assert min(pdist(instant).min(initial=1) for instant in places) > 0.65
    assert speeds.max() < 1.5
    assert (speeds[:, -1] > 0.4).mean() > 0.1
    assert (speeds[:, -1] < 0.01).mean() > 0.05


def test_nobody_passes_through_furniture_or_another_body(cast):
    scene, staff = cast
    bodies = np.concatenate([np.full(len(scene.room.parts), -1), scene.body_ids])
    for time in np.arange(0, EPISODE, 1.3):
        moving = scene.moving(time)
        parts = scene.room.parts + moving
        near = np.linalg.norm(parts.centre[:, None] - moving.centre, axis=-1) < parts.bounds().sum(1)[:, None]
        near &= (bodies[:, None] != scene.body_ids) & (scene.body_ids < staff) & (moving.label != "hand")  # hands grip
        for index in np.flatnonzero(near.any(1)):
            assert not parts.contains(index, moving.centre[near[index]]).any()


def test_limbs_move_smoothly_and_a_foot_is_always_planted(cast):
    scene, staff = cast
    feet = scene.parts.label == "foot"
    for time in np.arange(0, EPISODE, 0.7):
        before, after = scene.moving(time).centre, scene.moving(time + 0.01).centre
        speeds = np.linalg.norm(after - before, axis=1) / 0.01
        assert speeds.max() < 6
        assert speeds[feet].reshape(staff, 2).min(1).max() < 1e-6


def test_someone_leaves_by_the_door_and_returns():
    scene = Scene(np.random.default_rng(0), 5)
    places = np.stack([scene.schedule.poses(time)[:, :2] for time in np.arange(0, 5 * EPISODE, 0.1)])
    outside = ((places > scene.room.reach[:2]) | (places < -scene.room.reach[2:])).any(-1)
    crossings = places[1:][outside[1:] != outside[:-1]]
    assert len(crossings) >= 2
    assert not outside[-1].any()
    assert np.linalg.norm(crossings - scene.room.room_from_door[:2, 3], axis=1).max() < 0.5


def test_any_instant_is_reached_directly():
    walked, jumped = (Scene(np.random.default_rng(3), 4) for _ in range(2))
    for time in (0, 100, 7100):
        walked.moving(time)
    assert np.array_equal(walked.moving(7200).centre, jumped.moving(7200).centre)
