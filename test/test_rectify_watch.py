"""A bumped camera is named, left out and placed again; nothing else raises an alarm."""

from dataclasses import replace

import numpy as np
import pytest

from geometry_or_tracker.evaluate import rig_errors
from geometry_or_tracker.geometry import FrameSet, InputError, View
from geometry_or_tracker.rectify import Rectifier, Watch, check_rig, leave_out
from geometry_or_tracker.rectify.steadiness import glimpse, is_steady
from geometry_or_tracker.simulate import Simulation, SimulationSettings

KNOCK = 3  # the first frame after it; there is one a second


def knocked(cameras=4, degrees=3.0, camera=1):
    settings = SimulationSettings(seed=3, cameras=cameras, width=320, frames=6, fps=1.0, knock_at=KNOCK - 0.5)
    simulation = Simulation(replace(settings, knock_camera=camera, knock_degrees=degrees))
    return simulation, [simulation.frame(index) for index in range(6)]


@pytest.fixture(scope="module")
def scene():
    return knocked()


@pytest.mark.parametrize(("cameras", "degrees", "camera"), [(4, 3.0, 1), (3, 30.0, 0), (2, 3.0, 0), (2, 3.0, 1)])
def test_only_the_knocked_camera_is_named_within_two_sets(cameras, degrees, camera):
    simulation, sets = knocked(cameras, degrees, camera)
    watch = Watch(simulation.true_rig)
    named = [list(watch.step(frames)) for frames in sets]
    assert not any(named[:KNOCK])
    assert named[KNOCK + 1] == named[-1] == [f"cam{camera}"]


def test_it_comes_back_while_the_others_stay_exactly_as_they_are(scene):
    simulation, sets = scene
    rig = Rectifier().estimate(simulation.given_rig, sets[:KNOCK])
    without = leave_out(rig, check_rig(rig, sets[KNOCK:]))
    assert list(without.unplaced) == ["cam1"] and "moved" in without.unplaced["cam1"]
    back = Rectifier().complete(without, sets[KNOCK:])
    assert (without.revision, back.revision) == (rig.revision + 1, rig.revision + 2)
    assert all(back.cameras[name] is camera for name, camera in without.placed.items())
    assert max(rig_errors(back, simulation.true_rig_at(KNOCK), sets[KNOCK])[1].values()) < 0.02
    assert Rectifier().complete(back, sets[KNOCK:]) is back and not check_rig(back, sets[KNOCK:])


def test_recalibrating_after_a_knock_keeps_the_room_where_the_other_cameras_had_it(scene):
    simulation, sets = scene
    rig = Rectifier().estimate(simulation.given_rig, sets[KNOCK:], previous=simulation.true_rig)
    true_from_estimated = rig_errors(rig, simulation.true_rig_at(KNOCK), sets[KNOCK])[0]
    assert np.abs(true_from_estimated - np.eye(4)).max() < 0.012


def test_a_camera_that_cannot_be_placed_again_gets_a_note_and_no_new_revision(scene):
    simulation, sets = scene
    without, view = leave_out(simulation.true_rig, {"cam1": "moved"}), sets[0].views["cam1"]
    rig = Rectifier().complete(without, [FrameSet(0, sets[0].views | {"cam1": View(view.color, view.depth * 0)})])
    assert rig.revision == without.revision and "all zero" in rig.unplaced["cam1"]
    rig = Rectifier().complete(without, [FrameSet(0, {"cam1": view})])
    assert rig.revision == without.revision and "no placed camera" in rig.unplaced["cam1"]
    with pytest.raises(InputError, match="unknown camera 'cam9'"):
        Rectifier().complete(without, sets, again=["cam9"])


def test_crowds_and_a_change_of_light_raise_no_alarm():
    settings = SimulationSettings(seed=6, cameras=3, staff=8, width=320, frames=10, fps=1.0, light_change_at=4.0)
    simulation = Simulation(settings)
    watch = Watch(simulation.true_rig)
    assert not any(watch.step(simulation.frame(index)) for index in range(10))


@pytest.mark.parametrize("share", [0.5, 0.8, 1.0])
def test_someone_close_to_a_lens_raises_no_alarm(scene, share):
    simulation, sets = scene
    watch = Watch(simulation.true_rig)
    assert not watch.step(sets[0])
    for frames in sets[1:KNOCK] * 2:
        color, depth = frames.views["cam2"].color.copy(), frames.views["cam2"].depth.copy()
        color[:, : int(320 * share)], depth[:, : int(320 * share)] = (40, 120, 110), 1.2
        assert not watch.step(FrameSet(frames.stamp_ns, frames.views | {"cam2": View(color, depth)}))


def test_the_last_camera_is_never_dropped(scene):
    simulation, sets = scene
    names = list(simulation.true_rig.cameras)
    swapped = FrameSet(0, {name: sets[0].views[other] for name, other in zip(names, names[::-1], strict=True)})
    assert 0 < len(check_rig(simulation.true_rig, [swapped])) < len(names)
    watch = Watch(simulation.true_rig)
    assert not any(watch.step(FrameSet(0, {"cam1": frames.views["cam1"]})) for frames in sets)


def test_a_glimpse_tells_a_still_camera_from_one_turned_slightly(frame_sets):
    for name, view in frame_sets[0].views.items():
        earlier, later = glimpse(view.color), frame_sets[-1].views[name].color
        assert is_steady(earlier, glimpse(later))
        for shift in ((0, 2), (2, 0), (-2, 2)):
            assert not is_steady(earlier, glimpse(np.roll(later, shift, (0, 1))))
    assert not is_steady(*[glimpse(np.full_like(later, 90))] * 2)
