"""A launched graph, a node that watches it, and cameras that feed it. Everything waits on conditions, not clocks."""

import os
import re
import signal
import subprocess
import threading
import time
from contextlib import suppress
from itertools import count

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_or_tracker.msg import TrackArray
from rclpy.executors import SingleThreadedExecutor

from geometry_or_tracker.ros import qos
from geometry_or_tracker.ros.player_node import Driver

LIMIT = 180  # seconds: reached only by a failure, even on a loaded machine
OURS = "/geometry_or_tracker/"


class Launch:
    """A command in a process group of its own, as in a terminal."""

    def __init__(self, command, environment, log):
        self._log = log
        with log.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self.process = subprocess.Popen(command, env=environment, cwd=log.parent, start_new_session=True, **streams)

    @property
    def output(self):
        return self._log.read_text()

    def pid_of(self, name):
        return int(re.search(rf"\[{name}-\d+\]: process started with pid \[(\d+)\]", self.output)[1])

    def finish(self):
        return self.process.wait(LIMIT)

    def interrupt(self):
        """Ctrl-C, which must end everything without a complaint."""
        os.killpg(self.process.pid, signal.SIGINT)
        assert self.finish() == 0
        assert not re.search("Traceback|ERROR|FATAL", self.output)

    def close(self):
        if self.process.poll() is None:  # gently at first, so that shared memory is given back
            self.process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        print(self.output)  # pytest shows it for a failed test


class Probe:
    """Callbacks run only inside `until`."""

    def __init__(self):
        self._context = rclpy.Context()
        rclpy.init(context=self._context)
        self.node = rclpy.create_node("probe", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.watched = None  # a Launch whose end fails the wait at once
        self.cameras = []
        self.statuses = {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)
        self.tracks = self.listen(TrackArray, OURS + "tracks", 1000)

    def listen(self, kind, topic, profile=100):
        received = []
        self.node.create_subscription(kind, topic, received.append, profile)
        return received

    def until(self, condition):
        deadline, ended = time.monotonic() + LIMIT, False
        while not (result := condition()):
            if self.watched and not ended and self.watched.process.poll() is not None:
                deadline, ended = time.monotonic() + 5, True  # what it sent last may still be queued
            assert time.monotonic() < deadline, "the launch ended" if ended else "timed out"
            self._executor.spin_once(0.05)
        return result

    def next_tracks(self, condition=lambda message: True):
        seen = len(self.tracks)
        return self.until(lambda: next(filter(condition, self.tracks[seen:]), None))

    def call(self, kind, service, **request):
        client = self.node.create_client(kind, OURS + service)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**request))
        self.until(future.done)
        return future.result()

    def status(self, name, says=""):
        self.until(lambda: name in self.statuses and says in self.statuses[name].message)
        return self.statuses[name]

    def close(self):
        for cameras in self.cameras:
            cameras.close()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def _on_diagnostics(self, array):
        self.statuses |= {status.name: status for status in array.status}


class Cameras:
    """Drivers that show `sets` back and forth without end, each with its own slightly different clock."""

    def __init__(self, probe, rig, sets, profiles=None, period=0.25):
        profiles = dict.fromkeys(rig.cameras, qos.IMAGES) | (profiles or {})
        self.drivers = {name: Driver(probe.node, name, camera, profiles[name]) for name, camera in rig.cameras.items()}
        self.offsets_ns = {name: 160_000 * number for number, name in enumerate(rig.cameras)}
        self.silent = set()
        self._sets, self._period, self._stop = [*sets, *sets[-2:0:-1]], period, threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()
        probe.cameras.append(self)

    def close(self):
        self._stop.set()
        self._thread.join()

    def _run(self):
        for number in count():
            now, offsets, silent = time.time_ns(), dict(self.offsets_ns), set(self.silent)
            for name, view in self._sets[number % len(self._sets)].views.items():
                if name not in silent:
                    self.drivers[name].publish(now + offsets[name], view)
            if self._stop.wait(self._period):
                return


def values(status):
    return {pair.key: pair.value for pair in status.values}
