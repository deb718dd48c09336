"""cameras.yaml, parameters and the transport tuning."""

import fcntl
import os
import re
from pathlib import Path

import pytest
import rclpy

from geometry_or_tracker.geometry import InputError
from geometry_or_tracker.ros import transport
from geometry_or_tracker.ros.cameras import CameraTopics, read_cameras
from geometry_or_tracker.ros.lifter_node import LifterNode
from geometry_or_tracker.ros.node import Stage
from geometry_or_tracker.ros.player_node import PlayerNode, PlayerSettings
from geometry_or_tracker.ros.rectifier_node import RectifierNode
from geometry_or_tracker.ros.tracker_node import TrackerNode
from geometry_or_tracker.ros.work import Lifetime

CLEAN = """driver: azure_kinect
master: cam0
parameters:
  fps: 30
cameras:
  - name: cam0
    serial: "000123456712"
  - name: cam1
    serial: "000000000019"
    parameters: {color_resolution: 1536P, body_tracking_smoothing_factor: 0.5}
  - name: "007"
    driver: realsense
synchronize:
  patience: 0.25
"""


def read(tmp_path, text):
    (path := tmp_path / "cameras.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_cameras(path)


def test_the_shipped_cameras_are_five_kinects():
    listed = read_cameras(transport.profile().with_name("cameras.yaml"))
    assert (len(listed.cameras), listed.devices) == (5, [])
    topics = "/cam4/rgb/image_raw", "/cam4/depth_to_rgb/image_raw", "/cam4/rgb/camera_info"
    assert listed.cameras[4] == CameraTopics("cam4", *topics, "/cam4")
    wired = read_cameras(transport.profile().with_name("five_kinects.yaml"))
    assert (wired.cameras, len(wired.devices), wired.master) == (listed.cameras, 5, "cam0")


def test_a_clean_file(tmp_path):
    listed = read(tmp_path, CLEAN)
    assert [device.serial for device in listed.devices] == ["000123456712", "000000000019"]
    assert listed.devices[1].parameters == {
        "fps": 30,
        "color_resolution": "1536P",
        "body_tracking_smoothing_factor": 0.5,
    }
    assert listed.cameras[2].depth == "/camera/camera_007/aligned_depth_to_color/image_raw"
    assert (listed.master, listed.synchronize.patience) == ("cam0", 0.25)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace('"', ""),
        CLEAN.replace("\n", "  \n\n"),
        "Cameras of theatre 2\n\n" + CLEAN,
        "---\n# theatre 2: the new rig\n" + CLEAN,
        CLEAN.replace("name", "Name").replace("serial", "SERIAL ").replace("azure_kinect", "Azure Kinect"),
        CLEAN.replace("0.25", "0,25"),
        CLEAN.replace("0.25", "'0.25'").replace("fps: 30", "fps: '30'"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace(": ", ":\N{NO-BREAK SPACE}"),
        CLEAN.replace("synchronize", "  -\nsynchronize"),
    ],
    ids=["windows", "unquoted", "spaces", "title", "comment", "case", "comma", "quoted", "tabs", "pasted", "empty row"],
)
def test_cameras_as_people_save_them_read_like_clean_ones(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, CLEAN)


