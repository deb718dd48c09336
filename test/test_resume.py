"""`track` when it is stopped, runs out of space, or has several recordings."""

import os
import pickle
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from tiny import contents, run, tiny_rig, tiny_sets

from geometry_or_tracker.cli.tracking import checkpoint
from geometry_or_tracker.cli.tracking.batch import names_of
from geometry_or_tracker.cli.tracking.outputs import Outputs
from geometry_or_tracker.geometry import write_rig
from geometry_or_tracker.recordings import TrackLog, write_frames
from geometry_or_tracker.track import Tracker

TRACK = ("track", "--rig", "rig.json", "--queries", "q.csv")


@pytest.fixture(autouse=True)
def room(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_frames("room", tiny_rig(), tiny_sets(tiny_rig(), range(6)))
    write_rig("rig.json", tiny_rig())
    Path("q.csv").write_text("frame,x,y,z\n0,0,0,1\n")


def stopped(frame, *words):
    """Stop hard just after that frame is logged, with a checkpoint after every earlier one."""
    append = TrackLog.append

    def append_and_stop(log, tracks, number):
        append(log, tracks, number)
        if number == frame:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TrackLog, "append", append_and_stop)
        patch.setattr(checkpoint, "FIRST_WAIT", 0)
        patch.setattr(checkpoint, "LONGEST_WAIT", 0)
        assert run(*words) == 130


def assert_same_npz(found, expected):
    with np.load(found) as found, np.load(expected) as expected:
        assert np.isfinite(expected["xyz"]).any()
        np.testing.assert_equal(dict(found), dict(expected))


@pytest.mark.parametrize("queries", [True, False])
def test_a_resumed_run_gives_exactly_the_same_tracks(scene_folder, capsys, queries):
    words = "track", scene_folder, "--rig", scene_folder / "truth/rig.json"
    words += ("--queries", scene_folder / "queries.csv") * queries
    assert run(*words, "--out", "whole.npz") == 0
    for frame in (2, 7):
        stopped(frame, *words, "--out", "t.npz")
        assert len(np.load("t.partial.npz")["xyz"]) == frame + 1
    assert run(*words, "--out", "t.npz") == 0
    assert "Resuming at frame 7 of 12" in capsys.readouterr().out
    assert_same_npz("t.npz", "whole.npz")
    assert sorted(file.name for file in Path().glob("t.*")) == ["t.npz", "t.sqlite"]


class Hostile:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda: Path("q.csv").write_text("frame,x,y,z\n0,0,1,1\n"), ()),
        (lambda: shutil.copy("room/left/depth/000005.png", "room/left/depth/000000.png"), ()),
        (lambda: Path("t.partial.state").write_bytes(Path("t.partial.state").read_bytes()[:999]), ()),
        (lambda: torch.save(Hostile(), "t.partial.state"), ()),
        (lambda: Path("t.partial.state").write_bytes(pickle.dumps(Hostile())), ()),
        (lambda: TrackLog("t.partial.sqlite", resume_at=1).close(), ()),
        (lambda: None, ("--max-depth", 3)),
        (lambda: None, ("--restart",)),
    ],
)
def test_what_is_not_of_the_same_job_is_not_resumed(capsys, change, options):
    stopped(3, *TRACK, "room", "--out", "t.npz")
    change()
    assert run(*TRACK, "room", *options, "--out", "t.npz") == 0
    assert "Resuming" not in capsys.readouterr().out and not Path("ran").exists()
    assert np.load("t.npz")["frames"].tolist() == list(range(6))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_the_middle_of_a_frame_loses_none(monkeypatch, capsys, request, stop):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts out ignoring it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    step = Tracker.step

    def signalled(tracker, cloud, frame):
        if frame == 2:
            signal.raise_signal(stop)
        return step(tracker, cloud, frame)

    monkeypatch.setattr(Tracker, "step", signalled)
    assert run(*TRACK, "room", "--out", "t.npz") == 130
    assert len(np.load("t.partial.npz")["xyz"]) == 3 and not Path("t.npz").exists()
    assert run(*TRACK, "room", "--out", "t.npz") == 0
    assert "Resuming at frame 3" in capsys.readouterr().out and len(np.load("t.npz")["xyz"]) == 6


