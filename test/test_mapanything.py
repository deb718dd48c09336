"""The adapter, with a stand-in for the network. test_upstream.py runs the real one."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from stand_ins import ROUND_TRIPS, Oracle, check_round_trip, resize_and_crop

from geometry_or_tracker.backends import BackendSettings
from geometry_or_tracker.backends.mapanything import MapAnythingRectifier, ModelDepthLifter, Network
from geometry_or_tracker.backends.settings import INPUTS
from geometry_or_tracker.evaluate import rig_errors
from geometry_or_tracker.geometry import DepthCorrection, FrameSet, View
from geometry_or_tracker.lift import Lifter, LifterSettings
from geometry_or_tracker.rectify import RectifierSettings, Upkeep

PAPER = {"mapanything_poses": "direct", "mapanything_depth": "all"}


def changed(rig, names=None, **values):
    return replace(rig, cameras=rig.cameras | {n: replace(rig.cameras[n], **values) for n in names or rig.cameras})


def without_depth(frames, names):
    blind = {name: View(frames.views[name].color, 0 * frames.views[name].depth) for name in names}
    return FrameSet(frames.stamp_ns, frames.views | blind)


def rectifier(network, **values):
    return MapAnythingRectifier(network, BackendSettings("mapanything", **values), RectifierSettings(), "cpu")


def worst(rig, true, frames):
    return max(rig_errors(rig, true, frames)[1].values())


@pytest.fixture(scope="module")
def room(simulation, frame_sets):
    """The true rig, the first set and its depths, as exact pinhole cameras would see them."""
    views = {}
    for name, camera in simulation.true_rig.cameras.items():
        size = camera.width, camera.height
        maps = cv2.initUndistortRectifyMap(camera.K, camera.dist, None, camera.K, size, cv2.CV_32FC1)
        depth = cv2.remap(np.float32(simulation.exact_depth(0, name)), *maps, cv2.INTER_NEAREST)
        views[name] = View(cv2.remap(frame_sets[0].views[name].color, *maps, cv2.INTER_LINEAR), depth)
    rig = changed(simulation.true_rig, dist=[], depth=DepthCorrection())
    return rig, FrameSet(frame_sets[0].stamp_ns, views), {name: view.depth for name, view in views.items()}


@pytest.mark.parametrize(("width", "height", "inputs"), ROUND_TRIPS)
def test_lens_and_depth_come_back_through_the_resize_and_crop(width, height, inputs):
    check_round_trip(resize_and_crop, width, height, inputs)


@pytest.mark.parametrize("inputs", INPUTS)
def test_each_combination_of_inputs_gives_a_level_rig_in_metres(room, inputs):
    """Only cam1 has a pose, and cam2 has no depth."""
    true, frames, depths = room
    oracle, given = Oracle(true, depths), changed(true, ["cam0", "cam2"], room_from_camera=None)
    direct = rectifier(oracle.network, mapanything_inputs=inputs, **PAPER)
    rig = direct.estimate(given, [without_depth(frames, ["cam2"])])
    true_from_room, errors = rig_errors(rig, true, frames)
    assert max(errors.values()) < 1e-3 and true_from_room[2, 2] > 0.9999 and abs(true_from_room[2, 3]) < 0.01
    keys = {"k": "intrinsics", "pose": "camera_poses", "depth": "depth_z"}
    hints = {keys[word] for word in inputs.split("+")[1:]}
    expected = {"cam1": hints, "cam0": hints - {"camera_poses"}, "cam2": hints & {"intrinsics"}}
    assert [list(asked.items()) for asked in oracle.asked] == [list(expected.items())]
    assert list(rig.cameras) == list(true.cameras) and not Upkeep(direct, rig).due(frames.stamp_ns)


def test_poses_are_scaled_to_the_sensors_whose_depth_is_kept(room):
    true, frames, depths = room
    rig = rectifier(Oracle(true, depths, 1.1).network, mapanything_poses="direct").estimate(true, [frames])
    assert worst(rig, true, frames) < 0.005


def test_a_covered_lens_or_an_impossible_answer_leaves_a_camera_unplaced(room):
    true, frames, depths = room
    oracle = Oracle(true, depths)

    def infer(views):
        answers = oracle.network.infer(views)
        answers[2]["intrinsics"][0, 0, 0] = np.nan
        return answers

    covered = FrameSet(0, frames.views | {"cam1": View(0 * frames.views["cam1"].color, depths["cam1"])})
    rig = rectifier(Network(resize_and_crop, infer), **PAPER).estimate(true, [covered])
    assert "covered" in rig.unplaced["cam1"] and "no usable lens" in rig.unplaced["cam2"] and "cam0" in rig.placed


def test_the_verifier_overrules_a_wrong_pose(room):
    true, frames, depths = room
    wrong = changed(true, ["cam1"], room_from_camera=true.cameras["cam2"].room_from_camera)
    rig = rectifier(Oracle(wrong, depths).network).estimate(changed(true, room_from_camera=None), [frames])
    assert worst(rig, true, frames) < 0.03


def test_its_poses_alone_place_cameras_that_have_no_depth(room, monkeypatch):
    for source in ("_from_floors", "_from_shapes", "_from_textures"):
        monkeypatch.setattr(f"geometry_or_tracker.rectify.search.{source}", lambda *_: [])
    true, frames, depths = room
    verified = rectifier(Oracle(true, depths).network, mapanything_inputs="rgb")
    rig = verified.estimate(changed(true, room_from_camera=None), [without_depth(frames, true.cameras)])
    assert worst(rig, true, frames) < 0.03 and {camera.depth for camera in rig.cameras.values()} == {DepthCorrection()}


@pytest.mark.parametrize(("blind", "inputs"), [(["cam1"], "rgb+k+depth"), (["cam0", "cam1", "cam2"], "rgb")])
def test_the_lifter_fills_in_depth_at_the_scale_of_the_rig(room, blind, inputs):
    true, frames, depths = room
    rig, oracle = changed(true, blind, depth=DepthCorrection(offset=0.5)), Oracle(true, depths, 1.2)
    backends = BackendSettings("mapanything", mapanything_inputs=inputs)
    lifter = ModelDepthLifter(oracle.network, backends, rig, LifterSettings(160), "cpu")
    cloud, expected = lifter.step(without_depth(frames, blind)), Lifter(true, LifterSettings(160), "cpu").step(frames)
    miss = (cloud.xyz - expected.xyz).norm(dim=-1).flatten(1)
    assert lifter.rig is rig and miss.isfinite().float().mean(1).min() > 0.6 and miss.nanquantile(0.5, 1).max() < 0.02
    lifter.step(frames)
    assert len(oracle.asked) == (1 if "depth" in inputs else 2)
