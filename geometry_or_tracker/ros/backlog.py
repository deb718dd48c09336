"""What waits for a busy worker, and what is dropped."""

from collections.abc import Callable
from threading import Lock
from typing import Generic, TypeVar

Item = TypeVar("Item")
HORIZON = 2.0  # seconds of capture time that are kept at most


class Backlog(Generic[Item]):
    """Keeps the newest `capacity` items, and drops older ones, except those that keep gaps within `stride` seconds.

    The tracker bridges a longer gap by a search that takes longer than that gap. Without these stepping stones, one
    slow frame would cause such a gap, and that the next, for ever.
    """

    def __init__(self, capacity: int, stamp_ns: Callable[[Item], int] = lambda _: 0, stride: float = 0.0) -> None:
        self.dropped = 0
        self._capacity, self._stamp_ns, self._stride_ns = capacity, stamp_ns, stride * 1e9
        self._items: list[Item] = []
        self._taken_ns, self._lock = 0, Lock()

    def __len__(self) -> int:
        return len(self._items)

    def put(self, item: Item) -> None:
        """From any thread."""
        with self._lock:
            items = [*self._items, item]
            self._items = self._stones(items) + items[-self._capacity :]
            self.dropped += len(items) - len(self._items)

    def take(self) -> Item:
        """The oldest."""
        with self._lock:
            self._taken_ns = self._stamp_ns(self._items[0])
            return self._items.pop(0)

    def _stones(self, items: list[Item]) -> list[Item]:
        stamps, last_ns, kept = [*map(self._stamp_ns, items)], self._taken_ns, []
        for item, own_ns, next_ns in zip(items[: -self._capacity], stamps, stamps[1:], strict=False):
            recent = 0 <= stamps[-1] - own_ns <= HORIZON * 1e9
            if recent and 0 < own_ns - last_ns <= self._stride_ns < next_ns - last_ns:
                kept.append(item)
                last_ns = own_ns
        return kept
