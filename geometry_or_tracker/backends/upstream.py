"""Find the models' own code at run time: in the user's checkouts, or downloaded at a pinned revision."""

import shutil
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

import torch

from ..geometry import InputError

ARCHIVE = "https://github.com/{repository}/archive/{revision}.zip"
INSTALL = 'run `pip install ".[models]"` in the geometry-or-tracker folder (see docs/models.md)'


class ModelMissing(InputError):
    """A model's packages, code or weights cannot be had. The text says how to get them."""


@dataclass(frozen=True)
class Source:
    """A GitHub repository, at the revision that its adapter was written for."""

    repository: str
    revision: str

    def folder(self, checkouts: str) -> Path:
        """Its code: in the folder of `checkouts` if one is named, else in torch.hub's cache."""
        name = self.repository.partition("/")[2]
        if not checkouts:
            return self._downloaded(Path(torch.hub.get_dir()) / f"{name}-{self.revision}")
        folder = Path(checkouts).expanduser().resolve() / name
        if not folder.is_dir():
            raise ModelMissing(f"{folder} is missing: clone {self._where} there")
        return folder

    @property
    def _where(self) -> str:
        return f"https://github.com/{self.repository} at {self.revision[:7]}"

    def _downloaded(self, folder: Path) -> Path:
        if folder.is_dir():
            return folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            archive = Path(draft) / "code.zip"
            try:
                torch.hub.download_url_to_file(ARCHIVE.format(**vars(self)), str(archive), progress=False)
                shutil.unpack_archive(archive, draft)
                (Path(draft) / folder.name).rename(folder)
            except OSError as error:
                if not folder.is_dir():  # else another node was quicker
                    advice = "clone it into a folder, and name that as model_code"
                    raise ModelMissing(f"{self._where} cannot be downloaded ({error}): {advice}") from None
        return folder


MAPANYTHING = Source("facebookresearch/map-anything", "f7ebafb4d8349776705aaa686cf928988d1bd7f4")
DINOV2 = Source("facebookresearch/dinov2", "b8931f7bf91576930313be2c6d6af376033b35f0")
MVTRACKER = Source("ethz-vlg/mvtracker", "ceea8ad2af77ed9b44148ef8e9eeba4ea3c3f072")


@contextmanager
def importing(model: str, packages: Sequence[str], sources: Sequence[Source], checkouts: str) -> Iterator[None]:
    """Import and build a model inside, without its chatter. Nothing is downloaded unless its `packages` are there."""
    if missing := [name for name in packages if not find_spec(name)]:
        raise ModelMissing(f"{model} needs {', '.join(missing)}: {INSTALL}")
    folders = [str(source.folder(checkouts)) for source in sources]
    sys.path[:0] = folders  # only meanwhile: they also hold packages with names such as `scripts`
    try:
        with redirect_stdout(StringIO()):
            yield
    except ImportError as error:
        raise ModelMissing(f"{model} cannot be imported ({first_line(error)}): {INSTALL}") from None
    finally:
        for folder in folders:
            sys.path.remove(folder)


def first_line(error: Exception) -> str:
    """The gist of another library's error."""
    return textwrap.shorten((str(error).strip() or type(error).__name__).splitlines()[0], 160, placeholder=" ...")
