import json
import shutil

import numpy as np
import pytest
import takes
import torch
from takes import HEIGHTS, SAW, TABLE, write_folder, write_index, write_take
from tiny import assert_same_rig, assert_same_sets, contents, run

from geometry_or_tracker.geometry import InputError, lens, rigid
from geometry_or_tracker.recordings import open_recording


def ids_of(recording):
    """The image id of each frame, told by where the saw is."""
    depths = [takes.render(1, id_, 32)[1] / np.float32(1000) for id_ in range(20)]
    return [int(np.argmin([abs(s.views["camera01"].depth - own).sum() for own in depths])) for s in recording.frames()]


def test_depth_lands_in_a_room_whose_z_is_up(tmp_path):
    recording = open_recording(write_take(tmp_path, 1, width=128))
    (frames,) = recording.frames()
    assert list(frames.views) == ["camera01", "camera02"] and recording.rig.fps == 1
    for number, (name, camera) in enumerate(recording.rig.cameras.items(), 1):
        expected = [[1, 0, 0, takes.camera_x(number)], [0, -1, 0, 0], [0, 0, -1, HEIGHTS["camera"]], [0, 0, 0, 1]]
        np.testing.assert_allclose(camera.room_from_camera, expected, atol=1e-9)
        pixels = lens.pixel_grid(camera.height, camera.width, torch.float64)
        depth = camera.depth_at(pixels, torch.from_numpy(frames.views[name].depth))
        points = rigid.transform(torch.tensor(camera.room_from_camera), camera.rays(pixels) * depth[:, None]).numpy()
        assert np.unique(points[:, 2].round(4)).tolist() == [HEIGHTS["table"], HEIGHTS["saw"]]
        saw = points[points[:, 2] > 1, :2]
        np.testing.assert_allclose([saw.min(0), saw.max(0)], [[-0.4, -0.2], [0, 0.2]], atol=0.02)


def test_lenses_are_pinholes_unless_their_coefficients_are_asked_for(tmp_path):
    take = write_take(tmp_path, 1)
    assert not open_recording(take).rig.cameras["camera01"].dist.any()
    assert run("convert", take, "--distorted", "--to", "frames", "--out", tmp_path / "out") == 0
    dist = open_recording(tmp_path / "out").rig.cameras["camera01"].dist
    np.testing.assert_allclose(dist, [0.01, 0.02, 0.001, 0.002, 0.03, 0.04, 0.05, 0.06])


def test_timepoints_give_the_order_and_the_stamps(tmp_path, caplog):
    folder = write_folder(tmp_path / "004_PKA", [0, 4, 8, 12, 16])
    (folder / "depthimage/camera02_depthimage-000008.tiff").unlink()
    ids = {8: "000004", 9: 8, 10: "000008", 11: None, 12: "000099", 100: "000012"}
    recording = open_recording(write_index(tmp_path, "004_PKA", ids))
    assert ids_of(recording) == [4, 8, 8, 12]
    assert np.diff(recording.stamps_ns).tolist() == [10**9, 10**9, 90 * 10**9]
    assert [len(frames.views) for frames in recording.frames()] == [2, 1, 1, 2]
    for said in ("2 of 6 timepoints have no Kinect images", "1 timepoints repeat", "camera02 lacks"):
        assert said in caplog.text


@pytest.mark.parametrize(
    ("indexes", "images"), [(".", "."), ("MM-OR_processed", "MM-OR_processed"), (".", "MM-OR_processed")]
)
def test_a_take_is_found_however_it_is_named(tmp_path, monkeypatch, indexes, images):
    indexes, images = tmp_path / indexes, tmp_path / images
    own, merged = write_folder(images / "001_PKA", [0, 4]), write_folder(images / "015-018_PKA", [0, 4, 8, 12])
    write_folder(images / "012_PKA", [12, 16])
    listed = {"001_PKA": [4], "016_PKA": [0, 4], "018_2_PKA": [8, 12], "012_1_PKA": [12], "012_2_PKA": [16]}
    for take, ids in listed.items():
        index = write_index(indexes, take, dict(enumerate(ids)))
        assert ids_of(open_recording(index)) == ids_of(open_recording(images / take)) == ids
    with pytest.raises(InputError, match="merges the takes 016_PKA, 018_2_PKA; name one"):
        open_recording(merged)
    with pytest.raises(InputError, match="holds MM-OR's takes; name one"):
        open_recording(tmp_path)
    monkeypatch.chdir(own)
    assert ids_of(open_recording(".")) == [4]


def test_without_take_jsons_a_folder_is_read_by_its_own_list_or_whole(tmp_path, caplog):
    folder = write_folder(tmp_path / "019-022_PKA", [0, 4, 8])
    assert ids_of(open_recording(folder)) == [0, 4, 8] and "no index" in caplog.text and "merges" in caplog.text
    for name, ids in (("list", ["000004", "000008"]), ("list_azure", ["000000", "000008"])):
        rows = [[1.6e18 + row, {"azure": id_}] for row, id_ in enumerate(ids)]
        (folder / f"timestamp_to_pcd_and_frames_{name}.json").write_text(json.dumps(rows))
        assert ids_of(open_recording(folder)) == [*map(int, ids)]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: shutil.rmtree(folder / "colorimage"), "no Kinect images; .*005_TKA"),
        (lambda folder: shutil.rmtree(folder / "depthimage"), "no Kinect depth images"),
        (shutil.rmtree, "no folder for it"),
        (lambda folder: (folder / "camera02.json").write_text('{"value0": {}}'), "camera02.json.*'color_parameters'"),
        (lambda folder: (folder / "camera02.json").write_text("{"), "camera02.json: not an MM-OR camera file"),
        (lambda folder: write_index(folder.parent, "001_PKA", {0: None}), "none of its 1 timepoints"),
        (lambda folder: write_index(folder.parent, "001_PKA", {0: "x"}), "001_PKA.json: not an MM-OR index"),
    ],
)
def test_faults_are_named(tmp_path, spoil, cause):
    take = write_take(tmp_path, 1)
    spoil(tmp_path / "001_PKA")
    with pytest.raises(InputError, match=cause):
        open_recording(take)


@pytest.mark.parametrize("to", [["frames"], ["bag"], ["bag", "--jpeg"]])
def test_a_converted_take_keeps_its_images_masks_and_labels(tmp_path, to):
    take = open_recording(write_take(tmp_path, 3, masked=[0, 2]))
    assert run("convert", take.path, "--out", tmp_path / "out", "--to", *to) == 0
    copy = open_recording(tmp_path / "out")
    assert_same_rig(copy.rig, take.rig)
    assert_same_sets(copy.frames(), take.frames())
    assert copy.masked == take.masked == {0: ["camera01"], 2: ["camera01"]} and copy.labels[SAW] == "saw"
    drawn, (frames,) = takes.render(1, 2, 64)[2], copy.frames([2], masks=True)
    assert takes.SLIP in drawn
    np.testing.assert_array_equal(frames.views["camera01"].mask, drawn * np.isin(drawn, [SAW, TABLE]))


@pytest.mark.parametrize(
    "file", ["take_jsons/001_PKA.json", "001_PKA/camera01.json", "001_PKA/depthimage/camera01_depthimage-000000.tiff"]
)
def test_no_part_of_a_take_is_written_over(tmp_path, capsys, file):
    take, before = write_take(tmp_path, 1), contents(tmp_path)
    for name in (take, tmp_path / "001_PKA"):
        assert run("rectify", name, "--out", tmp_path / file) == 1
        assert "is an input" in capsys.readouterr().err and contents(tmp_path) == before
