"""live.launch.py, fed by publishers that behave like camera drivers."""

import subprocess
import time

import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from geometry_or_tracker.msg import Rig, TrackArray
from geometry_or_tracker.srv import AddTracks, RemoveTracks
from harness import LIMIT, OURS, Cameras, Launch, values
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from tf2_ros import Buffer
from visualization_msgs.msg import MarkerArray

from geometry_or_tracker.evaluate import rig_errors
from geometry_or_tracker.geometry import FrameSet, View, read_rig, rig_to_dict
from geometry_or_tracker.ros import convert, qos, transport, unpack_tracks


@pytest.fixture
def names(simulation):
    return list(simulation.true_rig.cameras)


@pytest.fixture
def live(launch, probe, tmp_path, names):
    def start(**arguments):
        (tmp_path / "cameras.yaml").write_text(yaml.safe_dump({"cameras": names}))
        probe.watched = launch("live", cameras="cameras.yaml", **arguments)
        return probe.watched

    return start


def latched(probe, kind, topic):
    """What a listener that starts now is told."""
    received = probe.listen(kind, topic, qos.LATCHED)
    return probe.until(lambda: received)[0]


def assert_published(probe, rig):
    buffer, transforms = Buffer(), latched(probe, TFMessage, "/tf_static").transforms
    for transform in transforms:
        buffer.set_transform_static(transform, "test")
    assert sorted(t.child_frame_id for t in transforms) == sorted(f"room_{name}_optical" for name in rig.placed)
    for name, camera in rig.placed.items():
        info = latched(probe, CameraInfo, f"{OURS}{name}/camera_info")
        np.testing.assert_array_equal(np.reshape(info.k, (3, 3)), camera.K)
        np.testing.assert_array_equal(np.reshape(info.p, (3, 4))[:, :3], camera.K)
        found = buffer.lookup_transform("room", info.header.frame_id, Time()).transform
        at, turn = found.translation, found.rotation
        np.testing.assert_allclose([at.x, at.y, at.z], camera.room_from_camera[:3, 3], atol=1e-9)
        rotation = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
        np.testing.assert_allclose(rotation, camera.room_from_camera[:3, :3], atol=1e-6)


@pytest.mark.parametrize("processes", [1, 3])
def test_self_calibration_and_recalibration(live, probe, tmp_path, simulation, frame_sets, names, processes):
    Cameras(probe, simulation.given_rig, frame_sets)
    run = live(processes=processes, seeding="never")
    first = convert.unpack_rig(latched(probe, Rig, OURS + "rig"))
    assert (first.revision, list(first.placed)) == (1, names)
    assert max(rig_errors(first, simulation.true_rig, frame_sets[0])[1].values()) < 0.15
    assert_published(probe, first)
    (saved,) = (tmp_path / "ros_home" / "geometry_or_tracker").glob("*.json")
    assert rig_to_dict(read_rig(saved)) == rig_to_dict(first)

    probe.next_tracks()
    (kept,) = probe.call(AddTracks, "add_tracks", points=[Point(z=0.0)]).ids
    assert probe.call(Trigger, "recalibrate").success
    assert probe.next_tracks().calibration_revision == 1
    assert kept in probe.next_tracks(lambda message: message.calibration_revision == 2).ids
    second = convert.unpack_rig(latched(probe, Rig, OURS + "rig"))
    assert second.revision == 2
    assert_published(probe, second)
    for name in names:  # still the same room frame
        np.testing.assert_allclose(
            second.cameras[name].room_from_camera, first.cameras[name].room_from_camera, atol=0.2
        )
    run.interrupt()


def test_services_markers_and_tools(live, probe, environment, scene_folder, simulation, frame_sets):
    run = live(rig=scene_folder / "truth" / "rig.json", seeding="never")
    cameras = Cameras(probe, simulation.true_rig, frame_sets[:1])
    probe.next_tracks()
    places = [query.at for query in simulation.queries() if query.frame == 0][:3]
    points = [Point(x=float(x), y=float(y), z=float(z)) for x, y, z in places]

    added = probe.call(AddTracks, "add_tracks", points=points, labels=["saw", "hand", "säw, 007"])
    assert (added.success, list(added.ids)) == (True, [0, 1, 2])
    tracks = unpack_tracks(probe.next_tracks(lambda message: message.ids))
    assert tracks["labels"] == ("saw", "hand", "säw, 007")
    np.testing.assert_allclose(tracks["positions"], places, atol=0.1)
    for bad in ({"points": points, "labels": ["one"]}, {"points": [points[0], Point(x=float("nan"))]}, {}):
        refused = probe.call(AddTracks, "add_tracks", **bad)
        assert (refused.success, bool(refused.message)) == (False, True)

    clicks = probe.node.create_publisher(PointStamped, "/clicked_point", 1)
    probe.until(clicks.get_subscription_count)
    clicks.publish(PointStamped(header=Header(frame_id="map"), point=points[0]))
    probe.until(lambda: "Fixed Frame" in run.output)
    clicks.publish(PointStamped(header=Header(frame_id="room"), point=points[0]))
    assert list(probe.next_tracks(lambda message: "clicked" in message.labels).ids) == [0, 1, 2, 3]

    assert_rviz_gets_what_it_asks_for(probe)
    for topic in ("cloud", "color_cloud"):  # by a tool without our transport profile
        echo = ["ros2", "topic", "echo", "--no-daemon", "--once", "--field", "header.frame_id", "--qos-reliability"]
        echo += ["reliable", OURS + topic, "sensor_msgs/msg/PointCloud2"]
        assert "room" in subprocess.check_output(echo, env=environment, text=True, timeout=LIMIT)

    assert not probe.call(RemoveTracks, "remove_tracks", ids=[0, 99]).success
    assert not probe.call(RemoveTracks, "remove_tracks", labels=["drill"]).success
    assert list(probe.call(RemoveTracks, "remove_tracks", ids=[0], labels=["hand"]).ids) == [0, 1]
    probe.next_tracks(lambda message: list(message.ids) == [2, 3])
    ended = [id_ for m in probe.tracks for id_, state in zip(m.ids, m.states, strict=True) if state == TrackArray.ENDED]
    assert ended == [0, 1]

    cameras.offsets_ns = dict.fromkeys(cameras.offsets_ns, -3600 * 10**9)  # as when a bag loops
    assert not probe.next_tracks(lambda message: message.header.stamp.sec < time.time() - 3000).ids
    assert list(probe.call(AddTracks, "add_tracks", points=points[:1]).ids) == [4]
    run.interrupt()


