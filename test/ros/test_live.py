"""live.launch.py, fed by publishers that behave like camera drivers."""

import subprocess
import time

import numpy as np
import torch
from geometry_msgs.msg import Point, PointStamped
from geometry_or_tracker.msg import Rig, TrackArray
from geometry_or_tracker.srv import AddTracks, RemoveTracks
from harness import LIMIT, OURS, Cameras, values
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from rosbags.rosbag2 import Reader
from rosidl_runtime_py.utilities import get_message
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from stand_in import FEMTO, KINECT_JPEG, ODD, header, image
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from tf2_ros import Buffer

from geometry_or_tracker.evaluate import rig_errors
from geometry_or_tracker.geometry import read_rig, rig_to_dict, rigid
from geometry_or_tracker.recordings import open_recording, write_bag
from geometry_or_tracker.ros import convert, qos, unpack_tracks
from geometry_or_tracker.ros.cameras import camera_topics
from geometry_or_tracker.ros.feed import Feed


def assert_published(probe, rig):
    buffer, transforms = Buffer(), probe.latched(TFMessage, "/tf_static").transforms
    for transform in transforms:
        buffer.set_transform_static(transform, "test")
    assert sorted(t.child_frame_id for t in transforms) == sorted(f"room_{name}_optical" for name in rig.placed)
    for name, camera in rig.placed.items():
        info = probe.latched(CameraInfo, f"{OURS}{name}/camera_info")
        np.testing.assert_array_equal(np.reshape(info.k, (3, 3)), camera.K)
        np.testing.assert_array_equal(np.reshape(info.p, (3, 4))[:, :3], camera.K)
        found = buffer.lookup_transform("room", info.header.frame_id, Time()).transform
        at, turn = found.translation, found.rotation
        np.testing.assert_allclose([at.x, at.y, at.z], camera.room_from_camera[:3, 3], atol=1e-9)
        rotation = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
        np.testing.assert_allclose(rotation, camera.room_from_camera[:3, :3], atol=1e-6)


def test_any_drivers_are_calibrated_and_recalibrated(live, probe, tmp_path, simulation, frame_sets, names):
    """Each camera has another driver's habits, and the last one starts late."""
    jpeg, odd, femto = names
    cameras = Cameras(probe, simulation.given_rig, frame_sets, {jpeg: KINECT_JPEG, odd: ODD, femto: FEMTO})
    cameras.silent = {femto}
    run = live([jpeg, odd, {"name": femto, "driver": "femto_bolt"}])
    rigs = probe.listen(Rig, OURS + "rig", qos.LATCHED)
    probe.status(f"rectifier: pose of {femto}", "not in the rig")
    cameras.silent = set()
    probe.until(lambda: rigs and list(rigs[-1].placed) == names)
    first = convert.unpack_rig(rigs[-1])
    assert max(rig_errors(first, simulation.true_rig, frame_sets[0])[1].values()) < 0.15
    assert_published(probe, first)
    (saved,) = (tmp_path / "ros_home" / "geometry_or_tracker").glob(f"*revision{first.revision}.json")
    assert rig_to_dict(read_rig(saved)) == rig_to_dict(first)

    probe.next_tracks(lambda message: message.calibration_revision == first.revision)
    (kept,) = probe.call(AddTracks, "add_tracks", points=[Point(z=0.0)]).ids
    assert probe.call(Trigger, "recalibrate").success
    assert probe.next_tracks().calibration_revision == first.revision
    assert kept in probe.next_tracks(lambda message: message.calibration_revision > first.revision).ids
    second = convert.unpack_rig(probe.latched(Rig, OURS + "rig"))
    assert second.revision == first.revision + 1
    assert_published(probe, second)
    for name in names:  # still the same room frame
        np.testing.assert_allclose(
            second.cameras[name].room_from_camera, first.cameras[name].room_from_camera, atol=0.2
        )
    run.interrupt()
    written = {path.suffix for path in tmp_path.rglob("*") if path.is_file()}
    assert written <= {".json", ".yaml", ".log"}, "no image is stored unasked"


