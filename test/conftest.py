"""Small simulated scenes that tests share. Treat them as read-only."""

import signal

import pytest

from geometry_or_tracker.simulate import Simulation, SimulationSettings

# A shell's background job ignores Ctrl-C, and so would every program that the tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def simulation():
    """Three cameras of 320x240, 12 frames and 64 tracks, with a given calibration that has drifted."""
    return Simulation(SimulationSettings(seed=1, cameras=3, width=320, frames=12, tracks=64, hints="drift"))


@pytest.fixture(scope="session")
def frame_sets(simulation):
    """Every FrameSet of `simulation`."""
    return [simulation.frame(index) for index in range(simulation.settings.frames)]


@pytest.fixture(scope="session")
def scene_folder(simulation, tmp_path_factory):
    """`simulation` as a frames folder, with queries.csv, truth/rig.json and truth/tracks.npz."""
    folder = tmp_path_factory.mktemp("scene") / "room"
    simulation.write(folder)
    return folder


@pytest.fixture(scope="session")
def knocked():
    """Four cameras for 6 s at 2 fps; cam1 is knocked by 3 degrees after 1.2 s."""
    room = SimulationSettings(seed=2, cameras=4, width=320, frames=12, fps=2, tracks=32, knock_at=1.2, knock_camera=1)
    return Simulation(room)
