"""How far a camera's depth is out of register with its colour: outlines in depth should fall on edges in colour."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import Camera, View

_WIDTH = 800  # pixels; wider images are measured at a whole fraction of their size
_SEARCH = 7  # pixels each way
_JUMP = 0.06  # of depth
_GAP = 5  # pixels without depth that may lie between a thing and its background
_RUN = 8  # outline pixels in a row that count as one observation
_PRIOR = np.array([3.0, 3.0, 2.0, 2.0])  # pixels: shift x, shift y, zoom at the image's side, fattening of outlines


def register_depth(camera: Camera, views: Sequence[View]) -> Camera:
    """The camera with the zoom and shift of its depth correction measured. Few or unclear outlines change nothing."""
    step = -(-camera.width // _WIDTH)
    size = camera.width // step, camera.height // step
    found = []
    for view in views:
        color = cv2.GaussianBlur(cv2.resize(view.color, size, interpolation=cv2.INTER_AREA), (3, 3), 0)
        depth = cv2.resize(view.depth, size, interpolation=cv2.INTER_NEAREST_EXACT)
        found += [_outlines(depth, color, axis, side) for axis in (0, 1) for side in (1, -1)]
    design, profiles = (np.concatenate(parts) for parts in zip(*found, strict=True))
    solution = _solve(design, profiles) if len(design) >= 100 else None
    if solution is None:
        return camera
    shift = float(-solution[0] * camera.width / size[0]), float(-solution[1] * camera.height / size[1])
    return replace(camera, depth=replace(camera.depth, zoom=float(1 - solution[2] / (size[0] / 2)), shift=shift))


def _outlines(depth: NDArray, color: NDArray, axis: int, side: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Where a near thing ends, going along x (axis 0) or y in direction `side`.

    Returns how each outline moves with the four unknowns [N, 4], and the colour's change across it [N, 2 _SEARCH + 1].
    Only the near side is trusted, as sensors leave a shadow on the far one.
    """
    half = np.array(depth.shape[::-1]) / 2
    if axis:
        depth, color = cv2.transpose(depth), color.swapaxes(0, 1)
    depth, color = np.ascontiguousarray(depth[:, ::side]), color[:, ::side]
    beyond = depth * (1 + _JUMP)
    ends = (depth[:, :-1] > 0) & ~((depth[:, 1:] > 0) & (depth[:, 1:] < beyond[:, :-1]))
    ends[:, : _SEARCH + 1] = ends[:, -_SEARCH - 1 :] = False
    v, u = (index[:, None] for index in ends.nonzero())
    after, before = depth[v, u + np.arange(1, _GAP + 2)], depth[v, u - np.arange(1, 4)]
    clear = (after.max(1) > 0) & ((after == 0) | (after > beyond[v, u])).all(1)
    clear &= (abs(before - depth[v, u]) < _JUMP * depth[v, u]).sum(1) >= 2
    v, u = v[clear], u[clear]
    strip = color[v, u + np.arange(-_SEARCH, _SEARCH + 2)].astype(np.float32)
    change = np.square(np.diff(strip, axis=1)).sum(2)
    profiles = change / (change.sum(1, keepdims=True) + 300)
    design = np.zeros((len(u), 4))
    design[:, axis], design[:, 2], design[:, 3] = side, (u[:, 0] + 1 - half[axis]) / half[0], 1
    return design, profiles


def _solve(design: NDArray[np.float64], profiles: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The unknowns that put most colour change on the outlines, by mean shift; None if no peak stands out."""
    offsets, solution = np.arange(-_SEARCH, _SEARCH + 1), np.zeros(4)
    for width in (4, 3, 3, 2, 2, 2, *[1.5] * 12):
        weights = profiles * np.exp(-0.5 * ((offsets - (design @ solution)[:, None]) / width) ** 2)
        normal = (design.T * weights.sum(1)) @ design + np.diag(20 / _PRIOR**2)
        solution = np.linalg.solve(normal, design.T @ (weights @ offsets))
    near = abs(offsets - (design @ solution)[:, None]) < 1.5
    excess = (profiles * (near - near.mean())).sum(1)  # over colour that changes anywhere
    clear = excess.mean() > 0.06 + 3 * excess.std() / np.sqrt(len(excess) / _RUN)
    return solution if clear else None
