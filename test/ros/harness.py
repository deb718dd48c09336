"""A launched graph, a node that watches it, and cameras that feed it. Everything waits on conditions, not clocks."""

import os
import re
import signal
import subprocess
import threading
import time
from contextlib import suppress

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_or_tracker.msg import TrackArray
from rclpy.executors import SingleThreadedExecutor
from stand_in import KINECT, LATCHED, Driver, ticks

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
        """The latest process of that name."""
        return int(re.findall(rf"\[{name}-\d+\]: process started with pid \[(\d+)\]", self.output)[-1])

    def finish(self):
        return self.process.wait(LIMIT)

    def interrupt(self):
        """Ctrl-C, which must end everything without a complaint, but for processes that the test has killed."""
        os.killpg(self.process.pid, signal.SIGINT)
        assert self.finish() == 0
        assert not re.search("Traceback|ERROR(?!.*exit code -9)|FATAL", self.output)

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

    def latched(self, kind, topic):
        """What a listener that starts now is told."""
        received = self.listen(kind, topic, LATCHED)
        return self.until(lambda: received)[0]

    def next_tracks(self, condition=lambda message: True):
        seen = len(self.tracks)
        return self.until(lambda: next(filter(condition, self.tracks[seen:]), None))

    def call(self, kind, service, **request):
        client = self.node.create_client(kind, OURS + service)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**request))
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def status(self, name, says=""):
        """The next report that says so."""
        self.statuses.pop(name, None)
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

    def __init__(self, probe, rig, sets, styles=None, period=0.25):
        self.drivers = {
            name: Driver(probe.node, f"/{name}", camera.K, camera.dist, (styles or {}).get(name, KINECT))
            for name, camera in rig.cameras.items()
        }
        self.offsets_ns = {name: 160_000 * number for number, name in enumerate(rig.cameras)}
        self.silent, self.jittering = set(), set()
        self._sets, self._period, self._stop = [*sets, *sets[-2:0:-1]], period, threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()
        probe.cameras.append(self)

    def close(self):
        self._stop.set()
        self._thread.join()

    def _run(self):
        for number, now in enumerate(ticks(self._period)):
            if self._stop.is_set():
                return
            offsets, silent = dict(self.offsets_ns), set(self.silent)
            for name, view in self._sets[number % len(self._sets)].views.items():
                jitter = 20_000_000 * (name in self.jittering and number % 4 == 0)
                if name not in silent:
                    self.drivers[name].publish(now + offsets[name] - jitter, view.color, view.depth)


def values(status):
    return {pair.key: pair.value for pair in status.values}
