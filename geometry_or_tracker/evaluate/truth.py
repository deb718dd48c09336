"""What is known to be true of a recording's first frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ..geometry import DepthCorrection, FrameSet, InputError, Rig, View, lens
from ..geometry.errors import located
from ..recordings import open_recording
from ..recordings.images import decompress_depth
from .rigs import rig_errors

Depths = dict[str, NDArray[np.float32]]  # by camera: [H, W] metres at each colour pixel, 0 = none


@dataclass(frozen=True, eq=False)
class TrueGeometry:
    """Either part may be unknown."""

    rig: Rig | None  # its depth corrections are in `depths` already
    depths: Depths
    recorded: FrameSet  # the first set, as the sensors gave it

    @classmethod
    def of(cls, recorded: FrameSet, rig: Rig | None, depths: Depths | None = None) -> "TrueGeometry":
        """Without `depths`, the sensors' are taken for true, once the true rig has corrected them."""
        if rig is None:
            return cls(None, depths or {}, recorded)
        plain = {name: replace(camera, depth=DepthCorrection()) for name, camera in rig.cameras.items()}
        return cls(replace(rig, cameras=plain), depth_images(rig, recorded) | (depths or {}), recorded)

    @cached_property
    def measured(self) -> Depths:
        """The true depth of the pixels that the sensors measured; of all pixels for a camera that has no depth."""
        assert self.rig is not None
        sensed = depth_images(self.rig, self.recorded)
        return {name: self.depths[name] * ((depth > 0) | ~depth.any()) for name, depth in sensed.items()}

    def align(self, rig: Rig) -> tuple[NDArray[np.float64], dict[str, float]]:
        """As `rig_errors`."""
        assert self.rig is not None
        views = {name: View(self.recorded.views[name].color, depth) for name, depth in self.measured.items()}
        return rig_errors(rig, self.rig, FrameSet(self.recorded.stamp_ns, views))


def depth_images(rig: Rig, frames: FrameSet) -> Depths:
    """Each camera's depth with the rig's correction applied."""
    depths = {}
    for name, camera in rig.cameras.items():
        if name in frames.views:
            sensor = torch.from_numpy(frames.views[name].depth).nan_to_num(0, 0, 0)
            depth = camera.depth_at(lens.pixel_grid(camera.height, camera.width), sensor)
            depths[name] = depth.view(camera.height, camera.width).numpy()
    return depths


def has_depth_files(folder: Path, rig: Rig) -> bool:
    """Whether it holds <camera>.png for some camera."""
    return any((folder / f"{name}.png").is_file() for name in rig.cameras)


def read_true_depths(path: Path, rig: Rig) -> Depths:
    """From a folder of <camera>.png in millimetres, or from the first frame of another recording."""
    if has_depth_files(path, rig):
        files = {name: file for name in rig.cameras if (file := path / f"{name}.png").is_file()}
        depths = {name: _read_png(file) for name, file in files.items()}
    elif path.is_dir() and not any(child.is_dir() or child.suffix == ".yaml" for child in path.iterdir()):
        raise InputError(f"{path} has no true depth, such as {next(iter(rig.cameras))}.png")
    else:
        recording = open_recording(path)
        depths = depth_images(recording.rig, next(recording.frames([0])))
    depths = {name: depth for name, depth in depths.items() if name in rig.cameras}
    if not depths:
        raise InputError(f"{path} has none of the cameras {', '.join(rig.cameras)}")
    for name, depth in depths.items():
        (height, width), camera = depth.shape, rig.cameras[name]
        if (width, height) != (camera.width, camera.height):
            raise InputError(f"{path}: {name} is {width}x{height}, but its colour is {camera.width}x{camera.height}")
    return depths


def _read_png(file: Path) -> NDArray[np.float32]:
    with located(file):
        return decompress_depth(file.read_bytes())
