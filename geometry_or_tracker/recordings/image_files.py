"""A recording whose images are files."""

from abc import abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..geometry import View
from ..geometry.errors import located
from ..geometry.frames import Mask
from .images import decompress_depth, decompress_mask, view_from_compressed
from .recording import Decoders, Recording


@dataclass(frozen=True)
class ViewFiles:
    """One camera's files of one frame."""

    color: Path
    depth: Path | None  # None for a camera that measures none
    mask: Path | None


class ImageFiles(Recording):
    """Subclasses say where the files are."""

    @abstractmethod
    def _files(self, index: int) -> dict[str, ViewFiles]:
        """By camera."""

    def _decoders(self, indices: Sequence[int], width: int | None, masks: bool) -> Generator[Decoders, None, None]:
        for index in indices:
            yield {name: partial(self._view, name, files, width, masks) for name, files in self._files(index).items()}

    def _view(self, name: str, files: ViewFiles, width: int | None, masks: bool) -> View:
        with located(files.depth):
            depth = decompress_depth(files.depth.read_bytes()) if files.depth else np.zeros((0, 0), np.float32)
        with located(files.color):
            view = view_from_compressed(files.color.read_bytes(), depth, width)
        if not files.depth:
            view = replace(view, depth=np.zeros(view.size[::-1], np.float32))
        return self._with_mask(name, view, partial(self._mask, files.mask)) if masks and files.mask else view

    def _mask(self, path: Path) -> Mask:
        return read_mask(path)


def read_mask(path: Path) -> Mask:
    """A PNG whose grey value is the class."""
    with located(path):
        return decompress_mask(path.read_bytes())
