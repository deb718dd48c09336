import json
from dataclasses import replace

import numpy as np
import pytest
from tiny import random_pose, tiny_rig, tiny_sets

from geometry_or_tracker.cli import main
from geometry_or_tracker.evaluate import TrueGeometry, is_good, rig_errors, score_geometry, score_run, score_tracks
from geometry_or_tracker.geometry import Camera, FrameSet, InputError, Rig, View, write_rig
from geometry_or_tracker.geometry.rig_file import rig_to_dict
from geometry_or_tracker.recordings import write_frames

RIG = tiny_rig(["a", "b", "c", "d"])
SETS = tiny_sets(RIG, range(5))


def moved(rig, new_from_old, names=None):
    cameras = {n: rig.cameras[n] for n in names or rig.cameras}
    cameras = {
        n: replace(camera, room_from_camera=new_from_old @ camera.room_from_camera) for n, camera in cameras.items()
    }
    return replace(rig, cameras=rig.cameras | cameras)


def test_a_case_worked_by_hand():
    """Track 0 is visible but for frame 4, track 1 starts at frame 2, and track 2 is never seen again."""
    visible = np.array([[1, 1, 1, 1, 0], [1, 1, 1, 1, 0], [1, 0, 0, 0, 0]], bool).T
    truth = {"xyz": np.zeros((5, 3, 3)), "visible": visible, "start": np.array([0, 2, 0])}
    xyz = np.zeros((5, 3, 3))
    xyz[..., 0] = np.array([[0, 0.03, 0.1, np.nan, 0], [np.nan, np.nan, 0, 0, 5], [9] * 5]).T
    visibility = np.array([[1, 0.9, 0.9, 0.5, 0.9], [0, 0, 1, 1, 0], [1] * 5]).T
    # Track 0 has 3 visible frames and 3 called so. Within 5, 10, 20 and 40 cm are 1, 1, 2 and 2 of them.
    assert score_tracks(xyz, visibility, truth) == pytest.approx(
        {
            "AJ_room": 50 * (np.mean([1 / 5, 1 / 5, 2 / 4, 2 / 4]) + 1),
            "delta_room": 50 * (6 / 12 + 1),
            "AJ_tight": 50 * (np.mean([0, 0, 1 / 5, 1 / 5, 2 / 4]) + 1),
            "delta_tight": 50 * (4 / 15 + 1),
            "OA": 50 * (2 / 4 + 1),
            "MTE_cm": (3 + 0) / 2,
            "hidden_called_hidden": 50,
        }
    )


def test_tracks_that_do_not_fit_the_truth_are_refused():
    truth = {"xyz": np.zeros((5, 3, 3)), "visible": np.ones((5, 3), bool), "start": np.zeros(3, int)}
    with pytest.raises(InputError, match="5 frames of 3 tracks"):
        score_tracks(np.zeros((5, 1, 3)), np.ones((5, 1)), truth)
    with pytest.raises(InputError, match="nothing can be scored"):
        score_tracks(truth["xyz"], truth["visible"], truth | {"start": np.full(3, 4)})


def test_another_room_frame_is_no_error():
    estimated_from_true = random_pose(np.random.default_rng(1))
    true_from_estimated, errors = rig_errors(moved(RIG, estimated_from_true), RIG, SETS[0])
    np.testing.assert_allclose(true_from_estimated @ estimated_from_true, np.eye(4), atol=1e-9)
    assert max(errors.values()) < 1e-9


def test_a_shifted_camera_is_the_worst_and_an_unplaced_one_is_infinite():
    shift = np.eye(4)
    shift[0, 3] = 0.1
    estimated = moved(RIG, shift, ["b"])
    errors = rig_errors(estimated, RIG, SETS[0])[1]
    assert max(errors, key=errors.get) == "b" and 0.03 < errors["b"] < 0.1
    estimated.cameras["b"] = replace(RIG.cameras["b"], room_from_camera=None)
    assert rig_errors(estimated, RIG, SETS[0])[1] == pytest.approx({"a": 0, "b": np.inf, "c": 0, "d": 0}, abs=1e-9)


