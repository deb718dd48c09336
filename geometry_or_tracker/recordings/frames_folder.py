"""The frames folder: rig.json, <camera>/color/000000.jpg and <camera>/depth/000000.png, and any masks."""

import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from ..geometry import FrameSet, InputError, Rig, View, write_rig
from ..geometry.errors import located
from ..geometry.rig_file import read_stamped_rig
from .image_files import ImageFiles, ViewFiles
from .images import as_png, color_as_jpeg, compact_mask, to_millimetres
from .labels import read_labels
from .outputs import LAST_STAMP_NS, new_folder, storable
from .recording import DEFAULT_FPS, FIRST_STAMP_NS, rate_of

LABELS = "labels.json"
_SUFFIXES = (".jpg", ".jpeg", ".png")
_log = logging.getLogger(__name__)


class FramesFolder(ImageFiles):
    """Files with the same number were taken together. A camera may lack some numbers."""

    def __init__(self, path: Path) -> None:
        rig, listed = read_stamped_rig(path / "rig.json")
        self._pairs = {name: _paired_files(path / name) for name in rig.cameras}
        self._numbers = sorted(set().union(*self._pairs.values()))
        if not self._numbers:
            raise InputError(
                f"{path} holds no frames; expected <camera>/color/000000.jpg and <camera>/depth/000000.png"
            )
        for name in sorted({folder.parent.name for folder in path.glob("*/color")} - set(rig.cameras)):
            _log.warning(f"{path / name} is left out: rig.json has no camera of that name")
        for name in (name for name, files in self._pairs.items() if not files):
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
        self._masks = {
            name: _numbered_files(path / name / "mask") for name in rig.cameras if (path / name / "mask").is_dir()
        }
        for index, number in enumerate(self._numbers):
            if names := [
                name for name, masks in self._masks.items() if number in masks and number in self._pairs[name]
            ]:
                self.masked[index] = names
        if self.masked and (path / LABELS).exists():
            self.labels = read_labels(path / LABELS)

    def _files(self, index: int) -> dict[str, ViewFiles]:
        number = self._numbers[index]
        return {name: self._files_of(name, number) for name, pairs in self._pairs.items() if number in pairs}

    def _files_of(self, name: str, number: int) -> ViewFiles:
        folder, (color, depth), mask = (
            self.path / name,
            self._pairs[name][number],
            self._masks.get(name, {}).get(number),
        )
        return ViewFiles(
            folder / "color" / color,
            folder / "depth" / depth if depth else None,
            folder / "mask" / mask if mask else None,
        )


def write_frames(path: Path | str, rig: Rig, sets: Iterable[FrameSet], labels: Mapping[int, str] | None = None) -> None:
    """Make a frames folder at `path`, which must be absent or empty. `labels` name the classes of any masks."""
    with new_folder(path) as folder:
        for name in rig.cameras:
            for kind in ("color", "depth"):
                (folder / name / kind).mkdir(parents=True)
        stamps = []
        for number, frames in enumerate(storable(rig, sets)):
            stamps.append(frames.stamp_ns)
            for name, view in frames.views.items():
                _write_view(folder / name, number, view)
        write_rig(folder / "rig.json", rig, stamps)
        if labels:
            (folder / LABELS).write_text(json.dumps(labels, indent=1) + "\n")


def _write_view(camera: Path, number: int, view: View) -> None:
    (camera / "color" / f"{number:06d}.jpg").write_bytes(color_as_jpeg(view))
    (camera / "depth" / f"{number:06d}.png").write_bytes(as_png(to_millimetres(view.depth)))
    if view.mask is not None:
        (camera / "mask").mkdir(exist_ok=True)
        (camera / "mask" / f"{number:06d}.png").write_bytes(as_png(compact_mask(view.mask)))


def _paired_files(camera: Path) -> dict[int, tuple[str, str]]:
    """The names of the colour and the depth file by frame number. A camera may have no depth at all."""
    color = _numbered_files(camera / "color")
    if not (camera / "depth").exists():
        _log.warning(f"{camera / 'depth'} is missing, so {camera.name} is read as a camera without depth")
        return {number: (name, "") for number, name in color.items()}
    depth = _numbered_files(camera / "depth")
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
