"""Memory and latency of the live graph over many frames. Needs ROS: run it in `make shell`.

python benchmarks/soak.py [--frames 10000] [--fps 15] [--cameras 3] [--width 160] [processes:=3 ...]

A simulated room is shown back and forth, with the clock's stamps, to a graph that seeds and records its tracks.
Latency is from an image's stamp until its tracks arrive. A rate that the graph cannot take shows it under overload.
The exit status is 1 if memory or latency in the last tenths is well above that in the second and third.
"""

import argparse
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from threading import Event, Thread

import numpy as np
import psutil
import rclpy
import yaml
from geometry_or_tracker.msg import TrackArray

from geometry_or_tracker.geometry import FrameSet, write_rig
from geometry_or_tracker.recordings.messages import stamp_ns
from geometry_or_tracker.ros import names, transport
from geometry_or_tracker.ros.played_camera import PlayedCamera
from geometry_or_tracker.simulate import Simulation, SimulationSettings

SCENE_FRAMES = 60
MORE_MEMORY, MORE_LATENCY = 1.05, 1.5  # the most that counts as flat
SILENCE = 120.0  # seconds without tracks after which the graph is given up


@contextmanager
def launched(simulation: Simulation, words: list[str]) -> Iterator[psutil.Process]:
    """live.launch.py, with its files in a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        write_rig(Path(folder, "rig.json"), simulation.true_rig)
        Path(folder, "cameras.yaml").write_text(yaml.safe_dump({"cameras": list(simulation.true_rig.cameras)}))
        files = ["cameras:=cameras.yaml", "rig:=rig.json", "record:=tracks.sqlite", "rviz:=false"]
        command = ["ros2", "launch", names.PACKAGE, "live.launch.py", *files, *words]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, start_new_session=True) as launch:
            try:
                yield psutil.Process(launch.pid)
            finally:
                os.killpg(launch.pid, signal.SIGINT)


def show(cameras: dict[str, PlayedCamera], sets: list[FrameSet], fps: float, stop: Event) -> None:
    """Publish on a regular grid of stamps, as a sensor does, until `stop`."""
    period_ns = round(1e9 / fps)
    for frames in cycle([*sets, *sets[-2:0:-1]]):
        due_ns = (time.time_ns() // period_ns + 1) * period_ns
        if stop.wait((due_ns - time.time_ns()) / 1e9):
            return
        for name, view in frames.views.items():
            cameras[name].publish(due_ns, view)


def tenths(node: rclpy.node.Node, graph: psutil.Process, frames: int) -> Iterator[dict[str, float]]:
    """The figures of each tenth of `frames` tracked frames."""
    heard: list[tuple[int, int, int]] = []  # stamp, arrival and number of tracks
    topic = f"/{names.NAMESPACE}/{names.TRACKS}"
    node.create_subscription(
        TrackArray, topic, lambda m: heard.append((stamp_ns(m.header), time.time_ns(), len(m.ids))), 100
    )
    for _ in range(10):
        heard.clear()
        started = time.time_ns()
        while len(heard) < frames // 10:
            rclpy.spin_once(node, timeout_sec=1)
            if time.time_ns() - (heard[-1][1] if heard else started) > SILENCE * 1e9:
                raise SystemExit("the graph sends no tracks")
        stamps, arrivals, tracks = np.transpose(heard)
        median, slow = np.percentile(arrivals - stamps, [50, 99]) / 1e6
        memory = sum(child.memory_full_info().uss for child in graph.children(recursive=True)) / 1e6
        fps = (len(heard) - 1) * 1e9 / np.ptp(arrivals)
        yield {"fps": fps, "tracks": tracks.mean(), "median ms": median, "99% ms": slow, "memory MB": memory}


def is_flat(rows: list[dict[str, float]]) -> bool:
    """The first tenth holds the start, so it is left out."""
    growth = {key: min(row[key] for row in rows[-2:]) / max(row[key] for row in rows[1:3]) for key in rows[0]}
    return growth["memory MB"] <= MORE_MEMORY and growth["median ms"] <= MORE_LATENCY


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"frames": 10_000, "fps": 15.0, "cameras": 3, "width": 160}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument("words", nargs="*", metavar="name:=value", help="further launch arguments")
    args = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's launch would inherit "ignore"
    simulation = Simulation(SimulationSettings(seed=1, cameras=args.cameras, width=args.width, frames=SCENE_FRAMES))
    sets, stop, rows = [simulation.frame(index) for index in range(SCENE_FRAMES)], Event(), []
    os.environ.update(transport.environment(network=False))
    rclpy.init()
    node = rclpy.create_node("soak")
    cameras = {name: PlayedCamera(node, name, camera, False) for name, camera in simulation.true_rig.cameras.items()}
    (showing := Thread(target=show, args=(cameras, sets, args.fps, stop))).start()
    try:
        with launched(simulation, args.words) as graph:
            for row in tenths(node, graph, args.frames):
                rows.append(row)
                figures = ", ".join(f"{key} {value:.1f}" for key, value in row.items())
                print(f"frames {len(rows) * (args.frames // 10)}: {figures}", flush=True)
    finally:
        stop.set()
        showing.join()
        rclpy.try_shutdown()
    print("Memory and latency are flat." if is_flat(rows) else "Memory or latency has grown.")
    return 0 if is_flat(rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())
