"""Values survive real rclpy messages and their serialization."""

import subprocess
import sys
from dataclasses import fields, replace

import numpy as np
import pytest
import torch
from geometry_or_tracker.msg import TrackArray
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image
from sensor_msgs_py.point_cloud2 import read_points

from geometry_or_tracker.geometry import InputError, rig_to_dict
from geometry_or_tracker.lift import Lifter
from geometry_or_tracker.recordings import messages
from geometry_or_tracker.ros import convert, unpack_tracks
from geometry_or_tracker.ros.tracks import flat
from geometry_or_tracker.ros.trails import Trails
from geometry_or_tracker.track import State, Tracks

STAMP_NS = 1_800_000_000_123_456_789


def sent(message):
    return deserialize_message(serialize_message(message), type(message))


def random_tracks(count, seed=0):
    random = np.random.default_rng(seed)
    positions, velocities = random.normal(size=(2, count, 3)).astype(np.float32)
    ids, labels = np.arange(count, dtype=np.uint32) + 2**31, tuple(f"säge {row}" for row in range(count))
    states, bodies = (np.arange(count) % 4).astype(np.uint8), random.integers(-1, 5, count, np.int32)
    return Tracks(STAMP_NS, 7, ids, labels, positions, velocities, random.random(count, np.float32), states, bodies)


@pytest.fixture(scope="module")
def cloud(simulation, frame_sets):
    cloud = Lifter(simulation.true_rig, device="cpu").step(frame_sets[0])
    return type(cloud)(STAMP_NS, 70_000, cloud.xyz, cloud.rgb, cloud.features)


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("order", "<>")
def test_16uc1_depth_is_exact(order, padding):
    millimetres = np.random.default_rng(0).integers(0, 2**16, (5, 7)).astype(f"{order}u2")
    rows = np.pad(millimetres.view(np.uint8), ((0, 0), (0, padding)), constant_values=255)
    image = Image(
        height=5, width=7, encoding="16UC1", is_bigendian=int(order == ">"), step=14 + padding, data=flat(rows)
    )
    np.testing.assert_array_equal(np.rint(messages.decode_depth(sent(image)) * 1000.0), millimetres)


def test_padded_colour_is_exact():
    bgra = np.random.default_rng(0).integers(0, 256, (5, 7, 4), np.uint8)
    rows = np.pad(bgra.reshape(5, -1), ((0, 0), (0, 5)))
    image = Image(height=5, width=7, encoding="bgra8", step=33, data=flat(rows))
    np.testing.assert_array_equal(messages.decode_color(sent(image)), bgra[..., 2::-1])


def test_what_the_player_sends_is_what_the_nodes_read(simulation, frame_sets):
    name, camera = next(iter(simulation.true_rig.cameras.items()))
    view, header = frame_sets[0].views[name], convert.header(STAMP_NS, "frame")
    color = sent(convert.image_message(header, messages.color_fields(view.color)))
    depth = sent(convert.image_message(header, messages.depth_fields(view.depth)))
    lens = messages.camera_from_info(sent(convert.info_message(header, camera)))
    assert (color.encoding, depth.encoding, messages.stamp_ns(color.header)) == ("bgra8", "16UC1", STAMP_NS)
    np.testing.assert_array_equal(messages.decode_color(color), view.color)
    np.testing.assert_allclose(messages.decode_depth(depth), view.depth, atol=5.1e-4)
    np.testing.assert_array_equal([*lens.K.ravel(), *lens.dist], [*camera.K.ravel(), *camera.dist])


@pytest.mark.parametrize("count", [0, 1, 50])
def test_tracks_round_trip(count):
    tracks = random_tracks(count)
    tracks.positions[:1] = np.nan
    back = Tracks(**unpack_tracks(sent(convert.tracks_message(tracks))))
    for field in fields(Tracks):
        np.testing.assert_array_equal(getattr(back, field.name), getattr(tracks, field.name), strict=True)


def test_the_message_names_the_same_states():
    assert {state.name: getattr(TrackArray, state.name) for state in State} == {s.name: s.value for s in State}


def test_reading_tracks_and_launching_need_no_torch():
    code = "import sys, geometry_or_tracker.ros.launching; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_rig_round_trip(simulation):
    message = sent(convert.rig_message(STAMP_NS, simulation.true_rig))
    assert rig_to_dict(convert.unpack_rig(message)) == rig_to_dict(simulation.true_rig)
    assert message.placed == list(simulation.true_rig.cameras)


def test_cloud_round_trip(cloud):
    back = convert.unpack_cloud(sent(convert.cloud_message(cloud)))
    assert (back.stamp_ns, back.revision) == (STAMP_NS, 70_000)
    for name in ("xyz", "rgb", "features"):
        torch.testing.assert_close(getattr(back, name), getattr(cloud, name), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("whole", [True, False])
def test_the_standard_reader_understands_both_clouds(cloud, whole):
    stride = 1 if whole else 2
    message = sent(convert.cloud_message(cloud) if whole else convert.color_cloud_message(cloud, stride))
    xyz, rgb = (plane[:, ::stride, ::stride].flatten(0, 2).numpy() for plane in (cloud.xyz, cloud.rgb))
    measured, points = np.isfinite(xyz[:, 0]), read_points(message, skip_nans=True)
    np.testing.assert_array_equal(np.stack([points[axis] for axis in "xyz"], -1), xyz[measured])
    np.testing.assert_array_equal(points["rgb"].view(np.uint32), rgb[measured] @ np.array([1 << 16, 1 << 8, 1]))
    assert ("features_0" in points.dtype.names) == whole
    assert len(message.data) == message.width * message.height * message.point_step


def test_another_cloud_is_refused(cloud):
    with pytest.raises(InputError, match="not a feature cloud"):
        convert.unpack_cloud(convert.color_cloud_message(cloud, 4))


def test_trails_join_each_track_to_where_it_was_and_stay_bounded():
    trails, steps = Trails(length=3), [replace(random_tracks(8, n), stamp_ns=n) for n in range(5)]
    drawn = [next(m for m in sent(trails.draw(tracks)).markers if m.ns == "trails") for tracks in steps]
    assert [marker.id for marker in drawn] == [0, 1, 2, 0, 1]
    shown = steps[-1].states <= State.OCCLUDED
    segments = np.reshape([(p.x, p.y, p.z) for p in drawn[-1].points], (-1, 2, 3))
    np.testing.assert_array_equal(segments, np.stack([tracks.positions[shown] for tracks in steps[-2:]], 1))
