"""Cameras on a second host, which is a network namespace here. It needs iproute2 and user namespaces, or root."""

import json
import sys
from pathlib import Path

import yaml
from harness import Launch
from stand_in import save_scene

from geometry_or_tracker.ros import transport


def test_only_network_true_reaches_another_host(environment, tmp_path, rig, simulation, frame_sets, names):
    (tmp_path / "cameras.yaml").write_text(yaml.safe_dump({"cameras": names}))
    environment["STAND_IN"] = save_scene(tmp_path / "scene.npz", simulation.true_rig, frame_sets[0])
    environment[transport.RANGE_VARIABLE] = "SUBNET"  # as ROS's own set-up scripts leave it
    words = ["ros2", "launch", "geometry_or_tracker", "live.launch.py", "cameras:=cameras.yaml", f"rig:={rig}"]
    hosts = ["unshare", "--map-root-user", "--net", sys.executable, str(Path(__file__).with_name("two_hosts.py"))]
    run = Launch([*hosts, *words, "rviz:=false"], environment, tmp_path / "hosts.log")
    try:
        assert run.finish() == 0
        crossed = json.loads(run.output.splitlines()[-1])
    finally:
        run.close()
    assert crossed["false"] == {"tracks": 0, "heard of": False}
    assert crossed["true"]["tracks"] >= 3 and crossed["true"]["heard of"]