def test_the_tracks_so_far_outlive_a_killed_process():
    write_frames("long", tiny_rig(), tiny_sets(tiny_rig(), range(500)))
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
    command = [sys.executable, "-m", "geometry_or_tracker", *TRACK, "long", "--out", "t.npz"]
    with subprocess.Popen(command, env=environment) as child:
        while child.poll() is None and run("export", "t.partial.sqlite", "--first", 2, "--out", "peek.npz"):
            time.sleep(0.05)
        child.kill()
    assert run("export", "t.partial.sqlite", "--out", "t.partial.npz") == 0
    assert 3 <= len(np.load("t.partial.npz")["xyz"]) < 500
    assert run(*TRACK, "room", "--out", "t.npz") == 0
    assert sorted(file.name for file in Path().glob("t.*")) == ["t.npz", "t.sqlite"]


@contextmanager
def files_of_at_most(size):
    """Writing fails as it does on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("size", [100, 40_000, 200_000])
def test_a_full_disk_leaves_earlier_files_whole_and_the_tracks_so_far_readable(tmp_path, capsys, size):
    Path("q.csv").write_text("frame,x,y,z\n" + "0,0,0,1\n" * 900)
    assert run(*TRACK, "room", "--out", "t.npz") == 0
    earlier = contents(tmp_path)
    with files_of_at_most(size):
        assert run(*TRACK, "room", "--out", "t.npz") == 1
    assert "error: t.partial.sqlite" in capsys.readouterr().err and earlier.items() <= contents(tmp_path).items()
    if size == 200_000:
        assert run("export", "t.partial.sqlite", "--out", "part.npz") == 0
        part = np.load("part.npz")["xyz"]
        np.testing.assert_array_equal(part, np.load("t.npz")["xyz"][: len(part)])
    assert run(*TRACK, "room", "--out", "t.npz") == 0


def test_a_checkpoint_that_does_not_fit_does_not_stop_the_run(scene_folder, monkeypatch, capsys):
    monkeypatch.setattr(checkpoint, "FIRST_WAIT", 0)
    with files_of_at_most(500_000):
        assert run("track", scene_folder, "--rig", scene_folder / "truth/rig.json", "--out", "t.npz") == 0
    assert "no checkpoint of frame 1" in capsys.readouterr().err and len(np.load("t.npz")["xyz"]) == 12


@pytest.mark.parametrize("to", ["frames", "bag"])
def test_a_full_disk_leaves_no_half_converted_recording(tmp_path, capsys, to):
    earlier = contents(tmp_path)
    with files_of_at_most(500):
        assert run("convert", "room", "--to", to, "--out", "copy") == 1
    assert f"error: {tmp_path / 'copy'}: " in capsys.readouterr().err and contents(tmp_path) == earlier


def test_two_runs_never_write_one_result(capsys):
    with Outputs(Path("t.npz")).claimed(0):
        assert run(*TRACK, "room", "--out", "t.npz") == 1
    assert "another run is writing t.npz" in capsys.readouterr().err


def test_a_batch_goes_on_after_a_failure_and_does_nothing_twice(capsys):
    for number, name in enumerate(("monday", "tuesday")):
        shutil.copytree("room", name)
        Path(name, "q.csv").write_text(f"frame,x,y,z\n0,{number},0,1\n")
    Path("monday/rig.json").rename("monday/lost.json")
    words = "track", "monday", "tuesday", "--rig", "rig.json", "--queries", "{recording}/q.csv", "--out", "results"
    assert run(*words) == 1
    assert "failed: monday;" in capsys.readouterr().err
    written = Path("results/tuesday.npz").stat().st_mtime_ns
    Path("monday/lost.json").rename("monday/rig.json")
    stopped(3, *words)
    assert run(*words) == 0
    assert "Resuming at frame 3" in capsys.readouterr().out
    assert [np.load(f"results/{name}.npz")["xyz"][0, 0, 0] for name in ("monday", "tuesday")] == [0, 1]
    assert Path("results/tuesday.npz").stat().st_mtime_ns == written
    assert run(*words, "--restart") == 0 and Path("results/tuesday.npz").stat().st_mtime_ns > written


def test_recordings_of_one_name_go_by_their_folders():
    paths = ["a/day/bag", "b/day/bag/", "c/Bag", "take_jsons/001_PKA.json", "x/op.1.mcap"]
    assert names_of([*map(Path, paths)]) == ["a_day_bag", "b_day_bag", "c_Bag", "001_PKA", "op.1"]