def assert_rviz_gets_what_it_asks_for(probe):
    config = yaml.safe_load(transport.profile().with_name("tracker.rviz").read_text())["Visualization Manager"]
    kinds = {"rviz_default_plugins/PointCloud2": PointCloud2, "rviz_default_plugins/MarkerArray": MarkerArray}
    shown = [display for display in config["Displays"] if "Topic" in display]
    clouds, markers = (probe.listen(kinds[display["Class"]], display["Topic"]["Value"]) for display in shown)
    probe.until(lambda: clouds and len(markers) > 1)
    assert clouds[0].header.frame_id == markers[0].markers[0].header.frame_id == config["Global Options"]["Fixed Frame"]
    assert clouds[0].width > 1000
    heads, trails = markers[-1].markers
    assert len(trails.points) == 2 * len(heads.points) > 0


def test_faulty_cameras_are_named_and_do_not_stop_the_others(live, probe, scene_folder, simulation, frame_sets, names):
    steady, best_effort, faulty = names
    run = live(rig=scene_folder / "truth" / "rig.json", seeding="never")
    assert probe.status("lifter: synchronizer", "nothing synchronizes").level == DiagnosticStatus.ERROR
    probe.until(lambda: f"nobody publishes /{steady}/rgb/image_raw" in run.output)

    shown = [FrameSet(0, dict(frame_sets[0].views))]
    cameras = Cameras(probe, simulation.true_rig, shown, {best_effort: qos_profile_sensor_data})
    cameras.silent = {faulty}
    assert (
        probe.status(f"lifter: camera {faulty}", f"export {transport.PROFILE_VARIABLE}").level == DiagnosticStatus.WARN
    )
    probe.status("lifter: synchronizer", "2 of 3")
    probe.next_tracks()

    cameras.silent = set()
    probe.status("lifter: synchronizer", "3 of 3")
    cameras.offsets_ns[faulty] = -20 * 10**9
    probe.status(f"lifter: camera {faulty}", "s from the others")
    probe.next_tracks()
    cameras.offsets_ns[faulty] = 0
    probe.status("lifter: synchronizer", "3 of 3")

    good = shown[0].views[faulty]
    shown[0].views[faulty] = View(good.color[::2, ::2], good.depth)
    assert int(values(probe.status("lifter", f"{faulty}: colour is 160x120"))["unusable views"]) > 0
    probe.next_tracks()
    assert probe.status("rectifier", "calibrated").level == probe.status("tracker").level == DiagnosticStatus.OK
    assert probe.status(f"rectifier: pose of {faulty}").message == "placed"
    run.interrupt()


def test_a_rig_of_other_cameras_fails_the_launch(live, names, scene_folder):
    names[:] = ["left", "right"]
    run = live(rig=scene_folder / "truth" / "rig.json")
    assert run.finish() != 0
    assert "but the cameras are left, right" in run.output


def test_a_camera_that_starts_late_joins_the_rig(live, probe, simulation, frame_sets, names):
    cameras = Cameras(probe, simulation.given_rig, frame_sets)
    cameras.silent = {names[-1]}
    live(seeding="never")
    rigs = probe.listen(Rig, OURS + "rig", qos.LATCHED)
    probe.status(f"rectifier: pose of {names[-1]}", "not in the rig")
    cameras.silent = set()
    probe.until(lambda: rigs and list(rigs[-1].placed) == names)


def test_the_player_alone_feeds_the_live_graph(live, probe, environment, tmp_path, scene_folder, simulation):
    live(rig=scene_folder / "truth" / "rig.json")
    probe.status("lifter", "lifting")
    words = ["--ros-args", "-p", f"recording:={scene_folder}", "-p", "rate:=0.2"]
    player = Launch(["ros2", "run", "geometry_or_tracker", "player", *words], environment, tmp_path / "player.log")
    try:
        probe.until(lambda: probe.tracks and unpack_tracks(probe.tracks[-1])["stamp_ns"] == simulation.stamps_ns[-1])
        assert player.finish() == 0
    finally:
        player.close()