@pytest.mark.parametrize(("kept", "AJ"), [([0, 1, 2, 3, 4], 100), ([0, 2, 4], 50)])
def test_a_run_is_aligned_by_its_rig_and_pays_for_skipped_frames(tmp_path, kept, AJ):
    rng, scene = np.random.default_rng(2), tmp_path / "scene"
    pose, xyz = random_pose(rng), rng.normal(size=(5, 6, 3))
    write_frames(scene, RIG, SETS)
    write_rig(scene / "truth/rig.json", RIG)
    np.savez(scene / "truth/tracks.npz", xyz=xyz, visible=np.ones((5, 6), bool), start=np.zeros(6, int))
    np.savez(
        tmp_path / "tracks.npz",
        xyz=xyz[kept] @ pose[:3, :3].T + pose[:3, 3],
        visibility=np.ones((len(kept), 6)),
        ids=np.arange(6),
        stamps_ns=[SETS[frame].stamp_ns for frame in kept],
        rig=json.dumps(rig_to_dict(moved(RIG, pose))),
    )
    figures = score_run(scene, tmp_path / "tracks.npz")
    assert (figures["AJ_tight"], figures["worst_camera_cm"]) == pytest.approx((AJ, 0), abs=1e-6)
    assert is_good(figures) == (AJ == 100)
    assert not is_good(figures | {"worst_camera_cm": 5.1})


def facing_a_wall(second_at, second_depth):
    """Two cameras look along z at a wall 2 m away. The second is said to stand at `second_at`."""
    poses = {"a": np.eye(4), "b": np.eye(4)}
    poses["b"][:3, 3] = second_at
    K = [[60, 0, 31.5], [0, 60, 23.5], [0, 0, 1]]
    rig = Rig({name: Camera(64, 48, K, room_from_camera=pose) for name, pose in poses.items()})
    color, wall = np.zeros((48, 64, 3), np.uint8), np.full((48, 64), 2, np.float32)
    return rig, FrameSet(1, {"a": View(color, wall), "b": View(color, wall * 0 + np.float32(second_depth))})


@pytest.mark.parametrize("error", [-0.03, 0.03, 0.4])
def test_a_camera_that_is_off_shows_with_and_without_truth(error):
    true, frames = facing_a_wall([0.5, 0, 0], 2)
    figures = score_geometry(facing_a_wall([0.5, 0, error], 2)[0], frames, TrueGeometry.of(frames, true))
    for name in ("consistency_mean_mm", "consistency_median_mm", "cross_view_mean_mm", "cross_view_median_mm"):
        assert figures[name] == pytest.approx(1000 * abs(error))
    assert figures["overlap"] == pytest.approx(0.75 if abs(error) < 0.05 else 0, abs=0.04)


def test_what_hides_the_wall_from_one_camera_is_no_error():
    depth = np.full((48, 64), 2.0)
    depth[10:30, 50:] = 1  # outside the other camera's view
    depth[:, :8] = 0
    figures = score_geometry(*facing_a_wall([0.5, 0, 0], depth))
    assert figures["consistency_mean_mm"] == pytest.approx(0, abs=1e-3) and "AbsRel" not in figures


def test_cameras_that_share_nothing_have_no_figure():
    figures = score_geometry(*facing_a_wall([9, 0, 0], 2))
    assert (figures["consistency_median_mm"], figures["overlap"]) == (np.inf, 0)


def test_depth_is_scored_from_the_command_line(tmp_path, capsys):
    """One camera is right. The other is 10% too far, where it measures: in half of its image."""
    rig, true = facing_a_wall([0.5, 0, 0], 2)
    write_frames(tmp_path / "true", rig, [true])
    write_frames(tmp_path / "room", rig, [facing_a_wall([0.5, 0, 0], np.tile([2.2, 0], 32))[1]])
    (tmp_path / "files").mkdir()
    for name in rig.cameras:
        (tmp_path / f"files/{name}.png").symlink_to(tmp_path / f"true/{name}/depth/000000.png")
    for source in ("true", "files"):
        words = ["--recording", str(tmp_path / "room"), "--true-depth", str(tmp_path / source), "--json"]
        assert main(["evaluate", *words]) == 0
        figures = json.loads(capsys.readouterr().out)
        found = [figures[name] for name in ("AbsRel", "RMSE_m", "depth_covered")]
        assert found == pytest.approx([0.1 / 3, 0.2 / 3**0.5, 0.75], rel=1e-5)
