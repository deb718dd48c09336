"""Where an MM-OR take's files are. A take is an index in take_jsons/, and several takes may share one folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..geometry import InputError

CAMERA_FILES = "camera[0-9][0-9].json"
_INDEXES, _PROCESSED = "take_jsons", "MM-OR_processed"
_FOLDER_INDEXES = ("timestamp_to_pcd_and_frames_list_azure.json", "timestamp_to_pcd_and_frames_list.json")
_NAME = re.compile(r"(\d{3})(?:-(\d{3}))?(?:_\d+)?_[A-Z]{3}")  # 001_PKA, 018_2_PKA, 015-018_PKA


@dataclass(frozen=True)
class TakeFiles:
    """One take."""

    folder: Path  # with the camera files and the images
    index: Path | None  # without one, the take is all the images in the folder


def find_take(path: Path) -> TakeFiles | None:
    """The take that `path` names: its index, its folder, or its name in the dataset's root. None if it is none."""
    if path.suffix == ".json" and path.is_file() and (path := path.absolute()).parent.name == _INDEXES:
        return _with_folder(path)
    if path.is_dir() and (takes := _indexes(path) or _indexes(path / _PROCESSED)):
        raise InputError(f"{path} holds MM-OR's takes; name one, such as {takes[0]}")
    if path.is_dir() and _is_take_folder(path):
        return _with_index(path.absolute() if _NAME.fullmatch(path.name) else path.resolve())
    named = [index for index in _indexes_beside(path.absolute()) if index.stem == path.name]
    return _with_folder(named[0]) if named else None


def _is_take_folder(path: Path) -> bool:
    if any(path.glob("*/color")):  # a frames folder, whatever else it holds
        return False
    return any(path.glob(CAMERA_FILES)) or (path / "colorimage").is_dir() or (path / _FOLDER_INDEXES[1]).exists()


def _indexes(root: Path) -> list[Path]:
    return sorted((root / _INDEXES).glob("[!.]*.json"))


def _indexes_beside(folder: Path) -> list[Path]:
    return _indexes(folder.parent) or (_indexes(folder.parent.parent) if folder.parent.name == _PROCESSED else [])


def _folder_of(index: Path) -> Path | None:
    """The folder of the take's own name, or else the one whose numbers span the take's."""
    root, take = index.parent.parent, _NAME.fullmatch(index.stem)
    folders = [folder for parent in (root, root / _PROCESSED) for folder in sorted(parent.glob("*")) if folder.is_dir()]
    found = [folder for folder in folders if folder.name == index.stem]
    for folder in folders:
        if take and (span := _NAME.fullmatch(folder.name)) and span[1] <= take[1] <= (span[2] or span[1]):
            found.append(folder)
    return max(found, key=lambda folder: (folder / "colorimage").is_dir(), default=None)


def _with_folder(index: Path) -> TakeFiles:
    if (folder := _folder_of(index)) is None:
        raise InputError(f"{index}: the images of this take are missing: {index.parent.parent} has no folder for it")
    return TakeFiles(folder, index)


def _with_index(folder: Path) -> TakeFiles:
    takes = [index for index in _indexes_beside(folder) if _folder_of(index) == folder]
    if named := [index for index in takes if index.stem == folder.name or len(takes) == 1]:
        return TakeFiles(folder, named[0])
    if takes:
        names = ", ".join(index.stem for index in takes)
        raise InputError(f"{folder} merges the takes {names}; name one, such as {takes[0]}")
    return TakeFiles(folder, next((folder / name for name in _FOLDER_INDEXES if (folder / name).is_file()), None))
