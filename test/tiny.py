"""Recordings of a few hundred pixels, for tests of formats."""

import numpy as np
from scipy.spatial.transform import Rotation

from geometry_or_tracker.cli import main
from geometry_or_tracker.geometry import Camera, DepthCorrection, FrameSet, Quality, Rig, View, rig_to_dict

WIDTH, HEIGHT = 32, 24
K = [[30.0, 0, 15.2], [0, 31.0, 11.7], [0, 0, 1]]


def run(*words):
    return main([str(word) for word in words])


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def random_pose(rng):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.uniform(-3, 3, 3)
    return pose


def tiny_rig(names=("left", "right"), seed=0):
    rng = np.random.default_rng(seed)
    correction, quality = DepthCorrection(1.02, -0.01, 1.01, (2.0, -1.0)), Quality(0.9, 0.004, 0.5)
    cameras = {
        n: Camera(WIDTH, HEIGHT, K, rng.normal(0, 0.01, 8), random_pose(rng), correction, quality) for n in names
    }
    return Rig(cameras, fps=10.0, revision=3, room_frame="on the floor")


def tiny_view(rng):
    color = np.linspace(rng.integers(0, 256, 3), rng.integers(0, 256, 3), WIDTH * HEIGHT).astype(np.uint8)
    millimetres = rng.integers(500, 5000, (HEIGHT, WIDTH)) * (rng.random((HEIGHT, WIDTH)) > 0.1)
    return View(color.reshape(HEIGHT, WIDTH, 3), millimetres.astype(np.float32) / np.float32(1000))


def tiny_sets(rig, ticks=range(4), seed=0):
    """One set at each tenth of a second in `ticks`."""
    rng = np.random.default_rng(seed)
    start = 1_700_000_000_123_456_789
    return [FrameSet(start + tick * 10**8, {name: tiny_view(rng) for name in rig.cameras}) for tick in ticks]


def assert_same_sets(found, expected, color_within=0):
    found, expected = list(found), list(expected)
    assert [(s.stamp_ns, list(s.views)) for s in found] == [(s.stamp_ns, list(s.views)) for s in expected]
    for one, other in zip(found, expected, strict=True):
        for name, view in one.views.items():
            np.testing.assert_array_equal(view.depth, other.views[name].depth)
            assert abs(view.color.astype(int) - other.views[name].color).max() <= color_within


def assert_same_rig(found, expected):
    assert list(found.cameras) == list(expected.cameras)
    assert rig_to_dict(found) == rig_to_dict(expected)
