"""Time each stage through the library, on one room. Prints one line of JSON.

python benchmarks/stages.py ROOM [PRESET]
"""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from rclpy.serialization import serialize_message

from geometry_or_tracker.geometry import read_rig
from geometry_or_tracker.lift import Lifter, LifterSettings
from geometry_or_tracker.presets import preset_values
from geometry_or_tracker.recordings import open_recording, read_queries
from geometry_or_tracker.rectify import Rectifier
from geometry_or_tracker.ros import convert
from geometry_or_tracker.track import Tracker, TrackerSettings, warm_up

SETTLED = 5  # frames that a rate leaves out


class Clock:
    """Milliseconds of each use, by stage."""

    def __init__(self) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.times[stage].append(1000 * (time.perf_counter() - start))


def measure(room: Path, preset: str) -> dict[str, float]:
    """The stages one after another, and then the frame rate with decoding overlapped, as a user's loop has it."""
    recording, rig, clock = open_recording(room), read_rig(room / "truth" / "rig.json"), Clock()
    lifting, tracking = (kind(**preset_values(preset, kind)) for kind in (LifterSettings, TrackerSettings))
    lifter, (tracker, streamed) = Lifter(rig, lifting), (Tracker(rig, tracking), Tracker(rig, tracking))
    for each in (tracker, streamed):
        each.add(read_queries(room / "queries.csv", rig, len(recording)))
    warm_up()
    with clock("rectify"):
        rectifier = Rectifier()
        rectifier.estimate(recording.rig, list(recording.frames(rectifier.wanted(recording.stamps_ns))))
    for frame in range(len(recording)):
        with clock("decode"):
            [frames] = recording.frames([frame], lifting.cloud_width)
        with clock("lift"):
            cloud = lifter.step(frames)
            cloud.xyz[0, 0, 0].cpu()  # waits for a GPU
        with clock("track"):
            [tracks] = tracker.step(cloud)
        with clock("serialize_cloud"):
            serialize_message(convert.cloud_message(cloud))
        with clock("serialize_tracks"):
            serialize_message(convert.tracks_message(tracks))
    ends = []
    for frames in recording.frames(width=lifting.cloud_width):
        streamed.step(lifter.step(frames))
        ends.append(time.perf_counter())
    means = {f"{stage}_ms": float(np.mean(times)) for stage, times in clock.times.items()}
    return means | {"fps": 1 / float(np.mean(np.diff(ends[SETTLED:])))}


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]), (*sys.argv[2:], "default")[0])))
