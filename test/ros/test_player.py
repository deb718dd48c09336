"""The player on the real graph: an MM-OR take, and seams."""

from itertools import groupby, pairwise

import numpy as np
import pytest
from geometry_or_tracker.msg import ReplayFrame
from geometry_or_tracker.srv import Seek
from harness import OURS, values
from rclpy.serialization import deserialize_message
from rosbags.rosbag2 import Reader
from rosidl_runtime_py.utilities import get_message
from sensor_msgs.msg import Image
from std_srvs.srv import SetBool
from takes import SAW, write_take

from geometry_or_tracker.cli import main
from geometry_or_tracker.geometry import read_rig, write_rig
from geometry_or_tracker.recordings import open_recording
from geometry_or_tracker.recordings.messages import camera_from_info, decode_color, decode_mask, decode_view, stamp_ns
from geometry_or_tracker.ros import qos
from geometry_or_tracker.ros.cameras import read_cameras


def test_a_take_with_large_jpegs_and_corrupt_ones_gives_the_command_lines_tracks(launch, probe, tmp_path):
    take = write_take(tmp_path, 5, width=1280, masked=[0])
    for file in [*tmp_path.glob("*/colorimage/*-000002.jpg"), *tmp_path.glob("*/depthimage/camera02*-000003.tiff")]:
        file.write_bytes(file.read_bytes()[:1000])
    write_rig(rig := tmp_path / "rig.json", open_recording(take).rig)
    (queries := tmp_path / "q.csv").write_text("frame,x,y,z\n0,-0.2,0,1.2\n0,-0.3,0.1,1.2\n1,0.4,0.4,0.8\n")
    assert main(["track", str(take), f"--rig={rig}", f"--queries={queries}", f"--out={tmp_path / 'expected.npz'}"]) == 0

    frames = probe.listen(ReplayFrame, OURS + "replay/frame", qos.REPLAY_FRAMES)
    masks, colors = (
        probe.listen(Image, f"/camera01/{topic}", qos.REPLAYED_IMAGES) for topic in ("mask", "rgb/image_raw")
    )
    probe.watched = launch("replay", recording=take, rig=rig, queries=queries, record="graph.npz", rate=0)
    probe.until(lambda: len(frames) == 5 and masks and colors)
    assert probe.watched.finish() == 0 and "skipped 3 corrupt views" in probe.watched.output
    assert [len(frame.jpeg) for frame in frames] == [2, 2, 0, 1, 2]
    assert SAW in decode_mask(masks[0]) and decode_color(colors[0]).shape == (960, 1280, 3)
    graph, expected = np.load(tmp_path / "graph.npz"), np.load(tmp_path / "expected.npz")
    assert expected["xyz"][-1, 0, 0] > -0.1
    for name in ("stamps_ns", "xyz", "visibility"):
        np.testing.assert_array_equal(graph[name], expected[name])


@pytest.mark.parametrize("options", [[], ["--jpeg"]])
def test_ros_reads_a_converted_bag_and_its_list_of_cameras(tmp_path, options):
    bag, take = tmp_path / "bag", open_recording(write_take(tmp_path, 1, masked=[0]))
    assert main(["convert", str(take.path), "--to=bag", f"--out={bag}", *options]) == 0
    with Reader(bag) as reader:
        sent = {c.topic: deserialize_message(raw, get_message(c.msgtype)) for c, _, raw in reader.messages()}
    (frames,) = take.frames()
    for topics, (name, expected) in zip(read_cameras(bag / "cameras.yaml").cameras, frames.views.items(), strict=True):
        view = decode_view(sent[topics.color], sent[topics.depth])
        np.testing.assert_equal([topics.name, view.color, view.depth], [name, expected.color, expected.depth])
        np.testing.assert_array_equal(camera_from_info(sent[topics.info]).K, read_rig(bag / "rig.json").cameras[name].K)


def test_no_track_crosses_a_loop_or_a_seek(launch, probe, tmp_path):
    take = write_take(tmp_path, 8, width=96)
    write_rig(rig := tmp_path / "rig.json", open_recording(take).rig)
    (tmp_path / "q.csv").write_text("frame,x,y,z,label\n1,-0.17,0,1.2,early\n5,-0.05,0,1.2,late\n")
    frames = probe.listen(ReplayFrame, OURS + "replay/frame", qos.REPLAY_FRAMES)
    probe.watched = launch("replay", recording=take, rig=rig, queries="q.csv", start=3.5, loop="true", rate=20)
    probe.until(lambda: frames and frames[-1].segment >= 2)

    assert probe.call(SetBool, "replay/pause", data=True).success
    probe.status("player", "paused")
    paused = values(probe.status("player", "paused"))
    assert values(probe.status("player", "paused")) == paused
    refused = probe.call(Seek, "replay/seek", seconds=7.5)
    assert not refused.success and "0 to 7.000 s" in refused.message
    assert probe.call(Seek, "replay/seek", seconds=1.0).frame == 1
    probe.call(SetBool, "replay/pause", data=False)
    sought = int(paused["segment"]) + 1
    probe.until(lambda: frames[-1].segment > sought + 1)
    probe.watched.interrupt()

    played = [[frame.index for frame in own] for _, own in groupby(frames, lambda frame: frame.segment)]
    assert played[0] == played[1] == played[-2] == [4, 5, 6, 7] and [*range(1, 8)] in played
    assert all(stamp_ns(a.header) < stamp_ns(b.header) for a, b in pairwise(frames))
    frame_at, seen = {stamp_ns(frame.header): frame for frame in frames}, {}
    for message in probe.tracks:
        for id_, label, state in zip(message.ids, message.labels, message.states, strict=True):
            if state != message.ENDED and stamp_ns(message.header) in frame_at:
                seen.setdefault((id_, label), []).append(frame_at[stamp_ns(message.header)])
    assert all(len({frame.segment for frame in own}) == 1 for own in seen.values()) and len(seen) >= 4
    assert {(label, own[0].index) for (_, label), own in seen.items()} == {("early", 1), ("late", 5)}
