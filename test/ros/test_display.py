"""What RViz and the motion node get from the graph. RViz itself is not run."""

import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from ament_index_python.packages import get_package_share_path
from geometry_or_tracker.msg import Motion
from harness import OURS
from made_up import tracks_at
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2
from tiny import tiny_rig
from visualization_msgs.msg import Marker, MarkerArray

from geometry_or_tracker.motion import MotionMeter
from geometry_or_tracker.rectify import leave_out
from geometry_or_tracker.ros import unpack_tracks
from geometry_or_tracker.ros.frusta import Frusta
from geometry_or_tracker.ros.trails import Trails
from geometry_or_tracker.view.palette import Health

CONFIG = yaml.safe_load((get_package_share_path("geometry_or_tracker") / "config" / "tracker.rviz").read_text())
MANAGER = CONFIG["Visualization Manager"]
# As RViz 2 spells them, in plugins_description.xml and qos_profile_property.cpp.
MESSAGES = {"rviz_default_plugins/PointCloud2": PointCloud2, "rviz_default_plugins/MarkerArray": MarkerArray}
RELIABILITY = {"Reliable": ReliabilityPolicy.RELIABLE, "Best Effort": ReliabilityPolicy.BEST_EFFORT}
DURABILITY = {"Volatile": DurabilityPolicy.VOLATILE, "Transient Local": DurabilityPolicy.TRANSIENT_LOCAL}


def subscribed(probe, display):
    topic = display["Topic"]
    reliability, durability = RELIABILITY[topic["Reliability Policy"]], DURABILITY[topic["Durability Policy"]]
    profile = QoSProfile(depth=topic["Depth"], reliability=reliability, durability=durability)
    return probe.listen(MESSAGES[display["Class"]], topic["Value"], profile)


def on_screen(arrays):
    """The markers that these messages leave, by namespace. RViz refuses duplicates, NaN and text that is not ASCII."""
    shown = {}
    for array in arrays:
        assert len({(marker.ns, marker.id) for marker in array.markers}) == len(array.markers)
        for marker in array.markers:
            assert marker.header.frame_id == MANAGER["Global Options"]["Fixed Frame"]
            assert np.isfinite(xyz([marker.pose.position, *marker.points])).all() and marker.text.isascii()
            if marker.action == Marker.ADD:
                assert marker.scale.x > 0 and marker.color.a == 1 and len(marker.colors) in (0, len(marker.points))
                shown.setdefault(marker.ns, {})[marker.id] = marker
            elif marker.action == Marker.DELETE:
                shown.get(marker.ns, {}).pop(marker.id, None)
            else:
                shown.clear()
    return {namespace: list(markers.values()) for namespace, markers in shown.items() if markers}


def xyz(points):
    return np.array([(point.x, point.y, point.z) for point in points])


def rgb(color):
    return round(255 * color.r), round(255 * color.g), round(255 * color.b)


