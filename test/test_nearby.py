"""The tracker's neighbour searches against a k-d tree."""

import numpy as np
import pytest
import torch
from scipy.spatial import cKDTree

from geometry_or_tracker.track.nearby import k_nearest, nearest, spread_out


def on_walls(count, seed):
    """Points on the six faces of a room, far from the origin."""
    rng = np.random.default_rng(seed)
    points = rng.random((count, 3))
    points[np.arange(count), rng.integers(0, 3, count)] = rng.integers(0, 2, count)
    return torch.tensor(points * (7, 6, 3) + 20).float()


@pytest.mark.parametrize("count", [1, 5, 2000, 20_000])
def test_neighbours_are_the_nearest(count):
    points = on_walls(count, count)
    found = (points[k_nearest(points, points, 9)[1]] - points[:, None]).norm(dim=-1)
    true = cKDTree(points).query(points, range(1, min(count, 9) + 1))[0]
    np.testing.assert_allclose(found, true, atol=1e-4)


def test_nearest_handles_limits_and_empty_sets():
    points, among = on_walls(3000, 0), on_walls(500, 1)
    np.testing.assert_allclose(nearest(points, among)[0], cKDTree(among).query(points)[0], atol=2e-3)
    assert nearest(points, among[:0], within=2.0)[0].eq(2).all()
    assert len(nearest(points[:0], among)[1]) == len(spread_out(points[:0], 0.1)) == 0


def test_a_spread_out_sample_covers_without_crowding():
    points = on_walls(20_000, 2)
    tree = cKDTree(points[spread_out(points, 0.4)])
    assert tree.query(points)[0].max() < 0.8
    assert np.mean(tree.query(tree.data, [2])[0] < 0.25) < 0.02
