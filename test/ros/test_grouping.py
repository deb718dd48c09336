"""Matching cameras in time, on a made-up clock, and the bounded queue behind it."""

from itertools import pairwise
from threading import Event

import numpy as np
import pytest

from geometry_or_tracker.ros.backlog import HORIZON, Backlog
from geometry_or_tracker.ros.clocks import Cadence, Seams
from geometry_or_tracker.ros.grouping import AnnouncedSets, LiveSets, SyncSettings
from geometry_or_tracker.ros.work import Lifetime, Worker

FRAMES = 150


def group(cameras="abc", fps=15, offset=lambda camera, frame: 0, delay=lambda camera, frame: 0):
    """(stamp, {camera: frame}, when it left) for each set. `delay` may be None for a view that never arrives."""
    sets, now, random = [], 0, np.random.default_rng(0)
    grouping = LiveSets(cameras, SyncSettings(), lambda stamp, views: sets.append((stamp, views, now)))
    views = [(camera, frame) for frame in range(FRAMES) for camera in cameras if delay(camera, frame) is not None]
    arrivals = [
        (frame / fps + delay(camera, frame) + random.uniform(0, 0.01), camera, frame) for camera, frame in views
    ]
    for now, camera, frame in sorted(arrivals):
        grouping.expire(now)
        grouping.add(camera, round((1.8e9 + frame / fps + offset(camera, frame)) * 1e9), frame, now)
    grouping.expire(now := now + 1)
    return sets


def members(sets):
    return ["".join(sorted(views)) for _, views, _ in sets]


def assert_one_instant_each_in_order(sets):
    assert all(len(set(views.values())) == 1 for _, views, _ in sets)
    assert all(before[0] < after[0] for before, after in pairwise(sets))


@pytest.mark.parametrize("fps", [1, 5, 15, 30])
@pytest.mark.parametrize("cameras", ["a", "abc", "abcdefghijklmnop"])
def test_jitter_loses_nothing_and_adds_no_delay(cameras, fps):
    random = np.random.default_rng(1)
    sets = group(cameras, fps, offset=lambda *_: random.uniform(-0.005, 0.005))
    assert members(sets) == [cameras] * FRAMES
    assert_one_instant_each_in_order(sets)
    assert all(left - views["a"] / fps < 0.011 for _, views, left in sets)


@pytest.mark.parametrize("fps", [5, 15, 30])
@pytest.mark.parametrize("when", [lambda frame: frame % 4 == 3, lambda frame: frame > 40], ids=["often", "for good"])
def test_a_step_back_of_20_ms_costs_the_others_nothing(fps, when):
    sets = group(fps=fps, offset=lambda camera, frame: -0.02 * (camera == "b" and when(frame)))
    assert [(views["a"], views["c"]) for _, views, _ in sets if "a" in views] == [(n, n) for n in range(FRAMES)]
    assert len(sets) <= FRAMES + 1
    assert all(before[0] < after[0] for before, after in pairwise(sets))
    assert all(left - views["a"] / fps < 0.011 + 1 / fps for _, views, left in sets[:-2])
    assert sum("b" in views for _, views, _ in sets) > 0.7 * FRAMES


def test_jitter_is_told_from_missing_frames():
    steady, gappy, jittery = Cadence(), Cadence(), Cadence()
    for frame in range(40):
        steady.add(frame * 33_000_000 + frame % 3 * 1_000_000)
        jittery.add(frame * 33_000_000 - (frame == 30) * 20_000_000)
        if frame % 5 in (0, 1, 3):
            gappy.add(frame * 33_000_000)
    assert (steady.flaw(), gappy.flaw()) == ("", "")
    assert "back by 20 ms" in jittery.flaw()


@pytest.mark.parametrize(
    ("stamps", "arrivals", "segments"),
    [
        ([0, 1, 2, 0, 1], [0, 1, 2, 3, 4], [0, 0, 0, 1, 1]),
        ([0, 1, 60, 61, 62], [0, 1, 2, 3, 4], [0, 0, 1, 1, 1]),
        ([0, 1, 60, 61, 62], [0, 1, 60, 61, 62], [0] * 5),
        ([0, 1, 2, 3, 4], [0, 0.1, 0.2, 0.3, 0.4], [0] * 5),
        ([0, 1, 2, 9, 10], [0, 1, 9.5, 9.6, 10], [0] * 5),
    ],
    ids=["loop", "seek", "outage", "played fast", "stall"],
)
def test_seams_are_where_time_jumps(stamps, arrivals, segments):
    seams = Seams()
    assert [seams.segment(stamp * 10**9, now) for stamp, now in zip(stamps, arrivals, strict=True)] == segments


