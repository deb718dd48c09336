"""Apply a rig's depth correction to the images, for programs that know nothing of it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ..geometry import Camera, DepthCorrection, FrameSet, Rig, View, lens

OUTLINE = 0.08  # a step between neighbouring pixels, as a share of depth, that parts two surfaces


def apply_correction(rig: Rig, sets: Iterable[FrameSet]) -> tuple[Rig, Iterator[FrameSet]]:
    """`rig` with no depth correction left, and its cameras' views with the depth corrected."""
    plain = {name: replace(camera, depth=DepthCorrection()) for name, camera in rig.cameras.items()}
    return replace(rig, cameras=plain), (_corrected_set(rig, frames) for frames in sets)


def _corrected_set(rig: Rig, frames: FrameSet) -> FrameSet:
    views = {name: _corrected(rig.cameras[name], view) for name, view in frames.views.items() if name in rig.cameras}
    return FrameSet(frames.stamp_ns, views)


def _corrected(camera: Camera, view: View) -> View:
    if camera.depth == DepthCorrection():
        return view
    height, width = view.depth.shape
    pixels = (lens.pixel_grid(height, width) + 0.5) * torch.tensor([camera.width / width, camera.height / height]) - 0.5
    depth = camera.depth_at(pixels, torch.from_numpy(view.depth))
    return replace(view, depth=_without_outlines(depth.reshape(height, width).numpy()))


def _without_outlines(depth: NDArray[np.float32]) -> NDArray[np.float32]:
    """Flying pixels lie on outlines, and after a shift by a fraction of a pixel so may the wrong surface."""
    nearest = cv2.erode(np.where(depth > 0, depth, np.float32(np.inf)), np.ones((3, 3), np.uint8))
    furthest = cv2.dilate(depth, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    return depth * (np.maximum(depth - nearest, furthest - depth) <= OUTLINE * depth)
