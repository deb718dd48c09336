"""The baseline that uses no second camera: pyramidal Lucas-Kanade in one view, lifted by that view's depth."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ...lift import FeatureCloud

_ROUND_TRIP = 1.0  # pixels by which following a point back may miss its origin


def track_per_view(clouds: Iterable[FeatureCloud], points: NDArray, start: NDArray) -> tuple[NDArray, NDArray]:
    """xyz [T, N, 3] and visibility [T, N] of points [N, 3] from frames `start` [N].

    Each stays in the view that measured the point nearest to it, and holds still while it has no match or depth.
    """
    view, pixel = np.full(len(points), -1), np.zeros((len(points), 2), np.float32)
    position, positions, seen = np.full(points.shape, np.nan), [], []
    earlier: list[NDArray] = []
    for frame, cloud in enumerate(clouds):
        xyz, grey = cloud.xyz.cpu().numpy(), [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in cloud.rgb.cpu().numpy()]
        visible = start == frame
        for index in np.unique(view[view >= 0]):
            rows = np.flatnonzero(view == index)
            pixel[rows], matched = _flow(earlier[index], grey[index], pixel[rows])
            u, v = pixel[rows].round().astype(int).T
            visible[rows] = found = matched & np.isfinite(xyz[index, v, u, 0])
            position[rows[found]] = xyz[index, v[found], u[found]]
        if (new := start == frame).any():
            position[new], (view[new], pixel[new]) = points[new], _nearest(xyz, points[new])
        earlier = grey
        positions.append(position.copy())
        seen.append(visible)
    return np.array(positions), np.array(seen, float)


def _flow(before: NDArray, after: NDArray, pixels: NDArray) -> tuple[NDArray, NDArray]:
    """Where pixels [N, 2] went, kept inside the image, and whether they were really found there."""
    there, found, _ = cv2.calcOpticalFlowPyrLK(before, after, pixels, pixels.copy(), winSize=(15, 15))
    back, found_back, _ = cv2.calcOpticalFlowPyrLK(after, before, there, there.copy(), winSize=(15, 15))
    inside = np.clip(np.nan_to_num(there), 0, np.array(after.shape[::-1]) - 1)
    returned = np.linalg.norm(back - pixels, axis=1) < _ROUND_TRIP
    return inside, (found[:, 0] > 0) & (found_back[:, 0] > 0) & returned & (inside == there).all(1)


def _nearest(xyz: NDArray, points: NDArray) -> tuple[NDArray, NDArray]:
    """The view [N] and pixel [N, 2] of the nearest of xyz [V, H, W, 3]; view -1 if nothing was measured."""
    measured = np.isfinite(xyz[..., 0])
    if not measured.any():
        return np.full(len(points), -1), np.zeros((len(points), 2))
    nearest = np.argwhere(measured)[KDTree(xyz[measured], balanced_tree=False).query(points)[1]]
    return nearest[:, 0], nearest[:, :0:-1]
