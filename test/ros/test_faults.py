"""The live graph survives its cameras' faults, the death of any node, and a full disk."""

import os
import resource
import signal

import numpy as np
import psutil
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point
from geometry_or_tracker.msg import Rig
from geometry_or_tracker.srv import AddTracks, TieRoom
from harness import OURS, Cameras, values
from stand_in import FEMTO, FEMTO_UNREGISTERED, KINECT_JPEG, ODD

from geometry_or_tracker.geometry import FrameSet, View
from geometry_or_tracker.recordings import export_npz, open_recording
from geometry_or_tracker.ros import qos, transport, unpack_tracks


def add_track(probe, at):
    (id_,) = probe.call(AddTracks, "add_tracks", points=[Point(x=float(at[0]), y=float(at[1]), z=float(at[2]))]).ids
    return id_


def test_a_faulty_camera_is_named_and_the_others_go_on(live, probe, rig, simulation, frame_sets, names):
    *steady, faulty = names
    run = live([*steady, {"name": faulty, "driver": "femto_bolt"}], rig=rig)
    assert probe.status("lifter: synchronizer", "nothing synchronizes").level == DiagnosticStatus.ERROR
    probe.until(lambda: f"nobody publishes /{steady[0]}/rgb/image_raw" in run.output)

    def reported(says, name=f"lifter: camera {faulty}"):
        status = probe.status(name, says)
        assert (status.level == DiagnosticStatus.OK) == (says == "delivering")
        assert list(probe.next_tracks().ids) == [kept]
        return status

    shown = FrameSet(0, dict(frame_sets[0].views))
    cameras = Cameras(probe, simulation.true_rig, [shown], {faulty: FEMTO_UNREGISTERED}, period=0.1)
    driver = cameras.drivers[faulty]
    probe.next_tracks()
    kept = add_track(probe, simulation.queries()[0].at)
    reported("depth_registration:=true")
    driver.style = FEMTO
    reported("delivering")

    cameras.silent = {faulty}
    reported("nothing arrives")
    cameras.silent, cameras.offsets_ns[faulty] = set(), -2 * 10**9
    assert float(reported("s from the others").message.split()[5]) == pytest.approx(-2, abs=0.6)
    cameras.jittering, cameras.offsets_ns[faulty] = {faulty}, 0
    reported("its stamps jitter")
    cameras.jittering = set()

    chance = np.random.default_rng(0)
    driver.spoil = lambda message: message if chance.random() < 0.4 else None
    assert f"{transport.PROFILE_VARIABLE}={transport.profile()}" in reported("images are lost").message

    def cut_short(message):
        message.data = message.data[:1000]
        return message

    driver.spoil = cut_short
    assert int(values(reported("cannot be 1000 bytes", f"lifter: images of {faulty}"))["skipped"]) > 0
    driver.spoil, good = lambda message: message, shown.views[faulty]
    shown.views[faulty] = View(good.color, good.depth * 10)
    reported("unit is wrong", f"lifter: images of {faulty}")
    shown.views[faulty] = good
    probe.status(f"lifter: images of {faulty}", "usable again")

    assert probe.status(f"rectifier: pose of {faulty}").message == "placed"
    assert len({message.epoch for message in probe.tracks}) == 1
    run.interrupt()


@pytest.mark.parametrize("processes", [1, 3])
def test_killed_nodes_come_back_in_the_same_room(live, probe, tmp_path, rig, simulation, frame_sets, processes):
    """The room frame is moved first, so that only the running graph knows it."""
    run = live(rig=rig, record="tracks.sqlite", processes=processes)
    Cameras(probe, simulation.true_rig, frame_sets[:1])
    probe.next_tracks()
    assert probe.call(TieRoom, "tie_room", points=[Point(x=1.0), Point(x=2.0), Point(x=1.0, y=1.0)]).success
    at = np.subtract(simulation.queries()[0].at, [1, 0, 0])
    before = probe.next_tracks(lambda message: message.calibration_revision == 1)
    kept, rigs = add_track(probe, at), probe.listen(Rig, OURS + "rig", qos.LATCHED)
    probe.until(lambda: rigs)

    if processes == 3:
        os.kill(run.pid_of("rectifier"), signal.SIGKILL)
        os.kill(run.pid_of("lifter"), signal.SIGKILL)
        probe.until(lambda: len(rigs) == 2)
        after = probe.next_tracks(lambda message: unpack_tracks(message)["stamp_ns"] > restarted_ns(run, "lifter"))
        assert (list(after.ids), after.epoch) == ([kept], before.epoch)
    probe.next_tracks(lambda message: kept in message.ids)
    os.kill(run.pid_of("tracker" if processes == 3 else "pipeline"), signal.SIGKILL)
    after = probe.next_tracks(lambda message: message.epoch != before.epoch)
    assert (list(after.ids), after.calibration_revision) == ([], 1)
    probe.until(lambda: len(rigs) == 2)
    assert rigs[1].json == rigs[0].json
    add_track(probe, at)
    seen = probe.next_tracks(lambda message: message.ids)
    assert seen.visibility[0] > 0.5
    run.interrupt()
    for log in ("tracks.sqlite", "tracks.part2.sqlite"):
        assert export_npz(tmp_path / log, tmp_path / "tracks.npz")[1] == 1


def restarted_ns(run, name):
    return psutil.Process(run.pid_of(name)).create_time() * 1e9


def test_a_full_disk_stops_no_tracking_and_spoils_no_file(live, probe, tmp_path, rig, simulation, frame_sets, names):
    """A limit on the size of their files has the same effect on the two processes, and needs no mount."""
    run = live(rig=rig, record="tracks.npz", record_images="bag", params_file=little_room(tmp_path))
    Cameras(probe, simulation.true_rig, frame_sets[:1], {names[0]: KINECT_JPEG, names[1]: ODD})
    probe.next_tracks()
    add_track(probe, simulation.queries()[0].at)
    probe.until(lambda: int(values(probe.status("recorder"))["messages"]) > 40)

    def leave_room(size):
        for name in ("pipeline", "recorder"):
            resource.prlimit(run.pid_of(name), resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    leave_room(1)
    assert probe.status("tracker: record", "not being recorded").level == DiagnosticStatus.ERROR
    assert probe.status("recorder", "not being recorded").level == DiagnosticStatus.ERROR
    assert probe.next_tracks().ids
    leave_room(resource.RLIM_INFINITY)
    counts = values(probe.status("tracker: record", "recording"))
    probe.status("recorder", "recording")
    os.kill(run.pid_of("recorder"), signal.SIGKILL)
    probe.until(lambda: (tmp_path / "bag.part2").exists())
    probe.until(lambda: (now := values(probe.status("recorder")))["lost"] == "0" and int(now["messages"]) > 40)
    os.killpg(run.process.pid, signal.SIGINT)
    assert run.finish() != 0
    assert f"{counts['lost']} frames are missing" in run.output
    assert "Traceback" not in run.output
    assert len(np.load(tmp_path / "tracks.npz")["xyz"]) >= int(counts["frames"])

    for bag in map(open_recording, [tmp_path / "bag" / "bag.db3", tmp_path / "bag.part2"]):
        assert list(bag.rig.cameras) == names
        view = next(frames for frames in bag.frames() if len(frames.views) == 3).views[names[2]]
        np.testing.assert_array_equal(view.color, frame_sets[0].views[names[2]].color)


def little_room(folder):
    (path := folder / "parameters.yaml").write_text("/**/recorder: {ros__parameters: {keep_free: 1}}")
    return path
