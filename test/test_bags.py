import sqlite3
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from rosbags.interfaces import QosDurability, QosReliability
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from tiny import assert_same_rig, assert_same_sets, tiny_rig, tiny_sets

from geometry_or_tracker.geometry import FrameSet, InputError
from geometry_or_tracker.recordings import messages, open_recording, write_bag, write_frames
from geometry_or_tracker.recordings.matching import synchronize

TYPES = get_typestore(Stores.ROS2_HUMBLE)
RIG = tiny_rig(["a", "b"])
SETS = tiny_sets(RIG, range(6))
MS = 10**6
KINECT = "rgb/image_raw", "depth_to_rgb/image_raw", "rgb/camera_info"
FEMTO = "color/image_raw", "depth/image_raw", "color/camera_info"
REALSENSE = "color/image_raw", "aligned_depth_to_color/image_raw", "color/camera_info"


def new(kind, stamp=None, frame_id="shared", **fields):
    if stamp is not None:
        time = new("builtin_interfaces/msg/Time", sec=stamp // 10**9, nanosec=stamp % 10**9)
        fields["header"] = TYPES.types["std_msgs/msg/Header"](time, frame_id)
    return TYPES.types[kind](**fields)


def driver(name, prefix, topics=KINECT, sets=SETS, late=0, clock=0, depth_frame="shared"):
    """(time of receipt, topic, message) as a driver would send them, with CameraInfo only once."""
    color, depth, info = (f"{prefix}/{topic}" for topic in topics)
    lens = {k: np.array(v) if isinstance(v, list) else v for k, v in messages.info_fields(RIG.cameras[name]).items()}
    roi = TYPES.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    yield sets[-1].stamp_ns, info, new("sensor_msgs/msg/CameraInfo", 1, binning_x=0, binning_y=0, roi=roi, **lens)
    for frames in sets:
        view, stamp, received = frames.views[name], frames.stamp_ns + clock, frames.stamp_ns + late
        if color.endswith("compressed"):
            jpeg = cv2.imencode(".jpg", view.color[..., ::-1].copy(), [cv2.IMWRITE_JPEG_QUALITY, 95])[1].ravel()
            yield received, color, new("sensor_msgs/msg/CompressedImage", stamp, format="jpeg", data=jpeg)
        else:
            yield received, color, new("sensor_msgs/msg/Image", stamp, **messages.color_fields(view.color))
        fields = messages.depth_fields(view.depth)
        yield received + 150 * MS, depth, new("sensor_msgs/msg/Image", stamp - 3 * MS, depth_frame, **fields)


def record(path, *drivers, storage=StoragePlugin.MCAP, compression=None):
    writer = Writer(path, version=9, storage_plugin=storage)
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for time, topic, message in sorted((sent for one in drivers for sent in one), key=lambda sent: sent[0]):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=TYPES)
            writer.write(connections[topic], time, TYPES.serialize_cdr(message, message.__msgtype__))
    return path


def test_folder_to_bag_and_back_changes_nothing(tmp_path):
    rig = tiny_rig(["over table", "2", "door"])
    sets = tiny_sets(rig, [*range(20), 25, 26, 40])
    del sets[0].views["2"], sets[5].views["over table"], sets[5].views["door"], sets[22].views["door"]
    write_frames(tmp_path / "folder", rig, sets)
    folder = open_recording(tmp_path / "folder")
    write_bag(tmp_path / "bag", folder.rig, folder.frames())
    bag = open_recording(tmp_path / "bag")
    assert_same_rig(bag.rig, rig)
    assert_same_sets(bag.frames(), folder.frames())
    assert_same_sets(bag.frames([22, 3, 4, 4]), folder.frames([22, 3, 4, 4]))
    write_frames(tmp_path / "again", bag.rig, bag.frames())
    assert_same_sets(open_recording(tmp_path / "again").frames(), folder.frames(), color_within=4)


def test_irregular_stamps_survive_our_own_bag(tmp_path):
    rng = np.random.default_rng(0)
    stamps = (10**9 + np.cumsum(rng.choice([2, 30, 100, 100, 100], 30)) * MS).tolist()
    sets = [
        FrameSet(
            stamp, {name: view for name, view in SETS[0].views.items() if name in rng.choice(["a", "b", "ab"], 1)[0]}
        )
        for stamp in stamps
    ]
    sets = [frames for frames in sets if frames.views]
    write_bag(tmp_path / "bag", RIG, sets)
    assert_same_sets(open_recording(tmp_path / "bag").frames(), sets)


