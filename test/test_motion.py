"""The motion core, against known paths and the simulator's truth."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from made_up import tracks_at

from geometry_or_tracker.lift import Lifter
from geometry_or_tracker.motion import JITTER, MotionMeter, meter
from geometry_or_tracker.simulate import Simulation, SimulationSettings
from geometry_or_tracker.track import State, Tracker


def measured(paths, fps=15, pairs=(), **fields):
    """The Motion of each instant of `paths` [T, N, 3]."""
    motion, velocities = MotionMeter(pairs), np.gradient(paths, axis=0) * fps
    return [motion.step(tracks_at(t / fps, xyz, velocities=velocities[t], **fields)) for t, xyz in enumerate(paths)]


def lengths(paths):
    return np.linalg.norm(np.diff(paths, axis=0), axis=-1).sum(0)


@pytest.mark.parametrize("fps", [15, 30])
def test_jitter_and_glitches_at_rest_add_no_path(fps):
    paths = np.random.default_rng(fps).normal(1, 0.003, (1500, 20, 3))
    paths[100::97] += 0.1
    last = measured(paths, fps, body_ids=np.arange(20) // 5)[-1]
    assert lengths(paths).min() > 10
    for movers in (last.tracks, last.bodies):
        assert movers.path_lengths.max() < 2 * JITTER and np.median(movers.path_lengths) == 0
        assert not movers.speeds.any()
        np.testing.assert_allclose(movers.rest_times, 1499 / fps, atol=1)


@pytest.mark.parametrize("fps", [1, 15, 30])
def test_a_walk_between_two_rests(fps):
    seconds = np.arange(20 * fps + 1) / fps
    paths = np.zeros((len(seconds), 1, 3))
    paths[:, 0, 0] = np.interp(seconds, [5, 11], [0, 3])
    motions = measured(paths + np.random.default_rng(0).normal(0, 0.001, paths.shape), fps)
    assert motions[8 * fps].tracks.speeds[0] == pytest.approx(0.5, abs=0.05)
    last = motions[-1].tracks
    assert last.path_lengths[0] == pytest.approx(3, abs=0.05)
    assert (last.rest_times[0], last.followed_times[0]) == pytest.approx((14, 20), abs=0.2)


def test_creeping_still_adds_up():
    paths = np.linspace(0, [0.6, 0, 0], 900)[:, None]
    assert measured(paths)[-1].tracks.path_lengths[0] == pytest.approx(0.6, abs=2.1 * JITTER)


def test_noisy_tracks_of_simulated_staff():
    truth = Simulation(SimulationSettings(seed=3, cameras=2, width=160, frames=150, tracks=48)).truth()
    xyz, bodies = truth["xyz"].astype(float), truth["body_ids"]
    last = measured(xyz + np.random.default_rng(0).normal(0, 0.003, xyz.shape), body_ids=bodies)[-1]
    walking = lengths(xyz) > 3
    assert walking.sum() > 10
    np.testing.assert_allclose(last.tracks.path_lengths[walking], lengths(xyz)[walking], rtol=0.05)
    assert (last.tracks.path_lengths < 1.03 * lengths(xyz) + JITTER).all()
    centres = np.stack([xyz[:, bodies == body].mean(1) for body in last.bodies.ids], 1)
    np.testing.assert_allclose(last.bodies.path_lengths, lengths(centres), rtol=0.03, atol=0.3)


def tracked(simulation, sets):
    lifter, tracker, motion = Lifter(simulation.true_rig), Tracker(simulation.true_rig, seed=False), MotionMeter()
    tracker.add(simulation.queries())
    return [motion.step(tracks) for t, frames in enumerate(sets) for tracks in tracker.step(lifter.step(frames), t)][-1]


def test_the_trackers_paths_match_the_truth(simulation, frame_sets):
    tracks, truth = tracked(simulation, frame_sets).tracks, simulation.truth()
    true = np.array([lengths(truth["xyz"][start:, track]) for track, start in enumerate(truth["start"])])
    assert np.median(tracks.path_lengths[true > 0.3] / true[true > 0.3]) == pytest.approx(1, abs=0.05)


def test_a_frozen_room_with_noisy_sensors_is_at_rest():
    frozen = Simulation(SimulationSettings(seed=1, cameras=2, width=240, frames=18, tracks=24, frozen=True, noise=2))
    tracks = tracked(frozen, map(frozen.frame, range(18))).tracks
    assert not tracks.path_lengths.any()
    assert tracks.rest_times[frozen.truth()["start"] == 0] == pytest.approx(17 / 15)


@pytest.mark.parametrize("cause", ["lost", "no position", "absent", "calibration"])
def test_a_jump_that_is_not_motion_adds_no_path(cause):
    here, there = tracks_at(0, [[0, 0, 0]]), tracks_at(0.2, [[2, 0, 0]], revision=1 + (cause == "calibration"))
    between = {
        "lost": tracks_at(0.1, [[1, 0, 0]], states=[State.LOST]),
        "no position": tracks_at(0.1, [[np.nan] * 3]),
        "absent": tracks_at(0.1, np.zeros((0, 3))),
        "calibration": tracks_at(0.1, [[0, 0, 0]]),
    }[cause]
    motion, on = MotionMeter(), tracks_at(0.3, [[2.5, 0, 0]], revision=there.revision)
    last = [motion.step(tracks) for tracks in (here, between, there, on)][-1]
    assert last.tracks.path_lengths == pytest.approx([0.5]) and last.bodies.path_lengths == pytest.approx([0.5])


def test_a_body_stays_at_rest_while_tracks_join_and_leave():
    rng, motion = np.random.default_rng(0), MotionMeter()
    points = rng.uniform(0, 1, (30, 3))
    for frame in range(60):
        ids = np.flatnonzero(rng.random(30) < 0.5)
        bodies = motion.step(tracks_at(frame / 15, points[ids], ids=ids)).bodies
    assert (bodies.path_lengths[0], bodies.rest_times[0]) == pytest.approx((0, 59 / 15))


def test_totals_start_again_when_time_goes_back():
    motion = MotionMeter()
    paths = [motion.step(tracks_at(t, [[x, 0, 0]])).tracks.path_lengths[0] for t, x in [(5, 0), (6, 1), (0, 9), (1, 7)]]
    assert paths == [0, 1, 0, 2]


def test_distances_are_between_the_closest_followed_tracks():
    pairs = [("saw", "hand"), ("hand", "hand"), ("#0", "#2"), ("saw", "saw"), ("saw", "lamp"), ("saw", "nobody")]
    tracks = tracks_at(0, [[0, 0, 0], [3, 4, 0], [3, 0, 0], [0, 0, 1]], labels=("saw", "hand", "hand", "lamp"))
    tracks = replace(tracks, states=np.uint8([State.VISIBLE, State.VISIBLE, State.OCCLUDED, State.LOST]))
    np.testing.assert_allclose(MotionMeter(pairs).step(tracks).distances, [3, 4, 3, np.nan, np.nan, np.nan])


@pytest.mark.parametrize("values", [{"jitter": 0}, {"rest_after": np.nan}, {"pairs": [["a"]]}, {"pairs": [["a", ""]]}])
def test_bad_settings_are_refused(values):
    with pytest.raises(ValueError, match=next(iter(values)).rstrip("s")):
        MotionMeter(**values)


def test_the_core_needs_no_torch_and_agrees_on_the_states():
    code = "import sys, geometry_or_tracker.motion.tables; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert meter.OCCLUDED == State.OCCLUDED
