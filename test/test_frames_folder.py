import json
import shutil
import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest
from tiny import HEIGHT, WIDTH, assert_same_rig, assert_same_sets, tiny_rig, tiny_sets

from geometry_or_tracker.geometry import DepthCorrection, FrameSet, InputError, Rig, View, write_rig
from geometry_or_tracker.recordings import apply_correction, open_recording, write_bag, write_frames

RIG = tiny_rig()
SETS = tiny_sets(RIG, [0, 1, 2, 7])
del SETS[1].views["left"]


@pytest.fixture
def folder(tmp_path):
    write_frames(tmp_path / "room", RIG, SETS)
    return tmp_path / "room"


def test_round_trip_keeps_gaps_missing_views_and_the_rig(folder):
    recording = open_recording(folder)
    assert len(recording) == 4
    assert_same_rig(recording.rig, RIG)
    assert_same_sets(recording.frames(), SETS, color_within=4)
    assert_same_sets(recording.frames([3, 0, 3]), [SETS[3], SETS[0], SETS[3]], color_within=4)


def test_a_copy_has_the_same_jpeg_bytes(folder, tmp_path):
    recording = open_recording(folder)
    write_frames(tmp_path / "copy", *apply_correction(RIG, recording.frames()))
    assert (tmp_path / "copy/left/color/000002.jpg").read_bytes() == (folder / "left/color/000002.jpg").read_bytes()


def test_without_fps_or_stamps_it_is_15_and_says_so(folder, caplog):
    write_rig(folder / "rig.json", replace(RIG, fps=None))
    for file in folder.glob("*/*/000002.*"):
        file.unlink()
    recording = open_recording(folder)
    assert recording.rig.fps == 15 and "assuming 15" in caplog.text
    assert recording.stamps_ns == [1_000_000_000, 1_066_666_667, 1_200_000_000]


def test_deleting_a_frame_keeps_the_others_stamps(folder):
    for file in folder.glob("*/*/000000.*"):
        file.unlink()
    assert open_recording(folder).stamps_ns == [frames.stamp_ns for frames in SETS[1:]]


def test_a_lone_file_is_named_and_litter_is_ignored(folder, caplog):
    (folder / "right/depth/000002.png").unlink()
    for litter in ("Thumbs.db", "._000000.jpg", ".DS_Store"):
        (folder / "left/color" / litter).write_text("litter")
    assert [list(frames.views) for frames in open_recording(folder).frames([2])] == [["left"]]
    assert "000002.jpg has no depth image" in caplog.text


def put(pattern, pixels):
    return lambda folder: [cv2.imwrite(str(file), pixels) for file in [*folder.glob(pattern)] or [folder / pattern]]


def stamps(values):
    def change(folder):
        (folder / "rig.json").write_text(
            json.dumps(json.loads((folder / "rig.json").read_text()) | {"stamps_ns": values})
        )

    return change


def count_depth_from_one(folder):
    for file in sorted(folder.glob("right/depth/*"), reverse=True):
        file.rename(file.with_stem(str(int(file.stem) + 1)))


def cut(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:-60])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (put("left/depth/*", np.full((HEIGHT, WIDTH), 80, np.uint8)), "000000.png.*one channel of 8 bits"),
        (put("left/depth/*", np.full((HEIGHT, WIDTH, 3), 800, np.uint16)), "3 channels"),
        (put("left/depth/*", np.full((HEIGHT, WIDTH), 3, np.uint16)), "frame 0: left.*unit"),
        (put("left/depth/*", np.full((HEIGHT, WIDTH), 30000, np.uint16)), "30 m.*unit"),
        (put("left/depth/*", np.full((HEIGHT, HEIGHT), 900, np.uint16)), "not registered"),
        (put("left/color/*", np.zeros((12, 16, 3), np.uint8)), "16x12.*32x24"),
        (put("left/color/000002.png", np.zeros((HEIGHT, WIDTH, 3), np.uint8)), "both frame 2"),
        (put("left/color/photo.jpg", np.zeros((HEIGHT, WIDTH, 3), np.uint8)), "photo.jpg.*frame number"),
        (count_depth_from_one, "numbered alike"),
        (lambda folder: shutil.rmtree(folder / "left"), "left/color is missing"),
        (lambda folder: (folder / "rig.json").unlink(), "neither a frames folder"),
        (stamps([10**9, 2 * 10**9]), "2 entries"),
        (stamps([0, 66, 133, 200]), "nanoseconds"),
        (stamps([10**9, 3 * 10**9, 2 * 10**9, 4 * 10**9]), "rising"),
    ],
)
def test_faults_are_named(folder, spoil, cause):
    spoil(folder)
    with pytest.raises(InputError, match=cause):
        list(open_recording(folder).frames())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (cut("left/depth/000000.png"), "000000.png: the image is damaged"),
        (cut("left/color/000000.jpg"), "000000.jpg: the image is damaged"),
        (lambda folder: (folder / "left/color/000000.jpg").write_bytes(b""), "damaged"),
        (put("left/depth/000000.png", np.full((HEIGHT, WIDTH), 30000, np.uint16)), "unit"),
        (put("left/color/000000.jpg", np.zeros((12, 16, 3), np.uint8)), "16x12"),
    ],
)
def test_a_corrupt_view_is_skipped_and_counted_once(folder, caplog, spoil, cause):
    spoil(folder)
    recording, expected = open_recording(folder), [replace(SETS[0], views={"right": SETS[0].views["right"]}), *SETS[1:]]
    for _ in range(2):
        assert_same_sets(recording.frames(), expected, color_within=4)
    assert recording.losses() == "skipped 1 corrupt view: 1 of left" and len(caplog.records) == 1
    assert cause in caplog.text


