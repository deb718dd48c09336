"""The frames folder: rig.json, <camera>/color/000000.jpg and <camera>/depth/000000.png."""

import logging
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import cv2

from ..geometry import FrameSet, InputError, Rig, View, write_rig
from ..geometry.errors import located
from ..geometry.rig_file import read_stamped_rig
from .images import color_as_jpeg, decompress_depth, to_millimetres, view_from_compressed
from .outputs import LAST_STAMP_NS, new_folder, storable
from .recording import DEFAULT_FPS, Recording, rate_of

FIRST_STAMP_NS = 10**9  # of file number 0 where no stamps are listed; to ROS, time 0 means "not set"
_SUFFIXES = (".jpg", ".jpeg", ".png")
_log = logging.getLogger(__name__)


class FramesFolder(Recording):
    """Files with the same number were taken together. A camera may lack some numbers."""

    def __init__(self, path: Path) -> None:
        rig, listed = read_stamped_rig(path / "rig.json")
        self._files = {name: _paired_files(path / name) for name in rig.cameras}
        self._numbers = sorted(set().union(*self._files.values()))
        if not self._numbers:
            raise InputError(
                f"{path} holds no frames; expected <camera>/color/000000.jpg and <camera>/depth/000000.png"
            )
        for name in sorted({folder.parent.name for folder in path.glob("*/color")} - set(rig.cameras)):
            _log.warning(f"{path / name} is left out: rig.json has no camera of that name")
        for name in (name for name, files in self._files.items() if not files):
            _log.warning(f"{path / name} holds no frames")
        with located(path / "rig.json"):
            stamps = None if listed is None else _listed_stamps(listed, self._numbers)
        fps = rig.fps or rate_of(stamps or [])
        if fps is None:
            fps = DEFAULT_FPS
            _log.warning(f"{path / 'rig.json'} gives no fps; assuming {fps:g}")
        if stamps is None:
            stamps = [FIRST_STAMP_NS + round(number * 1e9 / fps) for number in self._numbers]
            if stamps[-1] > LAST_STAMP_NS:
                raise InputError(f"{path}: {self._numbers[-1]} is no frame number; put times in rig.json's stamps_ns")
        super().__init__(path, replace(rig, fps=fps), stamps)

    def _views(self, indices: Sequence[int]) -> Generator[dict[str, View], None, None]:
        for number in (self._numbers[index] for index in indices):
            yield {name: self._view(name, *files[number]) for name, files in self._files.items() if number in files}

    def _view(self, camera: str, color_name: str, depth_name: str) -> View:
        color_file, depth_file = self.path / camera / "color" / color_name, self.path / camera / "depth" / depth_name
        with located(depth_file):
            depth = decompress_depth(depth_file.read_bytes())
        with located(color_file):
            return view_from_compressed(color_file.read_bytes(), depth)


def write_frames(path: Path | str, rig: Rig, sets: Iterable[FrameSet]) -> None:
    """Make a frames folder at `path`, which must be absent or empty."""
    with new_folder(path) as folder:
        for name in rig.cameras:
            for kind in ("color", "depth"):
                (folder / name / kind).mkdir(parents=True)
        stamps = []
        for number, frames in enumerate(storable(rig, sets)):
            stamps.append(frames.stamp_ns)
            for name, view in frames.views.items():
                png = cv2.imencode(".png", to_millimetres(view.depth))[1]
                (folder / name / "color" / f"{number:06d}.jpg").write_bytes(color_as_jpeg(view))
                (folder / name / "depth" / f"{number:06d}.png").write_bytes(png.tobytes())
        write_rig(folder / "rig.json", rig, stamps)


def _paired_files(camera: Path) -> dict[int, tuple[str, str]]:
    """The names of the colour and the depth file by frame number."""
    color, depth = _numbered_files(camera / "color"), _numbered_files(camera / "depth")
    paired, lone = color.keys() & depth.keys(), sorted(color.keys() ^ depth.keys())
    if lone:
        kind, files, other = ("color", color, "depth") if lone[0] in color else ("depth", depth, "color")
        fault = f"{camera / kind / files[lone[0]]} has no {other} image of the same number"
        shifts = {a - b for a, b in zip(sorted(color), sorted(depth), strict=False)}
        if not paired or (len(color) == len(depth) and len(shifts) == 1):
            raise InputError(f"{fault}; color and depth must be numbered alike")
        _log.warning(f"{fault}; {camera.name} is left out of {len(lone)} such frames")
    return {number: (color[number], depth[number]) for number in paired}


def _numbered_files(folder: Path) -> dict[int, str]:
    if not folder.is_dir():
        raise InputError(f"{folder} is missing, but rig.json lists the camera {folder.parent.name}")
    names: dict[int, str] = {}
    for file in sorted(folder.iterdir()):
        if file.suffix.lower() in _SUFFIXES and not file.name.startswith("."):
            if not file.stem.isdecimal():
                raise InputError(f"{file} must be named by its frame number, like 000000{file.suffix}")
            if names.setdefault(int(file.stem), file.name) != file.name:
                raise InputError(f"{file} and {names[int(file.stem)]} are both frame {int(file.stem)}")
    return names


def _listed_stamps(listed: list[int], numbers: list[int]) -> list[int]:
    if len(listed) != len(numbers):
        if numbers[-1] >= len(listed):
            raise InputError(f"stamps_ns has {len(listed)} entries, but the files go up to number {numbers[-1]}")
        listed = [listed[number] for number in numbers]
    for earlier, later in pairwise(listed):
        if later - earlier < 10**6:
            raise InputError(f"stamps_ns must be nanoseconds rising by at least 1 ms, but {later} follows {earlier}")
    if listed[0] < 0 or listed[-1] > LAST_STAMP_NS:
        raise InputError("stamps_ns must be nanoseconds from 1970 to 2038")
    return listed
