import json
from dataclasses import replace

import numpy as np
import pytest
from tiny import K, assert_same_rig, tiny_rig

from geometry_or_tracker.geometry import InputError, Quality, Rig, read_rig, write_rig

CAMERA = {"width": 32, "height": 24, "K": K}


def read(tmp_path, entries):
    text = entries if isinstance(entries, str) else json.dumps(entries)
    (tmp_path / "rig.json").write_text(text, encoding="utf-8")
    return read_rig(tmp_path / "rig.json")


@pytest.mark.parametrize("seed", range(5))
def test_round_trip_is_exact(tmp_path, seed):
    rig = tiny_rig(["zeta", "Tür 2", "alpha"], seed)
    unplaced = replace(rig.cameras["alpha"], room_from_camera=None, quality=Quality(note="it sees only a wall"))
    rig = replace(rig, cameras=rig.cameras | {"alpha": unplaced})
    write_rig(tmp_path / "rig.json", rig)
    again = read_rig(tmp_path / "rig.json")
    assert_same_rig(again, rig)
    assert again.cameras["zeta"].depth == rig.cameras["zeta"].depth
    assert list(again.placed) == ["zeta", "Tür 2"] and again.unplaced == {"alpha": "it sees only a wall"}


def test_numpy_scalars_can_be_saved(tmp_path):
    camera = replace(tiny_rig().cameras["left"], width=np.int64(32), quality=Quality(np.float32(0.5)))
    write_rig(tmp_path / "rig.json", Rig({"a": camera}, np.float32(15)))
    assert read_rig(tmp_path / "rig.json").cameras["a"].quality.score == 0.5


@pytest.mark.parametrize("extra", [{}, {"dist": None, "room_from_camera": None}, {"dist": [[0, 0, 0, 0, 0]]}])
def test_the_least_that_a_file_needs(tmp_path, extra):
    rig = read(tmp_path, "\ufeff" + json.dumps({"fps": None, "cameras": {"a": CAMERA | extra}}))
    assert (rig.fps, rig.revision, rig.placed) == (None, 0, {})
    assert rig.cameras["a"].dist.tolist() == [0] * 8


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"K": None}, "K is missing"),
        ({"K": np.transpose(K).tolist()}, "transposed"),
        ({"K": [[0.9, 0, 0.5], [0, 1.2, 0.5], [0, 0, 1]]}, "cannot be in pixels"),
        ({"K": [1, 2, 3]}, "3 rows of 3"),
        ({"K": [[1, 2], [3]]}, "equal length"),
        ({"width": "32"}, "width must be a number"),
        ({"width": True}, "width must be a number"),
        ({"width": 32.5}, "width must be a whole number"),
        ({"width": 0}, "0x24"),
        ({"dist": [0.1] * 14}, "at most 8"),
        ({"dist": [float("nan")]}, "finite"),
        ({"room_from_camera": np.diag([1, 1, -1, 1]).tolist()}, "not rigid"),
        ({"room_from_camera": np.diag([1000, 1000, 1000, 1]).tolist()}, "not rigid"),
        ({"room_from_camera": (np.eye(4) + np.eye(4, k=-3)).tolist()}, "transposed"),
        ({"room_from_cam": None}, "did you mean 'room_from_camera'"),
        ({"depth_correction": {"scale": 0}}, "above 0"),
        ({"depth_correction": {"scale": "1"}}, "depth_correction"),
        ({"depth_correction": {"shift": [1]}}, "depth_correction"),
        ({"quality": {"score": "good"}}, "quality: score must be a number"),
    ],
)
def test_a_bad_camera_is_named(tmp_path, change, cause):
    with pytest.raises(InputError, match=f"rig.json: camera a: .*{cause}"):
        read(tmp_path, {"cameras": {"a": CAMERA | change}})


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ("", "not valid JSON"),
        ('{"cameras": {},}', "line 1"),
        ('{"fps": 1, "fps": 2}', "twice"),
        ([], "expected an object"),
        ({"cameras": [CAMERA]}, "cameras must map"),
        ({"cameras": {}}, "1 to 16 cameras"),
        ({"cameras": {f"c{n}": CAMERA for n in range(17)}}, "1 to 16 cameras"),
        ({"cameras": {"../a": CAMERA}}, "camera name"),
        ({"cameras": {"a": CAMERA}, "fps": 0}, "fps"),
        ({"cameras": {"a": CAMERA}, "stamps_ns": [0.5]}, "stamps_ns"),
        ({"format_version": 2, "new": 1}, "newer"),
    ],
)
def test_a_bad_file_is_named(tmp_path, entries, cause):
    with pytest.raises(InputError, match=f"rig.json: .*{cause}"):
        read(tmp_path, entries)
