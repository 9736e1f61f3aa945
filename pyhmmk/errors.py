"""How the library reports trouble. It never prints."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

MOST_LISTED = 20
_COLLECTED = ContextVar[list[str] | None]("collected warnings", default=None)


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the cause and the remedy."""


class InputWarning(UserWarning):
    """Input that was used, but perhaps not as its author meant."""


def warn(message: str) -> None:
    if (collected := _COLLECTED.get()) is None:
        warnings.warn(message, InputWarning, stacklevel=3)
    else:
        collected.append(message)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Keep this thread's warnings from being shown. `catch_warnings` would take every thread's."""
    collected: list[str] = []
    token = _COLLECTED.set(collected)
    try:
        yield collected
    finally:
        _COLLECTED.reset(token)


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Put the place before an InputError's message.

    Entering costs a microsecond, so a loop over a file's lines keeps its own `try`.
    """
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def require_extra(module: str, extra: str, need: str) -> None:
    from importlib.util import find_spec

    if not find_spec(module):
        raise InputError(
            f"{need}: pip install {module}, or install pyhmmk with its extra [{extra}]"
        )


def listing(items: Iterable[str], separator: str = ", ") -> str:
    """Join items for a message, cutting a long list short."""
    every = list(items)
    n_hidden = len(every) - MOST_LISTED
    rest = f"{separator.lstrip(',;')}and {n_hidden} more" if n_hidden > 0 else ""
    return separator.join(every[:MOST_LISTED]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    """' (did you mean X?)' for the nearest known name, or nothing."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f" (did you mean {by_folded[nearest[0]]}?)" if nearest else ""


def unknown_listing(
    names: Iterable[str],
    known: Collection[str],
    places: Mapping[str, str] | None = None,
    separator: str = ", ",
) -> str:
    """A `listing` of names, each with its suggestion and the place where it was met.

    A suggestion goes through all that is known, so only the names that are shown get one.
    """
    every = list(names)
    every[:MOST_LISTED] = [
        name + suggestion(name, known) + (f" in {places[name]}" if places else "")
        for name in every[:MOST_LISTED]
    ]
    return listing(every, separator)
