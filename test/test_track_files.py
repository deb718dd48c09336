import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from tiny import assert_same_rig, tiny_rig

from geometry_or_tracker.geometry import InputError
from geometry_or_tracker.recordings import TrackLog, export_npz, read_npz, read_npz_rig, track_export
from geometry_or_tracker.track.results import Query, State, Tracks

RIG = tiny_rig()


def instant(frame, ids, revision=RIG.revision):
    """Track i is at (frame, i, 1)."""
    ids, ones = np.array(ids, np.uint32), np.ones(len(ids), np.float32)
    xyz = np.stack([frame * ones, ids * ones, ones], 1).astype(np.float32)
    labels, states = tuple(f"={id_:03d} é" for id_ in ids), np.zeros(len(ids), np.uint8)
    return Tracks(10**18 + frame, revision, ids, labels, xyz, -xyz, 0.75 * ones, states, ids.astype(np.int32) // 2)


def exported(log, **span):
    export_npz(log, log.with_suffix(".npz"), **span)
    return dict(np.load(log.with_suffix(".npz"), allow_pickle=False))


def test_queries_keep_their_order_and_their_last_position(tmp_path):
    lost = replace(instant(2, [0, 1]), states=np.uint8([State.VISIBLE, State.LOST]))
    lost.positions[1] = np.nan
    with TrackLog(tmp_path / "t.sqlite") as log:
        log.add_rig(RIG)
        log.add_queries([0, 1, 2], [Query((0, 0, 0), frame, label) for frame, label in [(2, "a"), (1, "b"), (9, "c")]])
        for frame, tracks in enumerate([instant(0, []), instant(1, [1]), lost, instant(3, [0])]):
            log.append(tracks, frame)
    assert [file.name for file in tmp_path.iterdir()] == ["t.sqlite"]
    arrays, nan = exported(log.path), np.nan
    np.testing.assert_array_equal(arrays["xyz"][..., 0], [[nan, nan, nan], [nan, 1, nan], [2, 1, nan], [3, 1, nan]])
    np.testing.assert_array_equal(arrays["visibility"][:, 0], [0, 0, 0.75, 0.75])
    np.testing.assert_array_equal(arrays["velocities"][3, 0], [-3, 0, -1])
    assert arrays["states"][:, 1].tolist() == [255, State.VISIBLE, State.LOST, State.ENDED]
    assert arrays["body_ids"][:, 0].tolist() == [-1, -1, 0, 0]
    assert arrays["labels"].tolist() == ["a", "b", "c"] and arrays["ids"].tolist() == [0, 1, 2]
    assert arrays["stamps_ns"].tolist() == [10**18 + frame for frame in range(4)]
    assert arrays["rig_revision"].tolist() == [3] * 4 and arrays["format_version"] == 1
    assert_same_rig(read_npz_rig(tmp_path / "t.npz"), RIG)


@pytest.fixture
def seeded(tmp_path):
    """Twenty frames, in each of which a track starts that lives for three. The rig changes at frame 10."""
    with TrackLog(tmp_path / "odd #name?.sqlite") as log:
        for frame in range(20):
            if frame % 10 == 0:
                log.add_rig(replace(RIG, revision=1 + frame // 10))
            log.append(instant(frame, range(frame, frame + 3), 1 + frame // 10), frame)
    return log.path


def test_a_range_holds_only_its_own_tracks_and_rigs(seeded):
    arrays = exported(seeded, first=5, last=6)
    assert arrays["frames"].tolist() == [5, 6] and arrays["ids"].tolist() == [5, 6, 7, 8]
    assert arrays["labels"][0] == "=005 é"
    np.testing.assert_array_equal(arrays["xyz"][..., 1], [[5, 6, 7, np.nan], [np.nan, 6, 7, 8]])
    assert read_npz_rig(seeded.with_suffix(".npz")).revision == 1
    assert len(exported(seeded)["rigs"]) == 2
    with pytest.raises(InputError, match="it has 0 to 19"):
        exported(seeded, first=20)


def test_too_large_an_export_names_a_range_that_fits(seeded, monkeypatch):
    monkeypatch.setattr(track_export, "MAX_SAMPLES", 100)
    with pytest.raises(InputError, match="geometry-or-tracker export") as refusal:
        exported(seeded)
    assert not seeded.with_suffix(".npz").exists()
    first, last = map(int, re.search(r"--first (\d+) --last (\d+)", str(refusal.value)).groups())
    assert exported(seeded, first=first, last=last)["visibility"].shape == (9, 11)


def test_a_log_that_was_never_closed_has_every_frame(tmp_path):
    with TrackLog(tmp_path / "live/t.sqlite") as log:
        for frame in range(5):
            log.append(instant(frame, [0]), frame)
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
        assert len(exported(log.path)["xyz"]) == 5
        log.append(instant(5, [0]), 5)
    assert exported(tmp_path / "crashed/t.sqlite")["xyz"][:, 0, 0].tolist() == [0, 1, 2, 3, 4]


def test_a_log_is_never_overwritten(seeded):
    before = seeded.read_bytes()
    with pytest.raises(InputError, match="already exists"):
        TrackLog(seeded)
    with pytest.raises(InputError, match="the log itself"):
        export_npz(seeded, seeded)
    assert seeded.read_bytes() == before


def test_other_files_and_later_versions_are_refused(seeded, tmp_path):
    with closing(sqlite3.connect(seeded)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="newer"):
        exported(seeded)
    np.savez(tmp_path / "later.npz", format_version=2)
    np.savez(tmp_path / "pickle.npz", xyz=np.array([{}]))
    np.savez(tmp_path / "other.npz", points=[1])
    with pytest.raises(InputError, match="not a track log"):
        export_npz(tmp_path / "later.npz", tmp_path / "out.npz")
    causes = {
        "later.npz": "newer",
        "pickle.npz": "cannot be read",
        "other.npz": "'xyz' is missing",
        seeded: "not an npz",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_npz(tmp_path / name, ["xyz"])
