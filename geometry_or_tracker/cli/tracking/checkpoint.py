"""Save a run between two frames, so that it can go on as if it had never stopped."""

import logging
import pickle
import re
import signal
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from ...backends import Tracking
from ...geometry.files import replacing
from ...rectify import Upkeep

FIRST_WAIT, LONGEST_WAIT = 2.0, 60.0  # seconds between saves; in between, twice the time run so far
_STOPS = (signal.SIGINT, signal.SIGTERM)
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
    any_views: bool = False  # in the frames so far
    skipped: set[tuple[int, str]] = field(default_factory=set)  # as in a Recording


class Checkpoints:
    """Saves often at first and then seldom, so that a crash loses little and no run pays much.

    As a context, it holds Ctrl-C and SIGTERM back until the frame is done and saved. A second one acts at once.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._began = path, time.monotonic()
        self._due, self._stopping = self._began + FIRST_WAIT, False
        self._held = [stop for stop in _STOPS if signal.getsignal(stop) is signal.default_int_handler]

    def __enter__(self) -> "Checkpoints":
        self._handle(self._on_stop)
        return self

    def __exit__(self, *_: object) -> None:
        self._handle(signal.default_int_handler)

    def offer(self, progress: Progress) -> None:
        """Call it between frames."""
        if time.monotonic() < self._due and not self._stopping:
            return
        try:
            self._save(progress)
        except OSError as error:  # the tracks are far smaller, and may still fit
            _log.warning(f"no checkpoint of frame {progress.frame}: {self._path}: {error.strerror}")
        if self._stopping:
            raise KeyboardInterrupt
        now = time.monotonic()
        self._due = now + min(max(2 * (now - self._began), FIRST_WAIT), LONGEST_WAIT)

    def _save(self, progress: Progress) -> None:
        with replacing(self._path) as draft, draft.open("wb") as file:
            draft.chmod(0o600)  # it holds what the cameras last saw
            try:
                torch.save(replace(progress, skipped=progress.skipped.copy()), file)  # the reader adds to it
            except RuntimeError as error:  # torch closes its archive after a failed write, and fails again
                raise error.__context__ or error from None

    def _on_stop(self, *_: object) -> None:
        self._stopping = True
        self._handle(signal.default_int_handler)

    def _handle(self, handler: Any) -> None:
        with suppress(ValueError):  # only the main thread has signals
            for stop in self._held:
                signal.signal(stop, handler)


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