def test_a_camera_with_no_depth_folder_has_no_depth(folder, caplog):
    shutil.rmtree(folder / "left/depth")
    (frames,) = open_recording(folder).frames([0])
    assert frames.views["left"].depth.shape == (HEIGHT, WIDTH) and not frames.views["left"].depth.any()
    assert "camera without depth" in caplog.text


def test_only_what_is_asked_for_is_read(folder):
    cut("left/depth/000002.png")(folder)
    recording = open_recording(folder)
    assert len(list(recording.frames([0, 3]))) == 2 and not recording.skipped
    with pytest.raises(InputError, match="no frame 4"):
        recording.frames([4])


def test_an_abandoned_read_leaves_no_thread(folder):
    before = set(threading.enumerate())
    frames = open_recording(folder).frames()
    next(frames)
    frames.close()
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("write", [write_frames, write_bag])
class TestOutputs:
    def test_someones_folder_is_left_alone(self, write, tmp_path):
        (tmp_path / "thesis.txt").write_text("mine")
        for target in (tmp_path, tmp_path / "thesis.txt"):
            with pytest.raises(InputError, match="already exists"):
                write(target, RIG, SETS)
        assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]

    def test_an_empty_folder_is_used(self, write, tmp_path):
        write(tmp_path, RIG, SETS)
        assert len(open_recording(tmp_path)) == 4

    def test_an_interruption_leaves_nothing(self, write, tmp_path):
        def interrupted():
            yield SETS[0]
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            write(tmp_path / "out", RIG, interrupted())
        assert not list(tmp_path.iterdir())

    @pytest.mark.parametrize(("sets", "cause"), [([], "no frames"), (SETS[::-1], "rising")])
    def test_what_could_not_be_read_back_is_refused(self, write, tmp_path, sets, cause):
        with pytest.raises(InputError, match=cause):
            write(tmp_path / "out", RIG, sets)


@pytest.mark.parametrize("shrink", [1, 2])
def test_applying_a_correction_moves_and_rescales_depth_and_leaves_none(shrink):
    camera = replace(RIG.cameras["left"], depth=DepthCorrection(scale=1.1, offset=0.05, shift=(4, -2)))
    view = SETS[0].views["left"]
    sensor = np.where(view.depth > 0, 2 + view.depth / 100, 0)[::shrink, ::shrink]  # rough, but one surface
    rig, (frames,) = apply_correction(Rig({"left": camera}), [FrameSet(1, {"left": View(view.color, sensor)})])
    expected = np.zeros_like(sensor)
    expected[2 // shrink :, : -4 // shrink] = np.where(sensor > 0, 1.1 * sensor + 0.05, 0)[
        : -2 // shrink, 4 // shrink :
    ]
    np.testing.assert_allclose(frames.views["left"].depth, expected, atol=1e-6)
    assert rig.cameras["left"].depth == DepthCorrection()
    np.testing.assert_array_equal(rig.cameras["left"].room_from_camera, camera.room_from_camera)


def test_corrected_depth_has_no_flying_pixels():
    camera = replace(RIG.cameras["left"], depth=DepthCorrection(scale=1.5))
    sensor = np.full((HEIGHT, WIDTH), 3, np.float32)
    sensor[:, :10], sensor[:, 10] = 1, 2
    _, (frames,) = apply_correction(
        Rig({"left": camera}), [FrameSet(1, {"left": View(SETS[0].views["left"].color, sensor)})]
    )
    assert frames.views["left"].depth[5, 7:14].tolist() == [1.5, 1.5, 0, 0, 0, 4.5, 4.5]
