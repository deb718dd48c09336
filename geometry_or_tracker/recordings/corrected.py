"""Apply a rig's depth correction to the images, for programs that know nothing of it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import torch

from ..geometry import Camera, DepthCorrection, FrameSet, Rig, View, lens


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
    return replace(view, depth=depth.reshape(height, width).numpy())
