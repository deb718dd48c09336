"""A take of the MM-OR dataset as a recording."""

import json
import logging
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from ..geometry import InputError, Rig
from ..geometry.errors import located
from ..geometry.frames import Mask
from .image_files import ImageFiles, ViewFiles, read_mask
from .labels import MM_OR_LABELS
from .mm_or_camera import read_camera
from .mm_or_layout import CAMERA_FILES, TakeFiles
from .outputs import LAST_STAMP_NS
from .recording import FIRST_STAMP_NS

_COLOR, _DEPTH = "colorimage/{}_colorimage-{:06d}.jpg", "depthimage/{}_depthimage-{:06d}.tiff"
_IMAGE = re.compile(r"(camera\d\d)_\w+image-(\d{6})(\.\w+)")  # not the masks that end in _interpolated.png
_ROOM = "MM-OR's own, turned so that z is up"
_log = logging.getLogger(__name__)


class Take(ImageFiles):
    """One frame for each timepoint that has Kinect images. Timepoints are a second apart."""

    def __init__(self, path: Path, files: TakeFiles, distorted: bool = False) -> None:
        self._folder = folder = files.folder
        color, depth = _ids(folder / "colorimage", ".jpg"), _ids(folder / "depthimage", ".tiff")
        self._pairs = {name: ids & depth[name] for name, ids in sorted(color.items()) if ids & depth[name]}
        if not self._pairs:
            known = "; the dataset has none for 005_TKA and 009_TKA, whose recording failed" * (not color)
            raise InputError(f"{folder} has no Kinect {'depth ' * bool(color)}images{known}")
        present = set().union(*self._pairs.values())
        listed = _timepoints(files.index) if files.index else _all_of(folder, present)
        timepoints = {point: id_ for point, id_ in listed.items() if id_ in present}
        if not timepoints:
            raise InputError(f"{files.index}: none of its {len(listed)} timepoints has Kinect images in {folder}")
        self._ids = list(timepoints.values())
        cameras = {name: read_camera(folder / f"{name}.json", distorted) for name in self._pairs}
        super().__init__(path, Rig(cameras, 1.0, room_frame=_ROOM), [_stamp(point) for point in timepoints])
        self._warn_of_gaps(len(listed))
        self.labels = dict(MM_OR_LABELS)
        masks = {name: _ids(self._mask_folder(name), ".png")[name] & ids for name, ids in self._pairs.items()}
        for index, id_ in enumerate(self._ids):
            if names := [name for name, ids in masks.items() if id_ in ids]:
                self.masked[index] = names

    def _files(self, index: int) -> dict[str, ViewFiles]:
        id_, files = self._ids[index], {}
        for name in (name for name, ids in self._pairs.items() if id_ in ids):
            color, depth = (self._folder / pattern.format(name, id_) for pattern in (_COLOR, _DEPTH))
            mask = self._mask_folder(name) / f"{color.stem}.png" if name in self.masked.get(index, ()) else None
            files[name] = ViewFiles(color, depth, mask)
        return files

    def _mask(self, path: Path) -> Mask:
        """A value that is no class is a slip of the annotation."""
        mask = read_mask(path)
        return mask * np.isin(np.arange(int(mask.max()) + 1), list(MM_OR_LABELS))[mask]

    def _mask_folder(self, name: str) -> Path:
        return self._folder / f"segmentation_export_{int(name[-2:])}"

    def _warn_of_gaps(self, listed: int) -> None:
        if missing := listed - len(self):
            _log.warning(f"{self.path}: {missing} of {listed} timepoints have no Kinect images, and are left out")
        if repeats := len(self) - len(set(self._ids)):
            _log.warning(f"{self.path}: {repeats} timepoints repeat the images of another; they are kept")
        for name in sorted(self._pairs.keys() | {file.stem for file in self._folder.glob(CAMERA_FILES)}):
            if lacking := sum(id_ not in self._pairs.get(name, ()) for id_ in self._ids):
                _log.warning(f"{self.path}: {name} lacks colour or depth in {lacking} of {len(self)} frames")


def _ids(folder: Path, suffix: str) -> defaultdict[str, set[int]]:
    """The image ids in a folder, by camera."""
    ids = defaultdict[str, set[int]](set)
    for file in folder.iterdir() if folder.is_dir() else ():
        if (found := _IMAGE.fullmatch(file.name)) and found[3] == suffix:
            ids[found[1]].add(int(found[2]))
    return ids


def _timepoints(index: Path) -> dict[int, int | None]:
    """Image ids by timepoint, in order. What the keys of a folder's own list mean is unknown, so its rows count."""
    with located(index):
        try:
            entries = json.loads(index.read_bytes())
            if isinstance(entries, list):
                _warn_if_merged(index.parent)
                rows = dict(enumerate(row for _, row in entries))
            else:
                rows = {int(point): row for point, row in entries["timestamps"].items()}
            ids = {point: (rows[point] or {}).get("azure") for point in sorted(rows)}
            timepoints = {point: None if id_ in (None, "") else int(id_) for point, id_ in ids.items()}
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"not an MM-OR index of timepoints and their azure ids ({error!r})") from None
        if wrong := [point for point in timepoints if not 0 < _stamp(point) <= LAST_STAMP_NS]:
            raise InputError(f"{wrong[0]} is no count of timepoints")
    return timepoints


def _all_of(folder: Path, ids: set[int]) -> dict[int, int | None]:
    _log.warning(f"{folder} has no index, so its {len(ids)} images are taken as one a second, in order")
    _warn_if_merged(folder)
    return dict(enumerate(sorted(ids)))


def _warn_if_merged(folder: Path) -> None:
    if re.match(r"\d+-\d+_|012_PKA", folder.name):
        _log.warning(f"{folder} merges several takes, which only take_jsons tells apart; they are read as one")


def _stamp(timepoint: int) -> int:
    return FIRST_STAMP_NS + timepoint * 10**9
