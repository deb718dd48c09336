"""The error that callers show to a person instead of a traceback."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A file, message or setting cannot be used. The text names the place and the cause."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` (a file, a line, a camera) in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def refuse_unknown(names: Iterable[object], known: Collection[str], kind: str = "key") -> None:
    """Raise for the first name that is not known, with the nearest one that is."""
    for name in names:
        if name not in known:
            nearest = get_close_matches(str(name), list(known), 1)
            advice = f"did you mean {nearest[0]!r}?" if nearest else f"expected one of {', '.join(known)}"
            raise InputError(f"unknown {kind} {name!r}; {advice}")
