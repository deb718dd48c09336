"""The adapter, with a stand-in for the network. test_upstream.py runs the real one."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from stand_ins import Riser
from tiny import random_pose

from geometry_or_tracker.backends import BackendSettings, make_tracker
from geometry_or_tracker.backends.mvtracker import MVTracker, network, tracker
from geometry_or_tracker.backends.mvtracker.scene import normalization
from geometry_or_tracker.lift import Lifter, LifterSettings
from geometry_or_tracker.rectify import leave_out
from geometry_or_tracker.track import Query, State

TURN = random_pose(np.random.default_rng(3))
POINT = np.array([0.2, 0.1, 1.0])
TICK = 10**8


def moved(rig, new_from_old):
    cameras = {n: replace(c, room_from_camera=new_from_old @ c.room_from_camera) for n, c in rig.cameras.items()}
    return replace(rig, cameras=cameras, revision=rig.revision + 1)


def lifted(rig, frames):
    return Lifter(rig, LifterSettings(130), "cpu").step(frames)


def riser(rig, seed=False, **values):
    scout = make_tracker(BackendSettings(), rig, device="cpu", seed=seed)
    return MVTracker(stand_in := Riser(), BackendSettings(**values), scout), stand_in


def steps(tracking, cloud, ticks):
    return [tracks for tick in ticks for tracks in tracking.step(replace(cloud, stamp_ns=TICK * (1 + tick)))]


def carried(matrix, points):
    return points @ matrix[:3, :3].T + matrix[:3, 3]


@pytest.fixture(scope="module")
def still(simulation, frame_sets):
    """The true rig, its first cloud, and the metres by which the stand-in's tracks climb in a frame."""
    cloud = lifted(simulation.true_rig, frame_sets[0])
    return simulation.true_rig, cloud, Riser.CLIMB / float(normalization(simulation.true_rig, cloud)[:3, 0].norm())


def test_the_scene_is_levelled_centred_and_scaled_in_any_room_frame(still, frame_sets):
    rig, climb = moved(still[0], TURN), still[2]
    tracking, stand_in = riser(rig)
    tracking.add([Query(tuple(carried(TURN, POINT)), 0)])
    results = steps(tracking, lifted(rig, frame_sets[0]), range(3)) + tracking.flush()
    (window,) = stand_in.windows
    height = window["cloud"][:, 2]
    assert (height.abs() < 0.04).float().mean() > 0.2 and (height < -0.1).float().mean() < 0.01
    assert window["cloud"][:, :2].mean(0).norm() < 0.2 and window["cameras"][:, 2, 3].min() > 3
    assert window["cameras"][:, :3, 3].norm(dim=1).median() == pytest.approx(6.3, abs=1e-3)
    found = carried(np.linalg.inv(TURN), np.array([tracks.positions[0] for tracks in results]))
    np.testing.assert_allclose(found, POINT + np.outer(range(3), [0, 0, climb]), atol=5e-4)
    np.testing.assert_allclose(results[2].velocities[0] @ TURN[:3, :3], [0, 0, 10 * climb], atol=2e-3)


@pytest.mark.parametrize("above", [0.5, np.inf])
def test_up_is_found_without_a_floor_and_without_any_depth(still, frame_sets, above):
    rig, cloud, _ = still
    turned = lifted(moved(rig, TURN), frame_sets[0])
    turned = replace(turned, xyz=torch.where(cloud.xyz[..., 2:] > above, turned.xyz, torch.nan))
    up = normalization(moved(rig, TURN), turned)[2, :3].numpy()
    assert up @ TURN[:3, 2] / np.linalg.norm(up) > np.cos(np.radians(10))


