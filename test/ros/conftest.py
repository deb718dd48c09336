"""Fixtures for the real graph. These tests need a sourced ROS 2 and the built package: `make test` provides both."""

import fcntl
import os
import tempfile
from pathlib import Path

import pytest
import yaml
from harness import Launch, Probe

from geometry_or_tracker.ros import transport


@pytest.fixture
def domain():
    """A ROS_DOMAIN_ID that no other run of these tests by this user is in."""
    for number in sorted(range(30, 100), key=lambda number: (number - os.getpid()) % 70):
        with Path(tempfile.gettempdir(), f"geometry-or-tracker-{os.getuid()}-domain-{number}").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield number
            return
    pytest.fail("every ROS domain is taken")


@pytest.fixture
def environment(domain, tmp_path, monkeypatch):
    """That of a user who has tuned nothing."""
    monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros_home"))
    monkeypatch.delenv(transport.PROFILE_VARIABLE, raising=False)
    return dict(os.environ)


@pytest.fixture
def tuned(environment, monkeypatch):
    """For any rclpy.init here. This process stands in for camera drivers, and Fast DDS reads its profile only once."""
    monkeypatch.setenv(transport.PROFILE_VARIABLE, str(transport.profile()))


@pytest.fixture
def probe(tuned):
    """A node in this process."""
    probe = Probe()
    yield probe
    probe.close()


@pytest.fixture
def launch(environment, tmp_path):
    """launch("replay", recording=...) starts `ros2 launch`. What is still running after the test is ended."""
    started = []

    def start(name, **arguments):
        unseen = {} if name == "cameras" else {"rviz": "false"}
        words = [f"{key}:={value}" for key, value in (unseen | arguments).items()]
        command = ["ros2", "launch", "geometry_or_tracker", f"{name}.launch.py", *words]
        started.append(Launch(command, environment, tmp_path / f"launch{len(started)}.log"))
        return started[-1]

    yield start
    for process in started:
        process.close()


@pytest.fixture
def names(simulation):
    return list(simulation.true_rig.cameras)


@pytest.fixture(scope="session")
def rig(scene_folder):
    return scene_folder / "truth" / "rig.json"


@pytest.fixture
def live(launch, probe, tmp_path, names):
    """Start live.launch.py on `listed`, by default the simulation's cameras, and have the probe watch it."""

    def start(listed=names, **arguments):
        (tmp_path / "cameras.yaml").write_text(yaml.safe_dump({"cameras": listed}))
        probe.watched = launch("live", cameras="cameras.yaml", **{"seeding": "never"} | arguments)
        return probe.watched

    return start