def test_own_topics_and_a_camera_without_depth(tmp_path):
    text = "cameras: [{name: a, namespace: /or/k1/, depth: /aligned, registered: yes}, {name: b, depth: none}]"
    own, plain = read(tmp_path, text).cameras
    assert (own.color, own.depth, own.registered) == ("/or/k1/rgb/image_raw", "/aligned", True)
    assert (plain.color, plain.depth) == ("/b/rgb/image_raw", "")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "expected `cameras:`"),
        ("cameras: [a", "line 1: not valid YAML"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("#" * 2**21, "larger than 1 MB"),
        ("camera: [a]", "did you mean 'cameras'"),
        ("cameras: []", "1 to 16"),
        (f"cameras: {[f'c{n}' for n in range(17)]}", "17 cameras; there must be 1 to 16"),
        ("cameras:\n- a\n- {name: b, colour: x}", "line 3: unknown key 'colour'; did you mean 'color'"),
        ("cameras:\n- name: a\n  name: b", "line 3: name is given twice"),
        ("cameras: [{color: x}]", "name is missing"),
        ("cameras: [a/b]", "may hold only"),
        ("cameras: [a-b, a_b]", "both use the name a_b"),
        ("cameras: [a, {name: b, namespace: a}]", "both use /a/rgb/image_raw"),
        ("cameras: [{name: a, color: 'x y'}]", "is no topic name"),
        ("cameras: [a]\nsynchronize: {slope: 1}", "line 2: unknown key 'slope'; did you mean 'slop'"),
        ("cameras: [a]\nsynchronize: {patience: 500}", "line 2: patience must be from"),
        ("cameras: [a]\nsynchronize:\n  timeout: 1,500", "line 3: 1,500 is ambiguous"),
        ("driver: kinect\ncameras: [a]", "line 1: unknown driver 'kinect'; did you mean 'azure_kinect'"),
        ("cameras: [{name: a, serial: 1.23E+11}]", "only letters and digits"),
        ("cameras: [{name: a, serial: 01}, {name: b, serial: 01}]", "both use the serial number 01"),
        ("master: b\ncameras: [{name: a, serial: 1}, b]", "line 1: the master 'b' must be"),
        (f"master: c0\ncameras: {[{'name': f'c{n}', 'serial': n} for n in range(10)]}", "1 to 8 other cameras, not 9"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_cameras_are_refused_with_the_cause(tmp_path, text, says):
    with pytest.raises(InputError, match=f"(?s)cameras.yaml: .*{re.escape(says)}"):
        read(tmp_path, text)


@pytest.mark.parametrize("kind", [RectifierNode, LifterNode, TrackerNode, PlayerNode])
def test_no_two_settings_of_a_node_share_a_name(kind):
    names = [name for settings in kind.SETTINGS for name in vars(settings())]
    assert len(names) == len(set(names))


def test_parameters_come_from_the_settings(tuned):
    class Example(Stage):
        SETTINGS = (PlayerSettings,)

    rclpy.init(args=["--ros-args", "-p", "rate:=2"])
    try:
        node = Example("example", Lifetime())
        assert node.settings(PlayerSettings) == PlayerSettings(rate=2)
        assert (node.get_parameter("rate").value, node.get_parameter("wait").value) == (2.0, "never")
        described = node.describe_parameter("rate")
        assert (described.read_only, described.floating_point_range[0].to_value) == (True, 1000)
        assert "speed" in described.description
        node.destroy_node()
    finally:
        rclpy.shutdown()


@pytest.mark.parametrize("distro", ["jazzy", "humble"])
def test_only_the_network_argument_opens_the_graph(environment, monkeypatch, distro):
    monkeypatch.setenv("ROS_DISTRO", distro)
    monkeypatch.setenv(transport.RANGE_VARIABLE, "SUBNET")
    monkeypatch.setenv(transport.PROFILE_VARIABLE, str(transport.profile()))
    closed = transport.environment(network=False)
    assert (
        closed.get("ROS_LOCALHOST_ONLY") == "1"
        if distro == "humble"
        else closed[transport.RANGE_VARIABLE] == "LOCALHOST"
    )
    assert "UDPv4" not in Path(closed[transport.PROFILE_VARIABLE]).read_text()
    for name, value in closed.items():
        monkeypatch.setenv(name, value)
    opened = transport.environment(network=True)
    assert (opened[transport.RANGE_VARIABLE], opened["ROS_LOCALHOST_ONLY"]) == ("SUBNET", "")
    assert "UDPv4" in Path(opened[transport.PROFILE_VARIABLE]).read_text()


def test_only_the_shared_memory_of_dead_processes_is_freed(tmp_path):
    for name, size, age in [("dead", 2**27, 9), ("a11e", 2**27, 9), ("0e", 2**27, 0), ("5a11", 2**19, 9)]:
        with (tmp_path / f"fastrtps_{name}").open("w") as segment:
            segment.truncate(size)
        (lock := tmp_path / f"fastrtps_{name}_el").touch()
        os.utime(lock, (0, lock.stat().st_mtime - age))
    with (tmp_path / "fastrtps_a11e_el").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        transport.free_shared_memory(tmp_path)
    assert {path.name.split("_")[1] for path in tmp_path.iterdir()} == {"a11e", "0e", "5a11"}


@pytest.mark.parametrize("variable", [transport.PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE"])
def test_tuning_leaves_the_users_choices_alone(environment, monkeypatch, variable):
    assert transport.tuning()[transport.PROFILE_VARIABLE] == str(transport.profile())
    monkeypatch.setenv(variable, "mine.xml")
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "1")
    assert not {transport.PROFILE_VARIABLE, "MALLOC_TRIM_THRESHOLD_"} & transport.tuning().keys()
