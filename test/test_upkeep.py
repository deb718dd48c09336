"""Calibration after the first estimate, through the command line: bumps, late cameras, and ties to the room."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from geometry_or_tracker.cli import main
from geometry_or_tracker.evaluate import rig_errors
from geometry_or_tracker.geometry import FrameSet, read_rig, write_rig
from geometry_or_tracker.recordings import read_npz_rig, write_frames
from geometry_or_tracker.rectify import Rectifier, Upkeep, leave_out


def run(words):
    return main(words.split())


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, knocked):
    monkeypatch.chdir(tmp_path)
    write_rig("rig.json", knocked.true_rig)


def test_track_drops_a_bumped_camera_within_two_seconds_and_places_it_again(knocked, capsys):
    knocked.write("room")
    assert run("track room --rig rig.json --queries room/queries.csv --out t.npz") == 0
    revisions = np.load("t.npz")["rig_revision"].tolist()
    assert 3 <= revisions.index(1) <= 6
    assert revisions[-1] == 2
    errors = rig_errors(read_npz_rig("t.npz"), knocked.true_rig_at(11), knocked.frame(11))[1]
    assert max(errors.values()) < 0.02
    said = capsys.readouterr().err
    assert "cam1 is left out: it was moved" in said and "cam1 has been placed" in said
    assert run("track room --rig rig.json --queries room/queries.csv --no-watch --out t.npz") == 0
    assert not np.load("t.npz")["rig_revision"].any()


def test_a_given_rig_that_was_wrong_from_the_start_is_used_and_named(knocked, capsys):
    write_frames("room", knocked.given_rig, map(knocked.frame, range(4, 10)))
    assert run("track room --rig rig.json --out t.npz") == 0
    assert not np.load("t.npz")["rig_revision"].any()
    assert "cam1 does not fit it" in capsys.readouterr().err


@pytest.mark.parametrize("as_it_is", [False, True])
def test_a_camera_without_a_pose_is_tried_again_unless_the_user_left_it_out(knocked, as_it_is):
    upkeep, frames = Upkeep(Rectifier(), leave_out(knocked.true_rig, {"cam2": "covered"}), as_it_is), knocked.frame(0)
    for second in range(6):
        upkeep.look(FrameSet(second * 10**9, frames.views))
        if upkeep.wants_repair:
            upkeep.repair()
    assert list(upkeep.rig.unplaced) == (["cam2"] if as_it_is else [])


def test_tie_scales_first_and_reads_points_in_the_old_frame(knocked):
    words = "--distance 2.1 --end 0 0 0 --end 0 -2 0 --point 1 2 0 --point 1 3 0 --point -1 2 0"
    assert run(f"tie rig.json {words} --out tied.json") == 0
    for name, camera in read_rig("tied.json").cameras.items():
        x, y, z = knocked.true_rig.cameras[name].room_from_camera[:3, 3]
        assert camera.room_from_camera[:3, 3] == pytest.approx(1.05 * np.array([y - 2, 1 - x, z]))


def test_a_tie_to_a_camera_survives_recalibration(knocked):
    turn = Rotation.random(random_state=1)
    assert run(f"tie rig.json --camera cam2 --pose 1 -2 3 {' '.join(map(str, turn.as_quat()))} --out tied.json") == 0
    write_frames("room", replace(knocked.given_rig, fps=2), [knocked.frame(0)])
    assert run("rectify room --keep tied.json --out new.json") == 0
    for path, tolerance in (("tied.json", 1e-9), ("new.json", 0.04)):
        pose = read_rig(path).cameras["cam2"].room_from_camera
        np.testing.assert_allclose(pose[:3], np.column_stack([turn.as_matrix(), [1, -2, 3]]), atol=tolerance)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "nothing to tie"),
        ("--distance 2 --end cam0", "exactly two --end"),
        ("--distance 2 --end cam0 --end 1 2", "x, y, z"),
        ("--distance 2 --end cam0 --end a b c", "a camera's name or X Y Z"),
        ("--distance 4000 --end cam0 --end cam1", "in metres"),
        ("--point 0 0 0 --point 1 0 0 --point 2 0 0", "one line"),
        ("--camera cam0", "goes with --pose"),
        ("--camera cam9 --pose 0 0 0 0 0 0 1", "unknown camera"),
        ("--camera cam0 --pose 0 0 0 0 0 90 1", "unit quaternion"),
    ],
)
def test_a_bad_tie_names_its_cause(tmp_path, capsys, words, cause):
    assert run(f"tie rig.json {words} --out tied.json") == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "tied.json").exists()
