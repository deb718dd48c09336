"""The commands as a user runs them, on a small simulated room."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from tiny import assert_same_rig, assert_same_sets, contents, run, tiny_rig, tiny_sets

from geometry_or_tracker.cli import COMMANDS, parse
from geometry_or_tracker.cli.options import read_settings
from geometry_or_tracker.geometry import DepthCorrection, read_rig, write_rig
from geometry_or_tracker.lift import LifterSettings
from geometry_or_tracker.presets import preset_values
from geometry_or_tracker.recordings import open_recording, read_npz_rig, write_frames, write_queries


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """The working folder holds room/, a recording of noise, with its rig.json and q.csv."""
    monkeypatch.chdir(tmp_path)
    write_frames("room", tiny_rig(), tiny_sets(tiny_rig()))
    write_rig("rig.json", tiny_rig())
    Path("q.csv").write_text("frame,x,y,z\n0,0,0,1\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(command, capsys):
    with pytest.raises(SystemExit) as stop:
        run(command, "--help")
    assert stop.value.code == 0 and capsys.readouterr().out.count(f"geometry-or-tracker {command}") >= 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("rectify nowhere --out r.json", "nowhere: No such file"),
        ("rectify q.csv --out r.json", "neither a frames folder"),
        ("rectify room --out room/rig.json", "is an input"),
        ("rectify room --out room/left/color/000000.jpg", "is an input"),
        ("rectify room --out room", "is a folder"),
        ("rectify room --out q.csv/r.json", "cannot be written"),
        ("track room --rig rig.json --out rig.json", "is an input"),
        ("track room --queries q.csv --out ./q.csv", "is an input"),
        ("track room --rig q.csv --out t.npz", "q.csv: not valid JSON"),
        ("track room --queries rig.json --out t.npz", "rig.json: no header"),
        ("track room --device gpu --out t.npz", "device 'gpu'"),
        ("track room --cloud-width 1 --out t.npz", "cloud_width must be from"),
        ("track room --out room/left/depth/000001.png", "is an input"),
        ("track room --out t.mp4 --video t.mp4", "are both"),
        ("track room --masks --out t.npz", "has no masks"),
        ("track room --masks saw --out t.npz", "give a number"),
        ("track room room/ --out results", "given twice"),
        ("track room . --out t.npz", "names a folder"),
        ("track room . --queries results/room.npz --out results", "is an input"),
        ("track room . --video t.mp4 --out results", "put {name}"),
        ("track room . --queries {name}.csv --out results", "room.csv: No such file"),
        ("convert room --to bag --out room", "already exists"),
        ("convert room --to frames --frames 0 --out copy", "at least 1"),
        ("export q.csv --out t.npz", "not a track log"),
        ("evaluate q.csv --truth q.csv", "not an npz"),
        ("demo --out room", "no demo wrote"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(tiny, tmp_path, capsys, words, cause):
    before = contents(tmp_path)
    assert run(*words.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("geometry-or-tracker: error: ") and cause in line
    assert contents(tmp_path) == before


def test_a_rig_of_other_cameras_and_points_without_a_frame_are_refused(tiny, capsys):
    write_rig("other.json", tiny_rig(["door"]))
    assert run("track", "room", "--rig", "other.json", "--out", "t.npz") == 1
    assert "its cameras are door" in capsys.readouterr().err
    unposed = {name: replace(camera, room_from_camera=None) for name, camera in tiny_rig().cameras.items()}
    write_rig("room/rig.json", replace(tiny_rig(), cameras=unposed))
    assert run("track", "room", "--queries", "q.csv", "--out", "t.npz") == 1
    assert "frame,camera,u,v" in capsys.readouterr().err


def test_someones_database_is_not_taken_for_a_log(tiny):
    Path("t.sqlite").write_text("patients")
    assert run("track", "room", "--rig", "rig.json", "--out", "t.npz") == 1
    assert Path("t.sqlite").read_text() == "patients"


def test_convert_keeps_the_calibration_or_applies_the_given_one(tiny):
    assert run("convert", "room", "--to", "bag", "--frames", 3, "--out", "bag") == 0
    assert_same_rig(open_recording("bag").rig, tiny_rig())
    assert_same_sets(open_recording("bag").frames(), open_recording("room").frames(range(3)))
    camera = replace(tiny_rig(seed=5).cameras["right"], depth=DepthCorrection(scale=2))
    write_rig("new.json", replace(tiny_rig(), cameras={"right": camera}, fps=None))
    ramp = np.linspace(2, 2.5, camera.width, dtype=np.float32).round(3) * np.ones((camera.height, 1), np.float32)
    sloping = [replace(s, views={"right": replace(s.views["right"], depth=ramp)}) for s in tiny_sets(tiny_rig())]
    write_frames("slope", tiny_rig(), sloping)
    assert run("convert", "slope", "--rig", "new.json", "--to", "frames", "--frames", 99, "--out", "fixed") == 0
    fixed = open_recording("fixed")
    assert_same_rig(fixed.rig, replace(tiny_rig(), cameras={"right": replace(camera, depth=DepthCorrection())}))
    for new, old in zip(fixed.frames(), open_recording("slope").frames(), strict=True):
        np.testing.assert_array_equal(new.views["right"].depth, 2 * old.views["right"].depth)


@pytest.fixture
def tracking(scene_folder):
    return "--rig", scene_folder / "truth/rig.json", "--queries", scene_folder / "queries.csv", "--out"


def test_track_evaluate_and_export(scene_folder, tracking, tmp_path, capsys):
    out, truth = tmp_path / "t.npz", np.load(scene_folder / "truth/tracks.npz")
    assert run("track", scene_folder, *tracking, out) == 0
    first = dict(np.load(out))
    started = np.arange(len(truth["xyz"]))[:, None] >= truth["start"]
    np.testing.assert_array_equal(np.isfinite(first["xyz"]).all(-1), started)
    assert not first["visibility"][~started].any() and first["labels"].tolist() == truth["labels"].tolist()

    capsys.readouterr()
    assert run("evaluate", out, "--truth", scene_folder / "truth/tracks.npz", "--json") == 0
    assert json.loads(capsys.readouterr().out)["AJ_room"] > 65

    assert run("convert", scene_folder, "--to", "bag", "--out", tmp_path / "bag") == 0
    assert run("track", tmp_path / "bag", *tracking, out) == 0
    assert sorted(file.name for file in tmp_path.iterdir()) == ["bag", "t.npz", "t.sqlite"]
    assert run("export", tmp_path / "t.sqlite", "--first", 2, "--last", 4, "--out", tmp_path / "part.npz") == 0
    np.testing.assert_array_equal(np.load(tmp_path / "part.npz")["xyz"], first["xyz"][2:5])


@pytest.mark.parametrize("point", ["0,0,-3", "14,0,1", "8,-12,25"])
def test_a_query_outside_the_room_is_refused_by_its_line(scene_folder, tracking, tmp_path, capsys, point):
    (tmp_path / "q.csv").write_text(f"frame,x,y,z\n0,0,0,1\n3,{point}\n")
    assert run("track", scene_folder, *tracking[:3], tmp_path / "q.csv", "--out", tmp_path / "t.npz") == 1
    assert f"q.csv: line 3: ({point.replace(',', ', ')}) is outside the room" in capsys.readouterr().err


@pytest.mark.parametrize(("depth_unit", "pose_unit"), [(0.01, 1), (0.001, 0.01), (0.001, 0.001)])
def test_depth_and_poses_of_different_scales_are_refused(
    simulation, frame_sets, tmp_path, capsys, depth_unit, pose_unit
):
    rig, stretch = simulation.true_rig, np.ones((4, 4))
    stretch[:3, 3] /= pose_unit
    cameras = {name: replace(c, room_from_camera=c.room_from_camera * stretch) for name, c in rig.cameras.items()}
    views = {name: replace(view, depth=view.depth * 0.001 / depth_unit) for name, view in frame_sets[0].views.items()}
    write_frames(room := tmp_path / "room", replace(rig, cameras=cameras), [replace(frame_sets[0], views=views)])
    assert run("track", room, "--rig", room / "rig.json", "--out", tmp_path / "t.npz") == 1
    assert "poses must be in metres, and 16-bit depth in millimetres" in capsys.readouterr().err


def test_pixels_of_an_unplaced_camera_keep_their_columns(simulation, scene_folder, tracking, tmp_path, capsys):
    rig, queries, truth = simulation.true_rig, simulation.pixel_queries(), simulation.truth()
    name = queries[0].at.camera
    write_rig(
        tmp_path / "rig.json",
        replace(rig, cameras=rig.cameras | {name: replace(rig.cameras[name], room_from_camera=None)}),
    )
    assert run("track", scene_folder, "--rig", tmp_path / "rig.json", *tracking[2:], tmp_path / "t.npz") == 0
    assert "stay NaN" in capsys.readouterr().err
    xyz, blind = np.load(tmp_path / "t.npz")["xyz"], np.array([query.at.camera == name for query in queries])
    miss = np.linalg.norm(xyz - truth["xyz"], axis=-1)[truth["start"], np.arange(len(queries))]
    assert np.isnan(xyz[:, blind]).all() and np.median(miss[~blind]) < 0.03


def test_corrupt_images_are_skipped_and_counted(tiny, capsys):
    for file in ("left/depth/000001.png", "right/color/000001.jpg", "left/color/000002.jpg"):
        Path("room", file).write_bytes(Path("room", file).read_bytes()[:-60])
    assert run("track", "room", "--rig", "rig.json", "--queries", "q.csv", "--out", "t.npz") == 0
    assert "skipped 3 corrupt views: 2 of left, 1 of right" in capsys.readouterr().err
    assert np.isfinite(np.load("t.npz")["xyz"]).all() and np.load("t.npz")["frames"].tolist() == [0, 1, 2, 3]
    assert run("convert", "room", "--to", "bag", "--out", "bag") == 0
    out, errors = capsys.readouterr()
    assert "Wrote 3 frames" in out and "skipped 3" in errors and "frame 1 has no usable view" in errors
    assert [len(frames.views) for frames in open_recording("bag").frames()] == [2, 1, 2]
    for file in Path().glob("room/*/color/*"):
        file.write_bytes(b"")
    assert run("track", "room", "--rig", "rig.json", "--out", "none.npz") == 1
    assert "no image can be read" in capsys.readouterr().err and not Path("none.npz").exists()


def test_a_preset_replaces_defaults_but_not_options():
    fast = preset_values("fast", LifterSettings)
    assert fast and read_settings(parse(["track", "r", "--preset=fast", "--out=t"]), LifterSettings) == LifterSettings(
        **fast
    )
    given = parse(["track", "r", "--cloud-width=99", "--preset=fast", "--out=t"])
    assert read_settings(given, LifterSettings) == LifterSettings(**fast | {"cloud_width": 99})


def test_an_unplaced_camera_is_reported_and_the_others_seed_tracks(scene_folder, tmp_path, capsys):
    room = shutil.copytree(scene_folder, tmp_path / "room")
    *others, blind = read_rig(room / "rig.json").cameras
    for file in room.glob(f"{blind}/depth/*"):
        cv2.imwrite(str(file), np.zeros((240, 320), np.uint16))
    assert run("rectify", room, "--sets", 1, "--out", tmp_path / "rig.json") == 1
    assert list(read_rig(tmp_path / "rig.json").placed) == others
    assert f"{blind} is not placed" in capsys.readouterr().err
    assert run("track", room, "--rig", tmp_path / "rig.json", "--out", tmp_path / "t.npz") == 0
    assert f"tracking with {', '.join(others)} only" in capsys.readouterr().err
    assert np.load(tmp_path / "t.npz")["visibility"][-1].any()


def test_without_a_rig_points_are_in_the_recordings_own_frame(simulation, frame_sets, tmp_path):
    own_from_true = np.array([[0, 1, 0, 4], [0, 0, 1, -2], [1, 0, 0, 1], [0, 0, 0, 1.0]])  # y is up
    cameras = simulation.true_rig.cameras
    cameras = {n: replace(c, room_from_camera=own_from_true @ c.room_from_camera) for n, c in cameras.items()}
    write_frames(tmp_path / "room", replace(simulation.true_rig, cameras=cameras), frame_sets)
    queries = [replace(query, at=tuple((own_from_true @ [*query.at, 1])[:3])) for query in simulation.queries()]
    write_queries(tmp_path / "q.csv", queries)
    assert run("track", tmp_path / "room", "--queries", tmp_path / "q.csv", "--out", tmp_path / "t.npz") == 0
    assert_same_rig(read_rig(tmp_path / "t.rig.json"), read_npz_rig(tmp_path / "t.npz"))
    expected = simulation.truth()["xyz"][-1] @ own_from_true[:3, :3].T + own_from_true[:3, 3]
    assert np.median(np.linalg.norm(np.load(tmp_path / "t.npz")["xyz"][-1] - expected, axis=-1)) < 0.1
