"""What the tracker is for: long gaps, occlusion, rest, and knowing when a point is gone."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from geometry_or_tracker.geometry import Camera, FrameSet, Rig, View
from geometry_or_tracker.lift import Lifter
from geometry_or_tracker.simulate import Simulation, SimulationSettings
from geometry_or_tracker.track import Query, State, Tracker, TrackerSettings

CAMERA = Camera(160, 120, np.array([[120.0, 0, 79.5], [0, 120, 59.5], [0, 0, 1]]), room_from_camera=np.eye(4))
RIG = Rig({"cam": CAMERA})
RED, BLUE = (200, 60, 60), (60, 60, 200)


def boards(frame, *items):
    """A wall at 3 m behind patterned boards (x, z, width, colour), each 0.8 m tall, with sensor noise; 15 fps."""
    rng = np.random.default_rng(frame)
    ray_y, ray_x = (np.mgrid[:120, :160] - np.array([59.5, 79.5])[:, None, None]) / 120
    depth, color = np.full((120, 160), 3.0), np.full((120, 160, 3), 120.0)
    for x, z, width, tint in sorted(items, key=lambda item: -item[1]):
        across, down = ray_x * z - x, ray_y * z
        hit = (abs(across) < width / 2) & (abs(down) < 0.4)
        pattern = 0.7 + 0.15 * np.sin(31 * across + 2 * np.sin(17 * down)) + 0.15 * np.sin(13 * across - 29 * down)
        depth[hit], color[hit] = z, pattern[hit, None] * tint
    color, depth = color + rng.normal(0, 2, color.shape), depth + rng.normal(0, 0.003, depth.shape)
    return FrameSet(round((1 + frame / 15) * 1e9), {"cam": View(color.astype(np.uint8), depth.astype(np.float32))})


def run(sets, points=(), rig=RIG, **options):
    lifter, tracker = Lifter(rig), Tracker(rig, **options)
    tracker.add([Query(tuple(point)) for point in points])
    return [tracker.step(lifter.step(frames))[0] for frames in sets]


def test_a_hidden_point_follows_the_visible_part_of_its_body():
    xs = -0.4 + 0.4 * (1 - np.cos(np.linspace(0, np.pi, 30))) ** 1.2 / 1.2  # speeds up and slows down
    sets = [boards(frame, (x, 2.0, 0.9, RED), (0.0, 1.2, 0.25, BLUE)) for frame, x in enumerate(xs)]
    results = run(sets, [(xs[0], 0.0, 2.0)])
    hidden = [tracks.states[0] for tracks, x in zip(results, xs, strict=True) if abs(x) < 0.17]
    assert len(hidden) > 5
    assert set(hidden) == {State.OCCLUDED}
    assert results[-1].states[0] == State.VISIBLE
    assert np.abs([tracks.positions[0] - (x, 0, 2) for tracks, x in zip(results, xs, strict=True)]).max() < 0.03


def test_hidden_points_are_seldom_carried_off_by_a_double_that_brushes_past():
    xs, kept = np.linspace(-0.7, 0.7, 30), 0
    for z, width in product((2.06, 2.1, 2.13, 2.16), (0.4, 0.5)):
        sets = [boards(frame, (x, z, 0.3, RED), (-x, 2.0, width, RED)) for frame, x in enumerate(xs)]
        points = np.array([(xs[0] + across, down, z) for across in (-0.08, 0.08) for down in (-0.2, 0.2)])
        kept += np.linalg.norm(run(sets, points)[-1].positions - points - (1.4, 0, 0), axis=1).max() < 0.2
    assert kept >= 6


def test_a_point_at_rest_waits_behind_whatever_passes():
    cover = np.r_[np.linspace(-0.9, 0, 15), np.zeros(45), np.linspace(0, 0.9, 15)]
    sets = [boards(frame, (0.0, 2.0, 0.4, RED), (x, 1.5, 0.8, RED)) for frame, x in enumerate(cover)]
    results = run(sets, [(0.05, 0.1, 2.0)])
    assert [results[frame].states[0] for frame in (0, 55, -1)] == [State.VISIBLE, State.OCCLUDED, State.VISIBLE]
    error = np.linalg.norm([tracks.positions[0] - (0.05, 0.1, 2) for tracks in results], axis=1)
    assert error.max() < 0.02
    assert error[-1] < 0.008


def test_slow_motion_is_not_mistaken_for_rest():
    xs = np.r_[np.zeros(10), np.arange(60) * 0.001]  # 1.5 cm a second
    results = run([boards(frame, (x, 2.0, 0.6, RED)) for frame, x in enumerate(xs)], [(0.0, 0.0, 2.0)])
    assert results[-1].positions[0] == pytest.approx((xs[-1], 0, 2), abs=0.015)


@pytest.mark.parametrize("seeded", [False, True])
def test_a_track_whose_body_has_gone_is_lost_and_rides_on_no_other(seeded):
    gone = [boards(frame, (0.035 * frame, 2.0, 0.5, RED)) for frame in range(12)]
    gone += [boards(frame) for frame in range(12, 48)]
    gone += [boards(frame, (0.05 * (frame - 56), 2.0, 0.5, RED)) for frame in range(48, 75)]
    results = run(gone, [] if seeded else [(0.0, 0.0, 2.0)], seed=seeded)
    first = results[11].ids
    assert len(first) > 0
    if seeded:
        ended = np.concatenate([tracks.ids[tracks.states == State.ENDED] for tracks in results[:48]])
        assert sorted(set(first) & set(ended)) == first.tolist()
        assert results[-1].ids.min() > first.max()
    else:
        assert {(tracks.states[0], tracks.visibility[0]) for tracks in results[47:]} == {(State.LOST, 0)}
        np.testing.assert_array_equal(results[-1].positions, results[47].positions)
        assert np.isfinite(results[-1].positions).all()


def test_after_a_long_gap_no_look_alike_is_taken_for_a_body():
    sets = [boards(frame, (0.02 * frame - 0.7, 2.0, 0.5, RED), (0.0, 1.5, 0.3, BLUE)) for frame in range(6)]
    sets += [boards(frame, (0.7, 2.0, 0.5, RED), (0.0, 1.5, 0.3, BLUE)) for frame in range(900, 940)]
    last = run(sets, [(-0.7, 0.0, 2.0), (0.0, 0.0, 1.5)])[-1]
    assert last.states.tolist() == [State.LOST, State.VISIBLE]
    assert last.positions[1] == pytest.approx((0, 0, 1.5), abs=0.01)


def test_a_newcomer_gets_its_share_of_the_seeds():
    def swinging(frame, middle, colour):
        return middle + 0.25 * np.sin(frame / 6), 2.0, 0.5, colour

    sets = [boards(n, swinging(n, -0.6, RED), *[swinging(n, 0.6, BLUE)] * (n > 30)) for n in range(70)]
    results = run(sets, settings=TrackerSettings(max_seeds=12), seed=True)
    assert len(results[30].ids) == 12
    assert 3 <= (results[-1].positions[:, 0] > 0).sum() <= 6
    assert results[-1].ids.max() < 30


def test_a_frozen_room_neither_drifts_nor_seeds():
    room = Simulation(SimulationSettings(seed=4, cameras=3, width=320, frames=30, tracks=64, frozen=True))
    points, sets = room.truth()["xyz"][0], [room.frame(frame) for frame in range(30)]
    last = run(sets, points.tolist(), room.true_rig, seed=True)[-1]
    assert len(last.ids) == len(points)
    assert np.linalg.norm(last.positions - points, axis=1).max() < 0.005


@pytest.mark.parametrize("up", ["z", "y"])
def test_walkers_are_followed_at_one_frame_a_second(up):
    room = Simulation(SimulationSettings(seed=3, cameras=4, width=320, frames=4, fps=1, tracks=240))
    truth, axes = room.truth(), np.eye(4)[[0, 1, 2, 3] if up == "z" else [1, 2, 0, 3]]
    cameras = {n: replace(c, room_from_camera=axes @ c.room_from_camera) for n, c in room.true_rig.cameras.items()}
    trunk = (truth["labels"] == "trunk") & (truth["start"] == 0)
    chosen = (truth["start"] == 0).nonzero()[0]
    xyz = truth["xyz"] @ axes[:3, :3].T
    last = run(map(room.frame, range(4)), xyz[0, chosen].tolist(), Rig(cameras))[-1]
    walked = (np.linalg.norm(xyz[-1] - xyz[0], axis=1) > 0.8) & trunk & truth["visible"].all(0)
    assert walked.sum() >= 5
    assert np.median(np.linalg.norm(last.positions - xyz[-1, chosen], axis=1)[walked[chosen]]) < 0.1
    bodies = [last.body_ids[(trunk & (truth["body_ids"] == body))[chosen]] for body in set(truth["body_ids"][trunk])]
    usual = [np.bincount(ids + 1).argmax() for ids in bodies]
    assert len(set(usual)) == len(usual)