def test_a_camera_that_starts_late_dies_and_returns():
    def delay(camera, frame):
        return 0 if camera != "c" else 0.03 if 20 <= frame < 50 or frame >= 100 else None

    sets = group(delay=delay)
    assert len(sets) == FRAMES
    assert_one_instant_each_in_order(sets)
    assert set(members(sets[21:50] + sets[101:])) == {"abc"}
    assert all(left - views["a"] / 15 < 0.011 for _, views, left in sets[65:100])


def test_dropped_frames_shift_no_camera_against_the_others():
    sets = group(fps=30, delay=lambda camera, frame: None if (camera, frame % 7) == ("a", 5) else 0)
    assert members(sets) == ["bc" if frame % 7 == 5 else "abc" for frame in range(FRAMES)]
    assert_one_instant_each_in_order(sets)


@pytest.mark.parametrize("start", [0, 30])
@pytest.mark.parametrize("seconds", [-20, -2, 2, 20])
def test_a_wrong_clock_leaves_out_that_camera_alone(seconds, start):
    sets = group(offset=lambda camera, frame: seconds * (camera == "a" and frame >= start))
    settled = [found for found in sets if min(found[1].values()) > start + 10]
    assert members(settled) == ["bc"] * (FRAMES - start - 11)
    assert_one_instant_each_in_order(settled)


def test_a_very_slow_camera_does_not_delay_the_others():
    sets = group(delay=lambda camera, frame: 0.9 * (camera == "c"))
    assert [views["a"] for _, views, _ in sets if "a" in views] == list(range(FRAMES))
    assert all(left - views["a"] / 15 < 0.011 for _, views, left in sets[15:])


def test_the_last_camera_left_is_followed():
    sets = group(delay=lambda camera, frame: 0 if camera == "a" or frame < 30 else None)
    assert members(sets) == ["abc"] * 30 + ["a"] * (FRAMES - 30)


def test_a_looping_bag_is_followed_back_in_time():
    sets = group(offset=lambda camera, frame: -3 * (frame // 45))
    assert members(sets) == ["abc"] * FRAMES


def test_announced_sets_wait_for_exactly_their_cameras_and_count_the_rest():
    sets = []
    grouping = AnnouncedSets(lambda stamp, views: sets.append((stamp, sorted(views))))
    grouping.add("a", 10, None, 0)
    grouping.announce(0, 10, "ab")
    assert not sets
    grouping.add("b", 10, None, 1e6)
    grouping.announce(1, 20, "ab")
    grouping.add("a", 20, None, 1e6)
    grouping.announce(2, 30, "b")
    grouping.add("b", 30, None, 1e6)
    assert (sets, grouping.dropped) == ([(10, ["a", "b"]), (30, ["b"])], 1)


def keep_up(fps, step, leap=1.0, hiccup=0.0):
    """(capture time, latency) of each frame of 60 s that is tracked, if a gap of over 0.21 s takes `leap` seconds."""
    backlog, done, free = Backlog(2, lambda seconds: round(seconds * 1e9), 0.21), [], 0.0
    for now in np.arange(0, 60, 1 / fps):
        while backlog and free <= now:
            taken = backlog.take()
            cost = leap if done and taken - done[-1][0] > 0.21 else step + hiccup * (len(done) == 20)
            free = max(free, taken) + cost
            done.append((taken, free - taken))
        backlog.put(now)
        assert len(backlog) <= 2 + 2 * HORIZON / 0.21
    assert len(done) + backlog.dropped + len(backlog) == 60 * fps
    return np.array(done)


@pytest.mark.parametrize("hiccup", [0.5, 10])
def test_one_slow_step_does_not_leave_the_tracker_leaping_for_good(hiccup):
    stamps, latencies = keep_up(15, 0.04, hiccup=hiccup).T
    assert (np.diff(stamps) > 0.21).sum() == (hiccup > HORIZON)
    assert latencies[stamps > 20].max() < 0.05


@pytest.mark.parametrize(("fps", "step", "most"), [(30, 0.1, 0.2), (30, 0.5, HORIZON + 1.1), (2, 1.0, 2.1)])
def test_latency_is_bounded_under_overload(fps, step, most):
    assert keep_up(fps, step)[:, 1].max() < most


def test_a_worker_drops_the_oldest_and_its_error_ends_the_process():
    life, done, busy, go = Lifetime(), [], Event(), Event()

    def work(item):
        busy.set()
        go.wait(60)
        done.append(item)
        if item == 5:
            raise OSError("disk full")

    worker = Worker(life, work, Backlog(2))
    worker.put(0)
    busy.wait(60)
    for item in range(1, 6):
        worker.put(item)
    go.set()
    worker.join()
    assert (done, worker.dropped, life.over, str(life.error)) == ([0, 4, 5], 3, True, "disk full")
