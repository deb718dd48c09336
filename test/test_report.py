"""The calibration report, and the demo that leaves one."""

import re
from dataclasses import replace

import av
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from tiny import random_pose, tiny_rig, tiny_sets

from geometry_or_tracker.cli import main
from geometry_or_tracker.evaluate import is_good, score_run
from geometry_or_tracker.geometry import Quality, Rig
from geometry_or_tracker.recordings import open_recording, write_frames
from geometry_or_tracker.view import write_report
from geometry_or_tracker.view.clouds import CloudMaker
from geometry_or_tracker.view.comparison import in_frame_of, pair_errors, pose_change


def run(*words):
    return main([str(word) for word in words])


def changed(rig, name, **fields):
    return replace(rig, cameras=rig.cameras | {name: replace(rig.cameras[name], **fields)})


def test_only_the_camera_that_moved_is_said_to_have(simulation):
    rig, elsewhere, knock = simulation.true_rig, random_pose(np.random.default_rng(0)), np.eye(4)
    knock[:3, :3], knock[0, 3] = Rotation.from_euler("y", 30, degrees=True).as_matrix(), 0.8
    earlier = changed(rig, "cam0", room_from_camera=rig.cameras["cam0"].room_from_camera @ knock)
    earlier = Rig({n: replace(c, room_from_camera=elsewhere @ c.room_from_camera) for n, c in earlier.cameras.items()})
    changes = [pose_change(camera, rig.cameras[name]) for name, camera in in_frame_of(rig, earlier).items()]
    np.testing.assert_allclose([(c.metres, c.degrees) for c in changes], [(0.8, 30), (0, 0), (0, 0)], atol=1e-4)


@pytest.mark.parametrize("metres", [0.1, 2])
def test_pair_errors_measure_a_raised_camera(simulation, frame_sets, metres):
    """Most of what two cameras share is level: the floor and the table."""
    rig = simulation.true_rig
    raised = rig.cameras["cam0"].room_from_camera.copy()
    raised[2, 3] += metres
    after, before = (
        CloudMaker(r, 60_000).lift(frame_sets[0]) for r in (rig, changed(rig, "cam0", room_from_camera=raised))
    )
    errors = pair_errors(rig, after, before)
    assert len(errors) == 6
    for pair, error in errors.items():
        assert error.after < 0.01
        assert error.before == (pytest.approx(metres, rel=0.15) if "cam0" in pair else error.after)


@pytest.mark.parametrize("posed", [(), ("cam0",), ("cam0", "cam1", "cam2")])
def test_the_page_stands_alone_and_keeps_text_as_text(simulation, frame_sets, tmp_path, posed):
    given = {n: c if n in posed else replace(c, room_from_camera=None) for n, c in simulation.given_rig.cameras.items()}
    write_frames(folder := tmp_path / "<b>{{ 6 * 7 }}", Rig(given, 15), frame_sets[:1])
    rig = changed(simulation.true_rig, "cam2", room_from_camera=None, quality=Quality(note="<script>uncover it"))
    write_report(tmp_path / "report.html", open_recording(folder), rig)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Calibration of &lt;b&gt;{{ 6 * 7 }}" in page and "<script" not in page and str(tmp_path) not in page
    assert "2 of 3 cameras placed" in page and "cam2</b>: &lt;script&gt;uncover it" in page
    assert set(re.findall(r'(?:src|href)="(.{11})', page)) == {"data:image/"}
    assert ("<figcaption>Before" in page, "cm before" in page) == (bool(posed), len(posed) > 1)
    assert not re.search(r"\b(nan|None)\b(?! of them)", re.sub(r'src="[^"]*"', "", page))


def test_rectify_writes_its_advice_even_if_nothing_is_placed(tmp_path, capsys):
    sets = tiny_sets(tiny_rig())
    for view in (view for frames in sets for view in frames.views.values()):
        view.depth[:] = 0
    write_frames(tmp_path / "room", tiny_rig(), sets)
    rectify = "rectify", tmp_path / "room", "--out", tmp_path / "rig.json", "--report"
    assert run(*rectify, tmp_path / "rig.json") == 1
    assert "are both" in capsys.readouterr().err and not (tmp_path / "rig.json").exists()
    assert run(*rectify, tmp_path / "report.html") == 1
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "0 of 2 cameras placed" in page and page.count("check that depth is on") == 2


def test_the_demo_leaves_a_video_and_a_report_and_fails_when_poor(tmp_path, capsys):
    small = "demo", "--seed", 1, "--cameras", 3, "--tracks", 48, "--out", tmp_path
    assert run(*small, "--width", 320, "--frames", 8) == 0
    figures = score_run(tmp_path / "scene", tmp_path / "tracks.npz")
    assert is_good(figures) and f"{figures['AJ_room']:.1f}" in capsys.readouterr().out
    with av.open(tmp_path / "tracks.mp4") as file:
        assert len(list(file.decode(video=0))) == 8
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    after, before = map(float, re.search(r"within ([\d.]+)&nbsp;cm, against ([\d.]+)", page).groups())
    assert after < 2 and before > 3
    assert run(*small, "--width", 64, "--frames", 3, "--fps", 1, "--noise", 5) == 1
    assert len(open_recording(tmp_path / "scene")) == 3
