"""Threads beside the executor, so that callbacks only hand work over, and one way for all of them to end."""

import time
from collections.abc import Callable
from threading import Condition, Thread
from typing import Generic

from .backlog import Backlog, Item

POLL = 0.1  # seconds within which a waiting thread sees the end


class Ended(Exception):
    """Unwinds a thread whose process is ending."""


class Lifetime:
    """Shared by everything in a process: whether it is ending, and the error that ended it."""

    def __init__(self) -> None:
        self.over = False
        self.error: Exception | None = None
        self._changed = Condition()

    def end(self, error: Exception | None = None) -> None:
        """Takes no lock, so a signal handler may call it."""
        self.error, self.over = self.error or error, True

    def check(self) -> None:
        """Raise Ended if the process is ending."""
        if self.over:
            raise Ended

    def wait(self, ready: Callable[[], object], seconds: float = float("inf")) -> bool:
        """Block until `ready()` is true, which whoever makes it so should `notify`. False if the time ran out."""
        deadline = time.monotonic() + seconds
        with self._changed:
            while not (self.over or ready()):
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                self._changed.wait(min(left, POLL))
        self.check()
        return True

    def sleep_until(self, moment: float) -> None:
        """Block until `moment` by time.monotonic."""
        self.wait(lambda: False, moment - time.monotonic())

    def notify(self) -> None:
        """Wake the waiting threads."""
        with self._changed:
            self._changed.notify_all()


class Worker(Generic[Item]):
    """Calls `work` on each item in a thread of its own."""

    def __init__(self, life: Lifetime, work: Callable[[Item], None], waiting: Backlog[Item]) -> None:
        self._life, self._work, self._waiting = life, work, waiting
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def dropped(self) -> int:
        """How many items found no room."""
        return self._waiting.dropped

    def put(self, item: Item) -> None:
        """Never blocks."""
        self._waiting.put(item)
        self._life.notify()

    def join(self) -> None:
        """Once the lifetime is over, wait for the item in hand."""
        self._thread.join()

    def _run(self) -> None:
        try:
            while self._life.wait(lambda: self._waiting):
                self._work(self._waiting.take())
        except Ended:
            pass
        except Exception as error:
            self._life.end(error)