def test_every_display_is_fed_and_the_motion_node_measures(launch, probe, tmp_path, scene_folder, simulation, rig):
    displays = {display["Name"]: display for display in MANAGER["Displays"] if "Topic" in display}
    received = {name: subscribed(probe, display) for name, display in displays.items() if name != "Cameras"}
    motions = probe.listen(Motion, OURS + "motion")
    (tmp_path / "pairs.yaml").write_text("/**/motion: {ros__parameters: {pairs: ['trunk, head', '#0,#1']}}")
    files = {"recording": scene_folder, "rig": rig, "queries": scene_folder / "queries.csv"}
    probe.watched = launch("replay", **files, motion="true", params_file="pairs.yaml", rate=0.2)
    probe.until(lambda: probe.tracks)
    received["Cameras"] = subscribed(probe, displays["Cameras"])  # as by an RViz that starts late
    probe.until(lambda: all(received.values()) and len(motions) >= 6 and len(received["Tracks"]) >= 3)
    assert probe.watched.finish() == 0 and "Traceback" not in probe.watched.output

    cloud = received["Room"][0]
    assert cloud.header.frame_id == MANAGER["Global Options"]["Fixed Frame"] and cloud.width > 1000
    assert [field.name for field in cloud.fields] == ["x", "y", "z", "rgb"]
    frusta = on_screen(received["Cameras"])["frusta"]
    centres = [camera.room_from_camera[:3, 3] for camera in simulation.true_rig.cameras.values()]
    np.testing.assert_allclose([xyz(marker.points)[0] for marker in frusta], centres, atol=1e-6)
    tracks = on_screen(received["Tracks"])
    assert tracks["trails"] and len(set(map(rgb, tracks["heads"][0].colors))) > 2
    assert {marker.text for marker in tracks["labels"]} >= {"trunk", "head"}

    probe.until(lambda: len(probe.tracks) == simulation.settings.frames)
    meter, stamps = MotionMeter([("trunk", "head"), ("#0", "#1")]), [motion.header.stamp for motion in motions]
    sent = [SimpleNamespace(**unpack_tracks(message)) for message in probe.tracks if message.header.stamp in stamps]
    expected, last = [meter.step(tracks) for tracks in sent][-1], motions[-1]
    assert last.labels == list(sent[-1].labels) and max(last.bodies.path_lengths) > 0.1
    for name in ("ids", "speeds", "path_lengths", "rest_times", "followed_times"):
        np.testing.assert_allclose(getattr(last.tracks, name), getattr(expected.tracks, name), rtol=1e-6)
        np.testing.assert_allclose(getattr(last.bodies, name), getattr(expected.bodies, name), rtol=1e-6)
    assert last.distances[0] == pytest.approx(expected.distances[0]) and last.pairs == ["trunk, head", "#0,#1"]


@pytest.mark.parametrize(
    ("parameter", "says"),
    [("jiter:=0.1", "unknown parameter"), ("pairs:=[saw]", "two labels"), ("jitter:=a", "jitter")],
)
def test_the_motion_node_names_a_bad_parameter_and_loads_no_torch(environment, parameter, says):
    code = "import sys; sys.modules['torch'] = None; from geometry_or_tracker.ros.motion_node import main; exit(main())"
    command = [sys.executable, "-c", code, "--ros-args", "-p", parameter]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 1 and says in result.stderr and "Traceback" not in result.stderr


def test_a_bumped_camera_turns_red_where_it_was():
    frusta, rig = Frusta(), tiny_rig()
    bumped = leave_out(rig, {"right": "it was moved"})
    first, second = frusta.draw(rig), frusta.draw(bumped)
    before, after = on_screen([first]), on_screen([first, second])
    assert [rgb(marker.color) for marker in after["frusta"]] == [Health.GOOD.value, Health.NOT_PLACED.value]
    assert after["frusta"][1].points == before["frusta"][1].points
    elsewhere = on_screen([second, frusta.draw(leave_out(tiny_rig(seed=1), {"right": "it was moved"}))])
    assert len(elsewhere["frusta"]) == 1
    assert [marker.text for marker in elsewhere["names"]] == ["left: good", "right: not placed"]


def test_trails_follow_bodies_visibility_and_labels():
    trails, fields = Trails(3), {"labels": ["Säge", "", "", "gone"], "body_ids": [0, 0, 1, 1], "states": [0, 1, 0, 0]}
    instants = [tracks_at(t, [[t, row, 0] for row in range(4)], **fields) for t in range(6)]
    instants[4].states[3] = instants[5].states[3] = 2
    arrays = [trails.draw(tracks) for tracks in instants]
    assert [marker.text for marker in on_screen(arrays[:4])["labels"]] == ["Sage", "gone"]
    shown = on_screen(arrays)
    seen, hidden, other = (np.array(rgb(color)) for color in shown["heads"][0].colors)
    assert hidden / seen == pytest.approx([0.45] * 3, abs=0.02) and abs(other - seen).max() > 100
    assert [marker.text for marker in shown["labels"]] == ["Sage"]
    assert sorted(xyz(marker.points)[0, 0] for marker in shown["trails"]) == [2, 3, 4]
    assert "trails" not in on_screen([*arrays, trails.draw(replace(instants[-1], revision=2))])
