"""The rectifier recovers known rigs, and says why when it cannot."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from geometry_or_tracker.evaluate import rig_errors
from geometry_or_tracker.geometry import Camera, FrameSet, InputError, Rig, View
from geometry_or_tracker.rectify import Rectifier, RectifierSettings, pin_scale, tie_to_camera
from geometry_or_tracker.simulate import Simulation, SimulationSettings


def without_poses(rig):
    return replace(rig, cameras={name: replace(c, room_from_camera=None) for name, c in rig.cameras.items()})


def worst(estimated, true, frames):
    errors = rig_errors(estimated, true, frames)[1]
    return max(errors[name] for name in estimated.placed)


def changed(frames, **views):
    return FrameSet(frames.stamp_ns, frames.views | views)


@pytest.fixture(scope="module")
def sets(frame_sets):
    return frame_sets[::5]


@pytest.fixture(scope="module")
def rig(simulation, sets):
    return Rectifier().estimate(without_poses(simulation.given_rig), sets)


def test_a_rig_without_poses_is_recovered_on_its_floor(simulation, sets, rig):
    true_from_estimated, errors = rig_errors(rig, simulation.true_rig, sets[0])
    assert max(errors.values()) < 0.02
    assert np.degrees(np.arccos(true_from_estimated[2, 2])) < 0.3 and abs(true_from_estimated[2, 3]) < 0.01
    assert rig.revision == 1
    for name, camera in rig.cameras.items():
        true = simulation.true_rig.cameras[name]
        assert camera.K[0, 0] == pytest.approx(true.K[0, 0], rel=0.007)
        assert camera.depth.shift == pytest.approx(true.depth.shift, abs=0.5)
        assert 3 * camera.depth.scale + camera.depth.offset == pytest.approx(
            3 * true.depth.scale + true.depth.offset, abs=0.015
        )
        assert camera.quality.score > 0.7 and camera.quality.residual < 0.012 and camera.quality.overlap > 0.2


def test_without_poses_the_origin_is_under_the_rig_and_x_points_at_the_first_camera(rig):
    positions = np.array([camera.room_from_camera[:3, 3] for camera in rig.cameras.values()])
    assert positions[:, :2].mean(0) == pytest.approx([0, 0], abs=1e-4)
    assert positions[0, 0] > 1 and positions[0, 1] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(("seed", "cameras", "hints"), [(2, 4, "drift"), (3, 3, "broken"), (4, 6, "none")])
def test_one_set_is_enough_whatever_the_hints(seed, cameras, hints):
    simulation = Simulation(SimulationSettings(seed=seed, cameras=cameras, width=320, frames=1, hints=hints))
    frames, fractions = simulation.frame(0), []
    rig = Rectifier().estimate(simulation.given_rig, [frames], progress=lambda stage, done: fractions.append(done))
    true_from_estimated, errors = rig_errors(rig, simulation.true_rig, frames)
    assert max(errors.values()) < 0.025
    assert ("given poses" in rig.room_frame) == (hints == "drift")
    assert hints != "drift" or np.abs(true_from_estimated - np.eye(4)).max() < 0.15
    assert fractions == sorted(fractions) and fractions[-1] == 1


def test_cameras_may_differ_in_size_hang_upside_down_and_miss_sets(simulation, sets):
    def altered(rig):
        large, turned = rig.cameras["cam1"], rig.cameras["cam2"]
        doubled = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]) @ large.K
        flipped = turned.K.copy()
        flipped[:2, 2] = np.array([turned.width, turned.height]) - 1 - flipped[:2, 2]
        pose = turned.room_from_camera @ np.diag([-1, -1, 1, 1])
        turned = Camera(turned.width, turned.height, flipped, turned.dist * [1, 1, -1, -1, 1, 1, 1, 1], pose)
        return Rig(rig.cameras | {"cam1": replace(large, width=640, height=480, K=doubled), "cam2": turned})

    def delivered(frames):
        large, turned = frames.views["cam1"], frames.views["cam2"]
        large = View(cv2.resize(large.color, (640, 480)), np.where(large.depth > 0, large.depth, np.nan))
        return changed(frames, cam1=large, cam2=View(turned.color[::-1, ::-1], turned.depth[::-1, ::-1].copy()))

    sets = [delivered(frames) for frames in sets]
    del sets[1].views["cam0"], sets[2].views["cam2"]
    rig = Rectifier().estimate(without_poses(altered(simulation.given_rig)), sets)
    true_from_estimated, errors = rig_errors(rig, altered(simulation.true_rig), sets[0])
    assert max(errors.values()) < 0.03 and true_from_estimated[2, 2] > 0.9999


def test_a_lone_camera_stands_on_its_floor(simulation, sets):
    rig = Rectifier().estimate(Rig({"cam0": without_poses(simulation.given_rig).cameras["cam0"]}), sets)
    true = simulation.true_rig.cameras["cam0"].room_from_camera
    assert rig.cameras["cam0"].room_from_camera[2] == pytest.approx(true[2], abs=0.05)
    assert "only placed camera" in rig.cameras["cam0"].quality.note


def test_without_a_floor_the_frame_is_the_first_cameras():
    simulation = Simulation(SimulationSettings(seed=5, cameras=6, width=320, frames=1, hints="none"))
    frames, views = simulation.frame(0), {}
    for name, camera in simulation.true_rig.cameras.items():
        view, (v, u) = frames.views[name], np.mgrid[: camera.height, : camera.width]
        rays = np.stack([u, v, np.ones_like(u)], -1) @ np.linalg.inv(camera.K).T
        points = rays * view.depth[..., None] @ camera.room_from_camera[:3, :3].T + camera.room_from_camera[:3, 3]
        views[name] = View(view.color, view.depth * (points[..., 2] > 0.4) * (np.hypot(*points.T[:2]).T < 1.7))
    rig = Rectifier().estimate(simulation.given_rig, [FrameSet(0, views)])
    assert not rig.unplaced and worst(rig, simulation.true_rig, FrameSet(0, views)) < 0.04
    assert "no floor" in rig.room_frame
    assert rig.cameras["cam0"].room_from_camera == pytest.approx(np.eye(4), abs=1e-5)


FAULTS = {
    "depth is all zero": lambda view: View(view.color, view.depth * 0),
    "covered: the colour image is blank": lambda view: View(view.color // 40, view.depth * 0),
    "covered: all that it sees is within": lambda view: View(view.color, view.depth * 0 + 0.05),
    "colour lens seems covered": lambda view: View(view.color * 0, view.depth),
    "unit of its depth": lambda view: View(view.color, view.depth * 1000),
    "delivered no images": lambda view: None,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_camera_is_unplaced_with_the_cause_and_the_rest_work(simulation, sets, cause):
    views = sets[0].views | {"cam2": FAULTS[cause](sets[0].views["cam2"])}
    rig = Rectifier().estimate(simulation.given_rig, [FrameSet(0, {n: view for n, view in views.items() if view})])
    assert list(rig.unplaced) == ["cam2"] and cause in rig.unplaced["cam2"]
    assert worst(rig, simulation.true_rig, sets[0]) < 0.04


def test_with_no_usable_camera_nothing_is_placed(simulation):
    assert not Rectifier().estimate(simulation.given_rig, [FrameSet(0, {})]).placed


@pytest.mark.parametrize("company", [["cam1"], ["cam1", "cam2"]])
def test_a_camera_from_another_room_is_unplaced_despite_its_given_pose(simulation, sets, company):
    other = Simulation(replace(simulation.settings, seed=8))
    given = Rig(
        {name: simulation.given_rig.cameras[name] for name in company} | {"far": other.true_rig.cameras["cam0"]}
    )
    rig = Rectifier().estimate(given, [changed(sets[0], far=other.frame(0).views["cam0"])])
    assert list(rig.unplaced) == ["far"] and "another room" in rig.unplaced["far"]


def test_recalibration_keeps_a_tied_frame_and_a_pinned_scale(simulation, frame_sets, rig):
    span = np.linalg.norm((rig.cameras["cam0"].room_from_camera - rig.cameras["cam1"].room_from_camera)[:3, 3])
    sideways = np.array([[0, 0, 1, 5], [1, 0, 0, -2], [0, 1, 0, 1], [0, 0, 0, 1]])
    previous = tie_to_camera(pin_scale(rig, "cam0", "cam1", 1.04 * span), "cam1", sideways)
    again = Rectifier().estimate(simulation.given_rig, frame_sets[2::4], previous)
    previous_from_again, errors = rig_errors(again, previous, frame_sets[0])
    assert max(errors.values()) < 0.02 and np.abs(previous_from_again - np.eye(4)).max() < 0.015
    assert (again.revision, again.room_frame) == (previous.revision + 1, previous.room_frame)


def test_unusable_input_is_refused(simulation, sets):
    with pytest.raises(InputError, match="no frames"):
        Rectifier().estimate(simulation.given_rig, [])
    view = sets[0].views["cam1"]
    with pytest.raises(InputError, match="cam1: colour is 160x120"):
        Rectifier().estimate(simulation.given_rig, [changed(sets[0], cam1=View(view.color[::2, ::2], view.depth))])


@pytest.mark.parametrize(
    ("fps", "frames", "expected"),
    [(15, 1000, [0, 15, 30, 45, 60]), (15, 3, [0, 1, 2]), (0.5, 100, [0, 1, 2, 3, 4]), (15, 1, [0]), (15, 0, [])],
)
def test_wanted_frames_are_few_and_early(fps, frames, expected):
    stamps = [10**18 + round(index * 1e9 / fps) for index in range(frames)]
    assert Rectifier(RectifierSettings(sets=5, span=4.0)).wanted(stamps) == expected
