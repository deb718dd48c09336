"""replay.launch.py and demo.launch.py, from outside."""

import os
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest
from harness import OURS
from rosgraph_msgs.msg import Clock
from takes import write_take

from geometry_or_tracker.cli import main
from geometry_or_tracker.evaluate import is_good, score_run
from geometry_or_tracker.geometry import FrameSet, read_rig, write_rig
from geometry_or_tracker.recordings import export_npz, open_recording, write_bag, write_frames, write_queries
from geometry_or_tracker.ros import unpack_tracks


@pytest.fixture(scope="module")
def bag(scene_folder, tmp_path_factory):
    """The scene with a gap in time, a camera that starts late and one that misses a frame."""
    recording, path = open_recording(scene_folder), tmp_path_factory.mktemp("bag") / "bag"
    sets, (first, *_, last) = list(recording.frames()), recording.rig.cameras
    del sets[0].views[last], sets[1].views[last], sets[5].views[first], sets[8]
    write_bag(path, recording.rig, sets)
    return path


def tracked_by_command_line(recording, out, *options):
    assert main(["track", str(recording), "--out", str(out), *map(str, options)]) == 0
    return np.load(out)


def assert_same_tracks(actual, expected):
    assert np.isfinite(expected["xyz"]).any()
    for name in ("stamps_ns", "ids", "labels"):
        np.testing.assert_array_equal(actual[name], expected[name])
    for name in ("xyz", "visibility"):
        np.testing.assert_allclose(actual[name], expected[name], rtol=0, atol=1e-5)


@pytest.mark.parametrize(("kind", "processes"), [("folder", 3), ("bag", 1)])
def test_graph_and_command_line_give_the_same_tracks(launch, probe, tmp_path, scene_folder, bag, rig, kind, processes):
    """The folder is tracked from queries with the fast preset, and the bag from seeds."""
    given = {"queries": scene_folder / "queries.csv", "preset": "fast"} if kind == "folder" else {}
    recording, options = scene_folder if given else bag, [f"--{name}={value}" for name, value in given.items()]
    expected = tracked_by_command_line(recording, tmp_path / "expected.npz", "--rig", rig, *options)
    clock = probe.listen(Clock, "/clock")
    probe.watched = launch("replay", recording=recording, rig=rig, record="graph.npz", processes=processes, **given)
    stamps = expected["stamps_ns"].tolist()
    probe.until(lambda: probe.tracks and unpack_tracks(probe.tracks[-1])["stamp_ns"] == stamps[-1])
    assert probe.watched.finish() == 0
    assert "Traceback" not in probe.watched.output

    assert_same_tracks(np.load(tmp_path / "graph.npz"), expected)
    assert len(probe.tracks) == len(stamps)
    for message in probe.tracks:
        tracks = unpack_tracks(message)
        row, columns = stamps.index(tracks["stamp_ns"]), np.searchsorted(expected["ids"], tracks["ids"])
        np.testing.assert_allclose(tracks["positions"], expected["xyz"][row, columns], rtol=0, atol=1e-5)
        assert (message.header.frame_id, tracks["revision"]) == ("room", read_rig(rig).revision)
    probe.until(lambda: clock and clock[-1].clock == probe.tracks[-1].header.stamp)


def test_a_takes_masks_seed_labelled_tracks_once(launch, tmp_path):
    take = write_take(tmp_path, 5, width=160, masked=[1, 3])
    write_rig(tmp_path / "rig.json", open_recording(take).rig)
    assert launch("replay", recording=take, rig="rig.json", masks="saw", record="out.npz", rate=0).finish() == 0
    tracks = np.load(tmp_path / "out.npz")
    assert list(tracks["labels"]) == ["saw"] * 32
    assert np.isnan(tracks["xyz"][0]).all()
    np.testing.assert_allclose(np.median(tracks["xyz"][4] - tracks["xyz"][1], 0), [0.09, 0, 0], atol=0.02)


def test_self_calibration_matches_the_command_line(launch, tmp_path, scene_folder, simulation):
    """x,y,z queries are in the recording's own frame, so both must calibrate into that."""
    write_queries(queries := tmp_path / "points.csv", simulation.queries())
    expected = tracked_by_command_line(scene_folder, tmp_path / "expected.npz", "--queries", queries)
    run = launch("replay", recording=scene_folder, queries=queries, record="graph.npz", save_rig="rig.json")
    assert run.finish() == 0
    assert_same_tracks(np.load(tmp_path / "graph.npz"), expected)
    assert read_rig(tmp_path / "rig.json").revision == 1


