"""Drivers started from cameras.yaml. The real ones need hardware, so stand-ins are installed under their names."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest
import stand_in
from harness import OURS
from tf2_msgs.msg import TFMessage

from geometry_or_tracker.ros import qos, transport
from geometry_or_tracker.ros.drivers import DRIVERS


@pytest.fixture
def installed(environment, tmp_path, simulation, frame_sets):
    prefix = tmp_path / "vendors"
    for driver in DRIVERS.values():
        files = {f"share/ament_index/resource_index/packages/{driver.package}": ""}
        files[f"lib/{driver.package}/{driver.executable}"] = (
            f'#!/bin/sh\nexec "{sys.executable}" "{stand_in.__file__}" "$@"'
        )
        for name, text in files.items():
            (path := prefix / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755)
    environment["AMENT_PREFIX_PATH"] = f"{prefix}:{environment['AMENT_PREFIX_PATH']}"
    environment["STAND_IN"] = stand_in.save_scene(tmp_path / "scene.npz", simulation.true_rig, frame_sets[0])


def started(run):
    """How each stand-in was started, by its camera's name."""
    return {name: json.loads(text) for name, text in re.findall(r"\[(\w+)-\d+\] started (\{.*\})", run.output)}


def test_five_wired_kinects(installed, launch, probe, rig):
    """The scene has images for the first three."""
    probe.watched = run = launch("live", cameras=transport.profile().with_name("five_kinects.yaml"), rig=rig)
    transforms = probe.listen(TFMessage, "/tf_static", qos.kept(10))
    probe.until(lambda: len(started(run)) == 5)
    assert re.findall(r"\[(cam\d)-\d+\]: process started", run.output) == ["cam1", "cam2", "cam3", "cam4", "cam0"]
    for number in range(5):
        given = started(run)[f"cam{number}"]
        assert (given["sensor_sn"], given["node"]) == (f"{number:012}", f"/cam{number}/driver")
        assert given["wired_sync_mode"] == (2 if number else 1)
        assert given.get("subordinate_delay_off_master_usec", 0) == 160 * number
        assert (given["color_enabled"], given["point_cloud"], given["fps"]) == (True, False, 15)
        assert (given["tf"], given["profile"]) == (f"/cam{number}/tf_static", str(transport.profile()))
    probe.status("lifter: synchronizer", "3 of 5")
    probe.next_tracks()
    assert probe.node.count_subscribers(OURS + "cloud") == 0, "in one process the cloud is not serialized"

    os.kill(killed := run.pid_of("cam1"), signal.SIGKILL)
    probe.until(lambda: started(run)["cam1"]["pid"] != killed)
    probe.status("lifter: camera cam1", "delivering")
    children = sorted(link.child_frame_id for message in transforms for link in message.transforms)
    assert children == [f"room_cam{number}_optical" for number in range(3)], "no frame has two parents"
    run.interrupt()


def test_femtos_and_a_realsense_on_a_camera_host(installed, launch, probe, tmp_path):
    (tmp_path / "cameras.yaml").write_text(
        "driver: femto_bolt\nmaster: left\ncameras:\n"
        "- {name: left, serial: CL8K14100WB}\n"
        "- {name: elsewhere, serial: CL8K14100WC}\n"
        "- {name: right, serial: CL25W410012, driver: femto_mega, parameters: {net_device_port: 8090}}\n"
        "- {name: trolley, serial: 031612073525, driver: realsense}\n"
    )
    probe.watched = run = launch("cameras", cameras="cameras.yaml", only="left,right,trolley")
    probe.until(lambda: len(started(run)) == 3)
    expected = {
        "left": {"serial_number": "CL8K14100WB", "sync_mode": "primary", "device_num": 2, "node": "/left/driver"},
        "right": {"sync_mode": "secondary_synced", "depth_delay_us": 320, "net_device_port": 8090},
        "trolley": {"serial_no": "_031612073525", "align_depth.enable": True, "node": "/camera/trolley"},
    }
    for name, given in started(run).items():
        assert given.items() >= (expected[name] | {"camera_name": name, "tf": "/tf_static"}).items()
        assert name == "trolley" or given["depth_registration"]
    run.interrupt()


def test_a_missing_driver_package_is_named(launch, environment):
    prefixes = environment["AMENT_PREFIX_PATH"].split(":")
    prefixes = [prefix for prefix in prefixes if not Path(prefix, "lib", "azure_kinect_ros_driver").exists()]
    environment["AMENT_PREFIX_PATH"] = ":".join(prefixes)
    run = launch("cameras", cameras=transport.profile().with_name("five_kinects.yaml"))
    assert run.finish() != 0
    assert "needs the ROS package azure_kinect_ros_driver" in run.output
