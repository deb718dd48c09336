"""cameras.yaml, parameters and the transport tuning."""

import re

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


def test_the_shipped_cameras_are_five_kinects():
    cameras, _ = read_cameras(transport.profile().with_name("cameras.yaml"))
    assert len(cameras) == 5
    assert cameras[4] == CameraTopics(
        "cam4", "/cam4/rgb/image_raw", "/cam4/depth_to_rgb/image_raw", "/cam4/rgb/camera_info"
    )


def test_cameras_as_windows_saves_them(tmp_path):
    text = "cameras:\r\n- name: '007'\r\n  namespace: /or/k1/\r\n  depth: /aligned\r\nsynchronize:\r\n  patience: 1\r\n"
    (path := tmp_path / "cameras.yaml").write_bytes(text.encode("utf-8-sig"))
    cameras, settings = read_cameras(path)
    assert cameras == [CameraTopics("007", "/or/k1/rgb/image_raw", "/aligned", "/or/k1/rgb/camera_info")]
    assert settings.patience == 1


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "expected `cameras:`"),
        ("cameras: [a", "not valid YAML"),
        ("camera: [a]", "did you mean 'cameras'"),
        ("cameras: []", "1 to 16"),
        (f"cameras: {[f'c{n}' for n in range(17)]}", "1 to 16"),
        ("cameras: [a, {name: b, colour: x}]", "camera 2: unknown key 'colour'; did you mean 'color'"),
        ("cameras: [{color: x}]", "name is missing"),
        ("cameras: [007]", "put it in quotes"),
        ("cameras: [a/b]", "may hold only"),
        ("cameras: [a-b, a_b]", "both use the name a_b"),
        ("cameras: [a, {name: b, namespace: a}]", "both use /a/rgb/image_raw"),
        ("cameras: [{name: a, color: 'x y'}]", "is no topic name"),
        ("cameras: [a]\nsynchronize: {slope: 1}", "did you mean 'slop'"),
    ],
)
def test_bad_cameras_are_refused_with_the_cause(tmp_path, text, says):
    (path := tmp_path / "cameras.yaml").write_text(text)
    with pytest.raises(InputError, match=f"(?s)cameras.yaml: .*{re.escape(says)}"):
        read_cameras(path)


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


def test_tuning_opens_no_network_that_ros_localhost_only_has_closed(environment, monkeypatch):
    assert "UDPv4" in transport.profile().read_text()
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    assert "UDPv4" not in transport.profile().read_text()


@pytest.mark.parametrize("variable", [transport.PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE"])
def test_tuning_leaves_the_users_choices_alone(environment, monkeypatch, variable):
    assert transport.tuning()[transport.PROFILE_VARIABLE] == str(transport.profile())
    monkeypatch.setenv(variable, "mine.xml")
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "1")
    assert not {transport.PROFILE_VARIABLE, "MALLOC_TRIM_THRESHOLD_"} & transport.tuning().keys()
