"""Save a run between two frames, so that it can go on as if it had never stopped."""

import logging
import pickle
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from ...backends import Tracking
from ...geometry.files import replacing
from ...rectify import Upkeep

FIRST_WAIT, LONGEST_WAIT = 2.0, 60.0  # seconds between saves; in between, half of the time run so far
# A pickle can run any code that it names. These only build values.
_CLASSES = re.compile(r"geometry_or_tracker\.(geometry|lift|track|rectify|backends|cli\.tracking\.checkpoint)\b.*")
_VALUES = re.compile(
    r"(builtins|__builtin__) (set|frozenset|slice|x?range)|collections (deque|OrderedDict|Counter)|_codecs encode"
    r"|numpy (ndarray|dtype)|numpy\._?core\.multiarray (_reconstruct|scalar)"
    r"|torch (device|Size|bool|u?int\d+|b?float\d+)|torch\._utils _rebuild_(tensor_v\d|parameter)"
    r"|torch\._C Generator|torch\.nn\.modules\.\w+ [A-Z]\w+"
)
_log = logging.getLogger(__name__)


@dataclass
class Progress:
    """All that the next frame needs."""

    tracker: Tracking
    upkeep: Upkeep | None
    frame: int = 0  # the next
    skipped: set[tuple[int, str]] = field(default_factory=set)  # as in a Recording


class Checkpoints:
    """Saves often at first and then seldom, so that neither a short run nor a long one loses much or pays much."""

    def __init__(self, path: Path) -> None:
        self._path, self._began = path, time.monotonic()
        self._due = self._began + FIRST_WAIT

    def offer(self, progress: Progress) -> None:
        """Save, if it is time to."""
        if time.monotonic() < self._due:
            return
        with replacing(self._path) as draft, draft.open("wb") as file:
            draft.chmod(0o600)  # it holds what the cameras last saw
            try:
                torch.save(progress, file)
            except RuntimeError as error:  # torch closes its archive after a failed write, and fails again
                raise error.__context__ or error from None
        now = time.monotonic()
        self._due = now + min(max((now - self._began) / 2, FIRST_WAIT), LONGEST_WAIT)


def load(path: Path) -> Progress | None:
    """None if there is none that can be used."""
    reader: Any = ModuleType("restricted_pickle")
    reader.Unpickler = _Unpickler
    try:
        with path.open("rb") as file:
            progress = torch.load(file, pickle_module=reader, weights_only=False)
    except FileNotFoundError:
        return None
    except Exception as error:  # damage shows in any way
        _log.warning(f"starting over, as {path} cannot be used: {error}")
        return None
    return progress if isinstance(progress, Progress) else None


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if _VALUES.fullmatch(f"{module} {name}"):
            return super().find_class(module, name)
        if _CLASSES.fullmatch(module):
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"it holds {module}.{name}, which is no part of a tracker")
