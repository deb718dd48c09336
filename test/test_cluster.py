"""`track --ray local`, on a real cluster."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pytest
from tiny import run, tiny_rig, tiny_sets

from geometry_or_tracker.cli.tracking import checkpoint
from geometry_or_tracker.geometry import InputError, write_rig
from geometry_or_tracker.recordings import write_frames
from geometry_or_tracker.recordings.track_log import last_frame

TRACK = "track", "--rig", "rig.json", "--queries", "q.csv", "--no-watch"
FRAMES = 300


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """The command, on a long recording, a missing one and a short one."""
    monkeypatch.chdir(tmp_path)
    write_frames("long", tiny_rig(), tiny_sets(tiny_rig(), range(FRAMES)))
    write_frames("short", tiny_rig(), tiny_sets(tiny_rig()))
    write_rig("rig.json", tiny_rig())
    Path("q.csv").write_text("frame,x,y,z\n0,0,0,1\n")
    words = *TRACK, "long", "missing", "short", "--out", "results", "--ray", "local", "--ray-cpus", "999"
    with TemporaryDirectory() as short_path:  # for Ray's sockets
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent), "RAY_TMPDIR": short_path}
        environment["RAY_worker_niceness"] = "0"  # or other work on the machine starves the workers
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with psutil.Popen([sys.executable, "-m", "geometry_or_tracker", *words], env=environment, **streams) as child:
            yield child
            with suppress(psutil.NoSuchProcess):
                child.terminate()


def has_frames(log):
    with suppress(InputError, OSError):
        return last_frame(Path(log)) >= 0


def holder_of(name, driver):
    """The process of the cluster that has this file open."""
    for process in driver.children(recursive=True):
        with suppress(psutil.Error):
            if any(file.path.endswith(name) for file in process.open_files()):
                return process
    return None


def survey(processes):
    """The addresses that they use, and the words of their commands."""
    addresses, words = set(), set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            ends = [end for connection in process.net_connections() for end in (connection.laddr, connection.raddr)]
            addresses |= {ip_address(end.ip.removeprefix("::ffff:")) for end in ends if end}
            words |= {Path(word).name for word in process.cmdline()}
    return addresses, words


def test_a_cluster_stays_on_this_host_and_outlives_a_worker(driver):
    while not (worker := has_frames("results/long.partial.sqlite") and holder_of("long.partial.sqlite", driver)):
        assert driver.poll() is None, driver.communicate()
        time.sleep(0.05)
    worker.suspend()  # so that a checkpoint is due however fast the machine
    cluster = driver.children(recursive=True)
    addresses, words = survey([driver, *cluster])
    assert addresses and all(address.is_loopback for address in addresses)
    assert "raylet" in words and "dashboard.py" not in words
    time.sleep(checkpoint.FIRST_WAIT)
    worker.resume()
    while driver.poll() is None and not Path("results/long.partial.state").exists():
        time.sleep(0.005)
    worker.kill()

    out, errors = driver.communicate(timeout=180)
    assert "Resuming at frame" in out and "2 of 3 recordings are tracked" in out
    assert driver.returncode == 1 and "missing: No such file" in errors and "Traceback" not in errors
    assert not psutil.wait_procs(cluster, timeout=30)[1]
    assert run(*TRACK, "long", "short", "--out", "here") == 0
    for name in ("long.npz", "short.npz"):
        np.testing.assert_equal(dict(np.load(Path("results", name))), dict(np.load(Path("here", name))))
