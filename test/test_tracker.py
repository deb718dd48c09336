"""The tracker's contract with its callers, on a short simulated scene."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from geometry_or_tracker.evaluate import score_tracks
from geometry_or_tracker.geometry import FrameSet, InputError, Rig, View, rigid
from geometry_or_tracker.lift import Lifter
from geometry_or_tracker.track import MAX_TRACKS, Pixel, Query, State, Tracker, TrackerSettings


@pytest.fixture(scope="module")
def clouds(simulation, frame_sets):
    lifter = Lifter(simulation.true_rig)
    return [lifter.step(frames) for frames in frame_sets]


@pytest.fixture(scope="module")
def results(simulation, clouds):
    return follow(simulation.true_rig, simulation.queries(), clouds)


def follow(rig, queries, clouds, device="auto"):
    tracker = Tracker(rig, device=device)
    tracker.add(queries)
    return [tracks for cloud in clouds for tracks in tracker.step(cloud)]


def dense(results, count):
    xyz, visibility = np.full((len(results), count, 3), np.nan), np.zeros((len(results), count))
    for frame, tracks in enumerate(results):
        xyz[frame, tracks.ids], visibility[frame, tracks.ids] = tracks.positions, tracks.visibility
    return xyz, visibility


def test_tracks_follow_the_truth(simulation, results):
    truth = simulation.truth()
    figures = score_tracks(*dense(results, len(truth["start"])), truth)
    assert figures["delta_room"] > 93
    assert figures["MTE_cm"] < 3.0
    assert figures["OA"] > 88


def test_results_are_stamped_labelled_and_start_at_their_query(simulation, results):
    queries = simulation.queries()
    for frame, tracks in enumerate(results):
        started = [number for number, query in enumerate(queries) if query.frame <= frame]
        assert tracks.stamp_ns == simulation.stamps_ns[frame]
        assert tracks.ids.tolist() == started
        assert tracks.labels == tuple(queries[number].label for number in started)
        assert ((tracks.visibility >= 0) & (tracks.visibility <= 1)).all()
        for row, number in enumerate(started):
            if queries[number].frame == frame:
                assert tracks.positions[row] == pytest.approx(queries[number].at, abs=1e-5)


def test_velocities_are_metres_a_second(simulation, results):
    truth, last = simulation.truth()["xyz"], results[-1]
    true = ((truth[-1] - truth[-2]) * simulation.settings.fps)[last.ids]
    fast = np.linalg.norm(true, axis=1) > 0.2
    assert fast.sum() > 5
    assert np.median(np.linalg.norm(last.velocities - true, axis=1)[fast] / np.linalg.norm(true[fast], axis=1)) < 0.3


def test_the_future_changes_nothing_and_runs_repeat(simulation, clouds, results):
    early = [query for query in simulation.queries() if query.frame < 4]
    for short, full in zip(follow(simulation.true_rig, early, clouds[:4]), results[:4], strict=True):
        np.testing.assert_allclose(short.positions, full.positions, atol=1e-3 * torch.cuda.is_available())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_tracks_of_a_cpu(simulation, frame_sets):
    rig, sets = simulation.true_rig, [*frame_sets[:5], frame_sets[-1]]  # ending with a leap
    cpu, gpu = (follow(rig, simulation.queries(), map(Lifter(rig, device=d).step, sets), d) for d in ("cpu", "cuda"))
    assert np.median(np.linalg.norm(cpu[-1].positions - gpu[-1].positions, axis=1)) < 0.005


def test_pixels_name_the_same_points(simulation, clouds):
    pixels = [query for query in simulation.pixel_queries() if query.frame == 0]
    (tracks,) = follow(simulation.true_rig, pixels, clouds[:1])
    error = np.linalg.norm(tracks.positions - simulation.truth()["xyz"][0, : len(pixels)], axis=1)
    assert np.median(error) < 0.01
    assert (error < 0.05).mean() > 0.9


def test_a_pixel_without_depth_is_lost_not_guessed(simulation, frame_sets, caplog):
    name = next(iter(simulation.true_rig.cameras))
    views = frame_sets[0].views | {name: replace(frame_sets[0].views[name], depth=np.zeros((240, 320), np.float32))}
    lifter = Lifter(simulation.true_rig)
    clouds = [lifter.step(FrameSet(1, views)), lifter.step(frame_sets[1])]
    for tracks in follow(simulation.true_rig, [Query(Pixel(name, 160, 120), 0), simulation.queries()[0]], clouds):
        assert np.isnan(tracks.positions[0]).all()
        assert (tracks.states[0], tracks.visibility[0]) == (State.LOST, 0)
        assert np.isfinite(tracks.positions[1]).all()
    assert "start as lost" in caplog.text


def test_tracks_come_and_go_at_any_frame(simulation, clouds):
    truth, tracker = simulation.truth(), Tracker(simulation.true_rig)
    assert tracker.step(clouds[0])[0].ids.size == 0
    tracker.step(clouds[1])
    points = truth["xyz"][1, :20].tolist()
    assert tracker.add([Query(tuple(point), label="now") for point in points]) == list(range(20))
    assert tracker.add([Query(tuple(points[0]), frame=9)]) == [20]
    tracker.remove([3, 20])
    (tracks,) = tracker.step(clouds[2])
    assert (tracks.states == State.ENDED).nonzero()[0].tolist() == [3]
    with pytest.raises(InputError, match="no track has the id 3"):
        tracker.remove([4, 3])
    for cloud in clouds[3:]:
        (tracks,) = tracker.step(cloud)
    assert tracks.ids.tolist() == [number for number in range(20) if number != 3]
    assert np.median(np.linalg.norm(tracks.positions - truth["xyz"][-1, tracks.ids], axis=1)) < 0.03
    tracker.reset()
    assert tracker.add([Query(tuple(points[0]))]) == [21]
    assert tracker.step(clouds[0])[0].ids.tolist() == [21]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (Query((1200.0, 300.0, 900.0)), "must be metres"),
        (Query((0.0, float("nan"), 1.0)), "not finite"),
        (Query((0.0, 0.0, 1.0), frame=0), "frame 0 has passed"),
        (Query(Pixel("camera0", 5, 5)), "unknown camera 'camera0'"),
        (Query(Pixel("cam0", 400, 5)), "outside the 320x240 image of cam0"),
    ],
)
def test_one_bad_query_adds_nothing(simulation, clouds, query, message):
    tracker = Tracker(simulation.true_rig)
    tracker.step(clouds[0], frame=4)
    with pytest.raises(InputError, match=f"query 1: .*{message}"):
        tracker.add([Query((0.0, 0.0, 1.0)), query])
    assert tracker.add([Query((0.0, 0.0, 1.0))]) == [0]


def test_limits_and_mismatched_clouds_are_refused(simulation, clouds):
    tracker = Tracker(simulation.true_rig)
    with pytest.raises(InputError, match=f"the limit is {MAX_TRACKS}"):
        tracker.add([Query((0.0, 0.0, 1.0))] * (MAX_TRACKS + 1))
    with pytest.raises(InputError, match="rig revision 9"):
        tracker.step(replace(clouds[0], revision=9))
    tracker.step(clouds[1])
    with pytest.raises(InputError, match="time must rise"):
        tracker.step(clouds[1])


def test_seeds_lie_on_what_moves_and_keep_to_their_limit(simulation, clouds):
    tracker = Tracker(simulation.true_rig, TrackerSettings(max_seeds=40), seed=True)
    for cloud in clouds:
        (tracks,) = tracker.step(cloud)
        assert (tracks.states != State.ENDED).sum() <= 40
    assert len(tracks.ids) > 20
    assert np.median(np.linalg.norm(tracks.velocities, axis=1)) > 0.1
    assert (tracks.body_ids >= 0).mean() > 0.9


def test_tracks_outlive_a_camera_and_a_new_room_frame(simulation, frame_sets, clouds):
    turn = rigid.rotation_from_vector(torch.tensor([0.0, 0.0, 2.0], dtype=torch.float64))
    new_from_old = rigid.compose(turn, torch.tensor([1.0, -2.0, 0.5])).numpy()
    first, *others = simulation.true_rig.cameras.items()
    moved = {name: replace(camera, room_from_camera=new_from_old @ camera.room_from_camera) for name, camera in others}
    rig = Rig({first[0]: replace(first[1], room_from_camera=None)} | moved, revision=5)
    tracker, lifter = Tracker(simulation.true_rig), Lifter(rig)
    tracker.add([*simulation.pixel_queries()[:40], Query((1.0, 0.0, 0.0), frame=11)])
    for cloud in clouds[:6]:
        tracker.step(cloud)
    tracker.set_rig(rig)
    for frames in frame_sets[6:]:
        (tracks,) = tracker.step(lifter.step(frames))
    true = simulation.truth()["xyz"][-1, :40] @ new_from_old[:3, :3].T + new_from_old[:3, 3]
    assert (tracks.revision, tracks.ids.tolist()) == (5, list(range(41)))
    assert tracks.positions[40] == pytest.approx(new_from_old[:3] @ [1, 0, 0, 1], abs=1e-4)
    assert np.median(np.linalg.norm(tracks.positions[:40] - true, axis=1)) < 0.04


def test_blind_cameras_leave_finite_tracks(simulation, frame_sets, clouds):
    blank = View(np.zeros((240, 320, 3), np.uint8), np.zeros((240, 320), np.float32))
    lifter = Lifter(simulation.true_rig)
    blind = [lifter.step(FrameSet(frames.stamp_ns, dict.fromkeys(frames.views, blank))) for frames in frame_sets]
    for stream in (blind[:3], [clouds[0], blind[1], blind[8], clouds[9]]):
        for tracks in follow(simulation.true_rig, simulation.queries()[:3], stream):
            assert np.isfinite([tracks.positions, tracks.velocities]).all()
