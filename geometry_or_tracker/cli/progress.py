"""Progress bars on stderr. Without a terminal there are none."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from ..recordings import Recording, open_recording

Item = TypeVar("Item")


def counted(items: Iterable[Item], title: str, total: int | None = None, unit: str = "frame") -> Iterable[Item]:
    """`items`, with a bar that advances as they are taken."""
    return tqdm(items, title, total, leave=False, disable=None, unit=unit)


@contextmanager
def stages() -> Iterator[Callable[[str, float], None]]:
    """Yield a `progress(stage, fraction)` callback. Its bar appears with the first call."""
    bars: list[tqdm] = []
    with ExitStack() as stack:

        def show(stage: str, fraction: float) -> None:
            if not bars:
                bar = tqdm(desc=stage, total=100, leave=False, disable=None, bar_format="{l_bar}{bar}| {elapsed}")
                bars.append(stack.enter_context(bar))
            bars[0].set_description(stage, refresh=False)
            bars[0].update(round(100 * fraction) - bars[0].n)

        yield show


def open_with_progress(path: Path, distorted: bool = False) -> Recording:
    """A large bag takes a while to index."""
    with stages() as progress:
        return open_recording(path, progress, distorted)
