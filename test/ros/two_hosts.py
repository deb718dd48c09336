"""Run in a new network namespace: joins it to a second one by a virtual cable, and runs the cameras over there.

Arguments: the launch's own words. It prints what crossed, as JSON. Nothing else is reachable from either namespace.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import stand_in
from harness import Launch, Probe

from geometry_or_tracker.ros import transport

HERE, THERE = "192.0.2.1", "192.0.2.2"  # addresses that are reserved for examples
USERS = dict(os.environ)


def shell(line, inside=()):
    subprocess.run([*inside, "sh", "-ec", line], check=True)


def second_host(holder):
    """The words that run a command there. It has a /dev/shm of its own."""
    inside = ["nsenter", "--target", str(holder.pid), "--net", "--mount"]
    shell(f"ip link add cable type veth peer name cable netns {holder.pid}")
    for address, words in [(HERE, ()), (THERE, inside)]:
        shell(f"ip link set lo up; ip address add {address}/24 dev cable; ip link set cable up", words)
        shell("ip route add 224.0.0.0/4 dev cable", words)
    shell("mount -t tmpfs tmpfs /dev/shm", inside)
    return inside


def watch(network, inside, words):
    """The cameras' host looks for ours both by multicast and by its address."""
    run = Launch([*words, f"network:={network}"], USERS, Path(f"{network}.log").absolute())
    eager = USERS | transport.tuning(USERS) | {"ROS_STATIC_PEERS": HERE}
    cameras = Launch([*inside, sys.executable, stand_in.__file__], eager, Path(f"cameras-{network}.log").absolute())
    probe = Probe()
    try:
        probe.watched = run
        probe.until(lambda: "started" in cameras.output)
        if network == "true":
            probe.until(lambda: len(probe.tracks) >= 3)
        else:
            for _ in range(4):  # seconds: each side has announced itself again
                probe.status("lifter: synchronizer", "nothing synchronizes")
        return {"tracks": len(probe.tracks), "heard of": "sees the graph" in cameras.output}
    finally:
        probe.close()
        for process in (run, cameras):
            process.close()


def main():
    with subprocess.Popen(["unshare", "--net", "--mount", "sh", "-c", "echo; read _"], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        inside = second_host(holder)
        os.environ.update(transport.environment(network=False))  # for the probe
        print(json.dumps({network: watch(network, inside, sys.argv[1:]) for network in ("false", "true")}))


if __name__ == "__main__":
    main()