def test_services_and_tools(live, probe, environment, tmp_path, rig, simulation, frame_sets):
    (tmp_path / "classes.json").write_text('{"7": "tray", "300": "drape"}')
    run = live(rig=rig, masks="tray", mask_labels="classes.json")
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

    for hours, next_id in [(-1, 4), (1, 5)]:  # as when a bag loops, and when it seeks forwards
        epoch = probe.tracks[-1].epoch
        cameras.offsets_ns = dict.fromkeys(cameras.offsets_ns, hours * 3600 * 10**9)
        after = probe.next_tracks(lambda message, hours=hours: hours * (message.header.stamp.sec - time.time()) > 3000)
        assert (list(after.ids), after.epoch) == ([], epoch + 1)
        assert list(probe.call(AddTracks, "add_tracks", points=points[:1]).ids) == [next_id]
    assert_masks_seed_tracks(probe, simulation.true_rig.cameras["cam1"])
    run.interrupt()


def assert_masks_seed_tracks(probe, camera):
    """A segmenter sends masks without end, of half the colour's size."""
    classes = np.full((camera.height // 2, camera.width // 2), 300, "<u2")
    classes[50:70, 60:100] = 7
    masks = probe.node.create_publisher(Image, "/cam1/mask", qos_profile_sensor_data)
    stamp_ns = 1
    timer = probe.node.create_timer(0.1, lambda: masks.publish(image(header(stamp_ns), classes, "mono16")))
    probe.status("tracker: masks", "older than the frame")
    stamp_ns = 0
    probe.until(lambda: int(values(probe.status("tracker: masks"))["used"]) >= 3)
    timer.cancel()
    tracks = unpack_tracks(probe.next_tracks())
    assert (tracks["labels"], list(tracks["ids"])) == (("", *["tray"] * 32), list(range(5, 38)))
    seen = rigid.transform(
        rigid.invert(torch.tensor(camera.room_from_camera)).float(), torch.tensor(tracks["positions"])
    )
    u, v = (camera.project(seen[1:]).nan_to_num() / 2).long().T
    assert np.mean(classes[v, u] == 7) > 0.9


def test_a_camera_without_depth_gives_views_with_none_measured(probe, simulation, frame_sets):
    views = []
    Feed(probe.node, camera_topics("cam0", depth=""), qos.IMAGES, 0.025, lambda *given: views.append(given[2]))
    Cameras(probe, simulation.true_rig, frame_sets[:1])
    view = probe.until(lambda: views)[0].decode()
    np.testing.assert_array_equal(view.color, frame_sets[0].views["cam0"].color)
    assert view.depth.shape == view.color.shape[:2] and not view.depth.any()


def test_a_rig_of_other_cameras_fails_the_launch(live, names, rig):
    names[:] = ["left", "right"]
    run = live(rig=rig)
    assert run.finish() != 0
    assert "but the cameras are left, right" in run.output


def test_a_bag_played_from_outside_is_tracked(live, probe, tmp_path, rig, scene_folder, simulation):
    """As `ros2 bag play` does: the bag's own bytes on its own topics."""
    recording = open_recording(scene_folder)
    write_bag(tmp_path / "bag", recording.rig, recording.frames())
    run = live(rig=rig, queries=scene_folder / "queries.csv", processes=3)
    with Reader(tmp_path / "bag") as bag:
        kinds = {link.topic: get_message(link.msgtype) for link in bag.connections}
        messages = [(link.topic, received_ns, bytes(data)) for link, received_ns, data in bag.messages()]
    publishers = {topic: probe.node.create_publisher(kind, topic, 10) for topic, kind in kinds.items()}
    probe.status("lifter", "lifting")
    probe.status("tracker")
    probe.until(lambda: all(publishers[topic].get_subscription_count() == 2 for topic in kinds if "image_raw" in topic))
    probe.until(lambda: probe.node.count_subscribers(OURS + "cloud"))

    def play(stamp_ns):
        for topic, _, data in (message for message in messages if message[1] == stamp_ns):
            publishers[topic].publish(data)
        return probe.next_tracks()

    played = [unpack_tracks(play(stamp_ns)) for stamp_ns in simulation.stamps_ns]
    assert [tracks["stamp_ns"] for tracks in played] == list(simulation.stamps_ns)
    truth = np.load(scene_folder / "truth" / "tracks.npz")["xyz"][-1]
    assert np.nanmedian(np.linalg.norm(played[-1]["positions"] - truth, axis=1)) < 0.05
    run.interrupt()