def test_a_written_bag_looks_like_kinect_drivers(tmp_path):
    write_bag(tmp_path / "bag", RIG, SETS)
    assert "version: 8" in (tmp_path / "bag/metadata.yaml").read_text()
    with Reader(tmp_path / "bag") as reader:
        qos = {connection.topic: connection.ext.offered_qos_profiles[0] for connection in reader.connections}
        last = {c.topic: (time, TYPES.deserialize_cdr(raw, c.msgtype)) for c, time, raw in reader.messages()}
    assert qos.pop("/recorded_rig").durability == QosDurability.TRANSIENT_LOCAL
    assert set(qos) == {f"/{name}/{topic}" for name in "ab" for topic in (*KINECT, "depth_to_rgb/camera_info")}
    assert {profile.reliability for profile in qos.values()} == {QosReliability.RELIABLE}
    for topic in qos:
        assert last[topic][0] == messages.stamp_ns(last[topic][1].header) == SETS[-1].stamp_ns
    assert [last[f"/b/{topic}"][1].encoding for topic in KINECT[:2]] == ["bgra8", "16UC1"]
    np.testing.assert_array_equal(last["/b/rgb/camera_info"][1].d, RIG.cameras["b"].dist)


@pytest.mark.parametrize("storage", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
@pytest.mark.parametrize(("topics", "prefix"), [(KINECT, ""), (FEMTO, ""), (REALSENSE, "/camera")])
def test_each_drivers_bag_is_matched_by_header_stamp(tmp_path, storage, topics, prefix):
    a, b = driver("a", f"{prefix}/a", topics), driver("b", f"{prefix}/b", topics, late=320 * MS, clock=-20 * MS)
    recording = open_recording(record(tmp_path / "bag", a, b, storage=storage))
    assert_same_sets(recording.frames(), SETS)
    assert recording.rig.fps == 10 and not recording.rig.placed
    np.testing.assert_array_equal(recording.rig.cameras["b"].dist, RIG.cameras["b"].dist)
    (file,) = (tmp_path / "bag").glob("bag*")
    assert_same_sets(open_recording(file).frames([4]), [SETS[4]])


@pytest.mark.parametrize(
    ("prefixes", "names"), [([""], ["camera"]), (["/left/camera", "/right/camera"], ["left_camera", "right_camera"])]
)
def test_names_come_from_namespaces(tmp_path, prefixes, names):
    assert list(open_recording(record(tmp_path / "bag", *(driver("a", p) for p in prefixes))).rig.cameras) == names


def test_a_bags_jpeg_reaches_a_folder_unchanged(tmp_path):
    sent = list(driver("a", "/a", ("rgb/image_raw/compressed", *KINECT[1:])))
    recording = open_recording(record(tmp_path / "bag", sent))
    write_frames(tmp_path / "folder", recording.rig, recording.frames())
    assert (tmp_path / "folder/a/color/000000.jpg").read_bytes() == sent[1][2].data.tobytes()


def test_corrupt_messages_are_skipped_and_counted(tmp_path, caplog):
    sent = list(driver("a", "/a"))
    sent[3] = (*sent[3][:2], replace(sent[3][2], data=sent[3][2].data[:99]))
    path = record(tmp_path / "bag", sent, driver("b", "/b"), storage=StoragePlugin.SQLITE3)
    with closing(sqlite3.connect(path / "bag.db3")) as db, db:
        color = "topic_id = (SELECT id FROM topics WHERE name = '/a/rgb/image_raw')"
        for frame, kept in ((3, 40), (4, 5)):
            cut = f"UPDATE messages SET data = substr(data, 1, {kept}) WHERE {color} AND timestamp = ?"
            db.execute(cut, [SETS[frame].stamp_ns])
    recording = open_recording(path)
    assert len(list(recording.frames([0, 2]))) == 2 and not recording.skipped
    assert ["".join(frames.views) for frames in recording.frames()] == ["ab", "b", "ab", "b", "b", "ab"]
    assert recording.skipped == {(1, "a"), (3, "a")} and "skipped 1 of its messages" in caplog.text


@pytest.mark.parametrize(
    "topics",
    [
        ("rgb/image_color", "depth_registered/image", "rgb/camera_info"),
        ("image", "depth_image", "camera_info"),
        ("left/image/compressed", "stereo/depth", "left/camera_info"),
    ],
)
def test_other_drivers_cameras_are_found_by_their_messages(tmp_path, topics):
    infrared = [(time, "/a/ir", message) for time, _, message in list(driver("b", "/b"))[2::2]]
    path = record(tmp_path / "bag", driver("a", "/a", topics), driver("b", "/b", topics), infrared)
    assert_same_sets(open_recording(path).frames(), SETS, color_within=12 * topics[0].endswith("compressed"))
    np.testing.assert_array_equal(open_recording(path).rig.cameras["b"].dist, RIG.cameras["b"].dist)


def test_rectified_images_have_the_lens_of_p_and_no_camera_borrows_anothers(tmp_path):
    topics = "rgb/image_rect_color", "depth/depth_registered", "rgb/camera_info"
    sent, without_info = list(driver("a", "/a", topics)), list(driver("b", "/b", topics))[1:]
    sent[0][2].p[0] = 27.0
    (camera,) = open_recording(record(tmp_path / "bag", sent, without_info)).rig.cameras.values()
    assert camera.K[0, 0] == 27 and not camera.dist.any()


@pytest.mark.parametrize("storage", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
@pytest.mark.parametrize("mode", [CompressionMode.FILE, CompressionMode.MESSAGE])
def test_compressed_bags_are_read(tmp_path, storage, mode):
    path = record(tmp_path / "bag", driver("a", "/a"), driver("b", "/b"), storage=storage, compression=mode)
    assert_same_sets(open_recording(path).frames(), SETS)


@pytest.mark.parametrize("storage", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
def test_a_bag_of_one_file_needs_no_metadata(tmp_path, storage):
    (record(tmp_path / "bag", driver("a", "/a"), driver("b", "/b"), storage=storage) / "metadata.yaml").unlink()
    assert_same_sets(open_recording(tmp_path / "bag").frames(), SETS)


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (driver("a", "/a", FEMTO, depth_frame="depth_optical"), "depth_registration:=true"),
        (driver("a", "/a", (FEMTO[0], "depth/image_rect_raw", FEMTO[2]), depth_frame="own"), "no registered depth"),
        (list(driver("a", "/a"))[1:], "no camera_info"),
        (driver("a", "", ("one", "two", "three")), "no camera is among.*/one"),
        (driver("a", "/a", sets=[replace(frames, stamp_ns=10**9) for frames in SETS]), "same header stamp"),
    ],
)
def test_unusable_bags_say_why(tmp_path, sent, cause):
    with pytest.raises(InputError, match=cause):
        open_recording(record(tmp_path / "bag", sent))


@pytest.mark.parametrize("storage", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
def test_a_bag_cut_short_is_named(tmp_path, storage):
    (file,) = record(tmp_path / "bag", driver("a", "/a"), storage=storage).glob("bag*")
    file.write_bytes(file.read_bytes()[:9000])
    with pytest.raises(InputError, match="damaged"):
        open_recording(tmp_path / "bag")


@pytest.mark.parametrize("name", ["take#2", "good?", "a%20b"])
def test_a_path_that_sqlite_would_misread_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="cannot hold"):
        write_bag(tmp_path / name, RIG, SETS)
    assert not list(tmp_path.iterdir())
    write_bag(tmp_path / "bag", RIG, SETS)
    with pytest.raises(InputError, match="cannot hold"):
        open_recording((tmp_path / "bag").rename(tmp_path / name))


def test_a_camera_on_another_clock_is_named(tmp_path, caplog):
    open_recording(record(tmp_path / "bag", driver("a", "/a"), driver("b", "/b", clock=-2000 * MS)))
    assert "stamps of b seem -2.0 s off" in caplog.text


@pytest.mark.parametrize("seed", range(10))
def test_jitter_and_drops_never_mix_instants(seed):
    rng = np.random.default_rng(seed)
    ticks = [np.flatnonzero(rng.random(200) > 0.3) for _ in range(5)]
    chosen = synchronize([own * 100 * MS + rng.integers(-20 * MS, 20 * MS, len(own)) for own in ticks], 50 * MS)
    instants = np.unique(np.concatenate(ticks))
    assert len(chosen) == len(instants)
    for own, rows in zip(ticks, chosen.T, strict=True):
        np.testing.assert_array_equal(instants[rows >= 0], own)
        np.testing.assert_array_equal(rows[rows >= 0], np.arange(len(own)))


def test_cameras_that_run_freely_still_share_their_frames():
    chosen = synchronize([(np.arange(50) * 100 + phase) * MS for phase in (0, 35, 70, 90)], 50 * MS)
    assert len(chosen) == 51 and (chosen[1:-1] >= 0).all()
