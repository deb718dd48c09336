"""The running graph keeps its calibration right, and can be tied to the physical room."""

from functools import partial

import numpy as np
import pytest
from geometry_msgs.msg import Point, Pose, Quaternion
from geometry_or_tracker.msg import Rig
from geometry_or_tracker.srv import AddTracks, PinScale, TieRoom
from harness import OURS, Cameras
from tf2_msgs.msg import TFMessage

from geometry_or_tracker.evaluate import rig_errors
from geometry_or_tracker.geometry import FrameSet, read_rig, write_rig
from geometry_or_tracker.ros import convert, qos, unpack_tracks


@pytest.fixture
def live(live, tmp_path, knocked):
    write_rig(tmp_path / "saved.json", knocked.true_rig)
    return partial(live, list(knocked.true_rig.cameras), rig="saved.json")


@pytest.mark.parametrize("when", ["while running", "since the rig was saved"])
def test_a_bumped_camera_is_left_out_and_comes_back(live, probe, knocked, when):
    before, after = knocked.frame(0), knocked.frame(knocked.settings.frames - 1)
    shown = FrameSet(0, dict((before if when == "while running" else after).views))
    rigs = probe.listen(Rig, OURS + "rig", qos.LATCHED)
    run = live()
    Cameras(probe, knocked.true_rig, [shown])
    probe.next_tracks()
    (kept,) = probe.call(AddTracks, "add_tracks", points=[Point(z=0.0)]).ids
    shown.views.update(after.views)
    probe.until(lambda: rigs and rigs[-1].revision == 2)
    assert [list(rig.unplaced) for rig in rigs[-2:]] == [["cam1"], []]
    assert "was moved" in convert.unpack_rig(rigs[-2]).unplaced["cam1"]
    true = knocked.true_rig_at(knocked.settings.frames - 1)
    assert max(rig_errors(convert.unpack_rig(rigs[-1]), true, after)[1].values()) < 0.02
    assert list(probe.next_tracks(lambda message: message.calibration_revision == 2).ids) == [kept]
    run.interrupt()


def test_the_room_is_tied_and_tracks_move_with_it(live, probe, knocked, tmp_path):
    run = live(parent_frame="robot_base", save_rig="tied.json")
    Cameras(probe, knocked.true_rig, [knocked.frame(0)])
    probe.next_tracks()
    x, y, z = knocked.queries()[0].at
    probe.call(AddTracks, "add_tracks", points=[Point(x=x, y=y, z=z)])

    corner = [Point(x=1.0, y=2.0), Point(x=1.0, y=3.0), Point(x=0.0, y=2.0)]  # a quarter turn about (1, 2)
    assert probe.call(TieRoom, "tie_room", points=corner).revision == 1
    tracks = unpack_tracks(probe.next_tracks(lambda message: message.calibration_revision == 1))
    np.testing.assert_allclose(tracks["positions"], [[y - 2, 1 - x, z]], atol=0.02)

    pose = Pose(position=Point(z=1.0), orientation=Quaternion(z=1.0, w=0.0))
    assert probe.call(TieRoom, "tie_room", camera="cam0", pose=pose).revision == 2
    assert "too far" in probe.call(PinScale, "pin_scale", cameras=["cam0", "cam1"], metres=400.0).message
    assert probe.call(PinScale, "pin_scale", points=corner[:2], metres=1.02).revision == 3
    saved = read_rig(tmp_path / "tied.json").cameras["cam0"].room_from_camera
    np.testing.assert_allclose(saved[:3], [[-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 1, 1.02]], atol=1e-6)

    latched = probe.listen(TFMessage, "/tf_static", qos.LATCHED)
    (link,) = (t for t in probe.until(lambda: latched)[0].transforms if t.child_frame_id == "room")
    assert (link.header.frame_id, link.transform.rotation.w) == ("robot_base", 1)
    run.interrupt()