@pytest.mark.parametrize("frames", [1, 6, 12, 20])
def test_every_frame_is_reported_once_and_state_is_handed_on(still, frames):
    rig, cloud, climb = still
    starts = [start for start in (0, 4, 7, 13) if start < frames]
    tracking, _ = riser(rig)
    tracking.add([Query(tuple(POINT), start, f"from {start}") for start in starts])
    early = steps(tracking, cloud, range(frames))
    results = early + tracking.flush()
    assert len(early) == max(0, frames // 6 * 6 - 6) and not tracking.flush()
    assert [tracks.stamp_ns for tracks in results] == [TICK * (1 + tick) for tick in range(frames)]
    for tick, tracks in enumerate(results):
        ages = [tick - start for start in starts if start <= tick]
        assert tracks.labels == tuple(f"from {tick - age}" for age in ages)
        np.testing.assert_allclose(tracks.positions, POINT + np.outer(ages, [0, 0, climb]), atol=5e-4)
    assert results[-1].states[0] == (State.OCCLUDED if frames == 20 else State.VISIBLE)


def test_tracks_come_and_go_in_mid_run_and_memory_is_bounded(still, monkeypatch):
    monkeypatch.setattr(tracker, "SUPPORT_LIFE", 8)
    rig, cloud, _ = still
    tracking, stand_in = riser(rig, mvtracker_threshold=0.999)
    (first,) = tracking.add([Query(tuple(POINT), 0)])
    results = steps(tracking, cloud, range(13))
    (second,) = tracking.add([Query(tuple(POINT + 0.1))])
    tracking.remove([first])
    results += steps(tracking, cloud, range(13, 31))
    assert len(tracking._stream._frames) == len(tracking._pending) == 7
    results += tracking.flush()
    assert [tracks.ids.tolist() for tracks in results] == [[first]] * 13 + [[first, second]] + [[second]] * 17
    assert results[13].states.tolist() == [State.ENDED, State.OCCLUDED] and results[0].visibility[0] < 0.5
    np.testing.assert_allclose(results[13].positions[1], POINT + 0.1, atol=0.01)
    assert stand_in.windows[-1]["tracks"] == stand_in.windows[0]["tracks"] > 20
    tracking.reset()
    assert [len(tracks.ids) for tracks in steps(tracking, cloud, [0]) + tracking.flush()] == [0]


def test_tracks_go_on_when_a_camera_leaves_and_the_room_frame_moves(still, frame_sets):
    rig, cloud, climb = still
    tracking, _ = riser(rig)
    tracking.add([Query(tuple(POINT), 0)])
    results = steps(tracking, cloud, range(8))
    tracking.set_rig(other := leave_out(moved(rig, TURN), {"cam0": "bumped"}))
    results += steps(tracking, lifted(other, frame_sets[0]), range(8, 14)) + tracking.flush()
    expected = POINT + np.outer(range(14), [0, 0, climb])
    expected[8:] = carried(TURN, expected[8:])
    np.testing.assert_allclose([tracks.positions[0] for tracks in results], expected, atol=5e-4)
    assert [tracks.revision for tracks in results] == [rig.revision] * 8 + [other.revision] * 6


def test_without_queries_it_follows_what_moves(simulation, frame_sets):
    tracking, _ = riser(simulation.true_rig, seed=True)
    lifter = Lifter(simulation.true_rig, LifterSettings(200), "cpu")
    last = ([tracks for frames in frame_sets for tracks in tracking.step(lifter.step(frames))] + tracking.flush())[-1]
    assert len(last.ids) > 10 and np.isfinite(last.positions).all() and (last.body_ids >= 0).any()


def test_the_neighbour_search_in_parts_finds_the_same(monkeypatch):
    monkeypatch.setattr(network, "MOST_DISTANCES", 1000)
    cloud, points = torch.rand(2, 130, 3, generator=torch.Generator().manual_seed(0)).split([100, 30], 1)
    sizes = []

    def search(k, cloud, points):
        sizes.append(points.shape[1])
        return torch.cdist(points, cloud).topk(k, largest=False)

    assert torch.equal(network.in_parts(search, 4, cloud, points)[1], search(4, cloud, points)[1])
    assert sizes == [5] * 6 + [30]
