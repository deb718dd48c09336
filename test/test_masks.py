import json
from collections import Counter

import cv2
import numpy as np
import pytest
import takes
from scipy.spatial.distance import pdist
from takes import HEIGHTS, SAW, STEP, write_take
from tiny import run

from geometry_or_tracker.geometry import Camera, InputError, write_rig
from geometry_or_tracker.recordings import TrackLog, open_recording
from geometry_or_tracker.recordings.masks import queries_from_mask, queries_from_masks
from geometry_or_tracker.track import Tracks

CAMERA = Camera(2048, 1536, np.eye(3))


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    """With its calibration beside it, as rig.json."""
    path = write_take(tmp_path_factory.mktemp("mm-or"), 9, width=192, masked=[0, 4, 8])
    write_rig(path.parents[1] / "rig.json", open_recording(path).rig)
    return path


@pytest.mark.parametrize("shrink", [1, 2, 8])
def test_queries_spread_inside_each_class_where_there_is_depth(shrink):
    mask, depth = np.zeros((1536, 2048), np.uint8), np.ones((768, 1024), np.float32)
    mask[200:1000, 400:1200], mask[1200:1216, 800:1600], mask[:80, :80], depth[:, :400] = 10, 16, 13, 0
    queries = queries_from_mask(mask[::shrink, ::shrink], "door", CAMERA, per_class=9, frame=4, depth=depth)
    assert Counter((q.label, q.frame, q.at.camera) for q in queries) == {
        ("head surgeon", 4, "door"): 9,
        ("saw", 4, "door"): 9,
    }
    surgeon, saw = np.reshape([(query.at.u, query.at.v) for query in queries], (2, 9, 2))
    assert ((surgeon > [799, 210]) & (surgeon < [1190, 990])).all() and pdist(surgeon).min() > 150
    assert (mask[tuple(saw.round().astype(int).T[::-1])] == 16).all() and np.ptp(saw[:, 0]) > 700


def test_classes_are_chosen_by_name_or_number():
    mask = np.uint8([[10, 16, 25, 77]] * 3)
    chosen = queries_from_mask(mask, "door", CAMERA, per_class=1, only=["Head_Surgeon", " c arm", "77"])
    assert [query.label for query in chosen] == ["head surgeon", "C-arm", "class 77"]
    with pytest.raises(InputError, match="did you mean 'saw'"):
        queries_from_mask(mask, "door", CAMERA, only=["sav"])
    with pytest.raises(InputError, match="mask of 3x4 does not fit"):
        queries_from_mask(mask.T, "door", CAMERA)


def test_a_class_starts_in_the_first_mask_that_shows_it(tmp_path, caplog):
    recording = open_recording(write_take(tmp_path, 4, masked=range(4)))
    damaged, without_saw, *_ = sorted(tmp_path.glob("*/segmentation_export_1/*"))
    damaged.write_bytes(b"")
    cv2.imwrite(str(without_saw), takes.render(1, 1, 64)[2] % SAW)
    queries = queries_from_masks(recording, recording.rig, 5)
    assert Counter((query.label, query.frame) for query in queries) == {("operating table", 1): 5, ("saw", 2): 5}
    assert "that mask is skipped" in caplog.text and not recording.skipped


def test_the_report_tells_followers_from_those_left_behind_and_passes_over_the_hidden(take, tmp_path, capsys):
    recording = open_recording(take)
    with TrackLog(tmp_path / "t.sqlite") as log:
        log.add_rig(recording.rig)
        for frame, stamp_ns in enumerate(recording.stamps_ns):
            places = [(STEP * frame - 0.25, 0, HEIGHTS["saw"]), (-0.22, 0, HEIGHTS["saw"]), (-0.2, 0, 0.3), (0, 0, 1)]
            labels, zeros = ("Saw", "saw", "saw", "no class"), np.zeros(4, np.uint8)
            log.append(Tracks(stamp_ns, 0, np.arange(4), labels, np.float32(places), 0, zeros, zeros, zeros), frame)
    assert run("masks", take, tmp_path / "t.sqlite", "--json") == 0
    saw = {"tracks": 3, "judged": 2, "stay": 0.5, "on_class": 0.75, "if_still": 0.5}
    assert json.loads(capsys.readouterr().out) == {"all": saw, "classes": {"saw": saw}}


def test_tracks_from_masks_follow_the_saw(take, tmp_path, capsys):
    options = "--rig", take.parents[1] / "rig.json", "--per-class", 12, "--no-watch", "--out", tmp_path / "t.npz"
    assert run("track", take, "--masks", *options) == 0
    assert "on class" in capsys.readouterr().out
    assert run("masks", take, tmp_path / "t.npz", "--json") == 0
    classes = json.loads(capsys.readouterr().out)["classes"]
    assert list(classes) == ["operating table", "saw"]
    assert classes["saw"]["stay"] > 0.9 and classes["saw"]["if_still"] < 0.7

    mask = take.parents[1] / "001_PKA/segmentation_export_1/camera01_colorimage-000006_interpolated.png"
    assert run("track", take, "--mask", "camera01", 6, mask, "--masks", "saw", *options) == 0
    tracks = np.load(tmp_path / "t.npz")
    assert tracks["labels"].tolist() == ["saw"] * 12 and np.isnan(tracks["xyz"][:6]).all()
    np.testing.assert_allclose(tracks["xyz"][6:, :, 2], HEIGHTS["saw"], atol=0.02)