def test_query_frames_stay_the_recordings_when_frames_are_dropped(launch, tmp_path, simulation, frame_sets, rig):
    """At full speed, the player far outruns a tracker with this many tracks."""
    sets = [FrameSet(10**9 + frame * 10**8, frame_sets[0].views) for frame in range(60)]
    write_frames(tmp_path / "long", simulation.true_rig, sets)
    query = simulation.queries()[0]
    write_queries(tmp_path / "late.csv", [replace(query, frame=59), *[replace(query, frame=0)] * 5000])
    options = {"lossless": "false", "rate": 0}
    assert launch("replay", recording="long", rig=rig, queries="late.csv", record="out.npz", **options).finish() == 0

    tracks = np.load(tmp_path / "out.npz")
    assert len(tracks["stamps_ns"]) < 60
    assert tracks["stamps_ns"][[0, -1]].tolist() == [sets[0].stamp_ns, sets[-1].stamp_ns]
    assert np.isnan(tracks["xyz"][:-1, 0]).all()
    assert np.isfinite(tracks["xyz"][-1, 0]).all()


def test_ctrl_c_keeps_the_tracks_so_far(launch, probe, tmp_path, scene_folder, rig):
    files = {"recording": scene_folder, "rig": rig, "queries": scene_folder / "queries.csv"}
    probe.watched = launch("replay", **files, record="tracks.sqlite", rate=0.002)
    probe.status("player", "frame 1 of")
    probe.status("tracker", "tracking")
    probe.watched.interrupt()
    assert export_npz(tmp_path / "tracks.sqlite", tmp_path / "tracks.npz")[0] >= 1


def test_ctrl_c_during_a_calibration(launch, probe, scene_folder):
    probe.watched = launch("replay", recording=scene_folder, rate=0.002)
    probe.until(lambda: "[geometry_or_tracker.rectifier]: calibrating" in probe.watched.output)
    probe.watched.interrupt()


def test_a_dead_node_fails_a_replay(launch, probe, scene_folder, rig):
    probe.watched = run = launch("replay", recording=scene_folder, rig=rig, rate=0.002)
    probe.until(lambda: probe.node.count_publishers(OURS + "cloud"))
    os.kill(run.pid_of("pipeline"), signal.SIGTERM)
    assert run.finish() != 0
    assert "pipeline was stopped" in run.output


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"recording": "nowhere"}, "nowhere"),
        ({"querys": "q.csv"}, "unknown argument 'querys'; expected queries"),
        ({"params_file": "typo.yaml"}, "unknown parameter 'cloud_wdth'; did you mean 'cloud_width'"),
        ({"params_file": "node.yaml"}, "'traker'; expected tracker"),
        ({"record": "precious.npz"}, "precious.npz already exists"),
        ({"rig": "rig.json", "save_rig": "rig.json"}, "rig.json is an input"),
    ],
)
def test_bad_input_fails_the_launch(launch, tmp_path, scene_folder, rig, arguments, says):
    (tmp_path / "typo.yaml").write_text("/**/lifter: {ros__parameters: {cloud_wdth: 100}}")
    (tmp_path / "node.yaml").write_text("/**/traker: {ros__parameters: {trail: 10}}")
    (tmp_path / "precious.npz").write_text("earlier results")
    shutil.copy(rig, tmp_path)
    run = launch("replay", **{"recording": scene_folder, "rig": rig} | arguments)
    assert run.finish() != 0
    assert says in run.output
    assert "Traceback" not in run.output
    assert (tmp_path / "precious.npz").read_text() == "earlier results"


def test_demo_reports_its_accuracy_and_ends(launch, tmp_path):
    run = launch("demo", out="demo", frames=8, width=320)
    status = run.finish()
    assert "AJ_room" in run.output
    assert (status == 0) == is_good(score_run(tmp_path / "demo" / "room", tmp_path / "demo" / "tracks.npz"))
    assert len(np.load(tmp_path / "demo" / "tracks.npz")["xyz"]) == 8
    assert read_rig(tmp_path / "demo" / "rig.json").revision == 1
    assert (tmp_path / "demo" / "tracks.mp4").stat().st_size
    assert "cam0" in (tmp_path / "demo" / "report.html").read_text()
