"""The frame rate and memory of the launched graph, which a lossless replay feeds as fast as it can take."""

import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import rclpy
from geometry_or_tracker.msg import TrackArray
from stages import SETTLED

from geometry_or_tracker.ros import names, transport


def replay(room: Path, *words: str) -> dict[str, float]:
    """The player shares the cores. Memory is the sum of the nodes' peaks, without the player."""
    os.environ.update(transport.environment(network=False))
    rclpy.init()
    node, arrivals, peaks = rclpy.create_node("benchmark"), [], {}
    topic = f"/{names.NAMESPACE}/{names.TRACKS}"
    node.create_subscription(TrackArray, topic, lambda _: arrivals.append(time.perf_counter()), 100, raw=True)
    with tempfile.TemporaryDirectory() as folder:
        files = {"recording": room, "rig": room / "truth" / "rig.json", "queries": room / "queries.csv"}
        values = files | {"save_rig": Path(folder, "rig.json"), "rate": 0, "rviz": "false"}
        command = ["ros2", "launch", names.PACKAGE, "replay.launch.py", *(f"{k}:={v}" for k, v in values.items())]
        with subprocess.Popen([*command, *words], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as launch:
            while launch.poll() is None:
                rclpy.spin_once(node, timeout_sec=0.5)
                if len(arrivals) % 10 == 9:
                    peaks |= _peaks(launch.pid)
    rclpy.shutdown()
    if launch.returncode or len(arrivals) <= SETTLED + 1:
        raise SystemExit(f"the graph failed on {room}")
    return {"fps": 1 / float(np.mean(np.diff(arrivals[SETTLED:]))), "peak_MB": sum(peaks.values())}


def _peaks(launch: int) -> dict[int, float]:
    peaks = {}
    with suppress(psutil.Error, OSError, IndexError):  # a node may be ending
        for child in psutil.Process(launch).children():
            if not child.cmdline()[1].endswith("player"):
                peaks[child.pid] = (
                    int(Path(f"/proc/{child.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
                )
    return peaks
