"""Going on past inputs that cannot be used, and then naming them all."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from pyhmmk.errors import InputError, listing, warn
from pyhmmk.parallel.workers import ordered_map

SKIP_HINT = "--skip-bad goes on without damaged files"
Input = TypeVar("Input")
Result = TypeVar("Result")


class Failure(NamedTuple):
    name: str
    cause: str

    @property
    def message(self) -> str:
        """The cause, after the name unless it has that already."""
        # A name with no extension, such as "recording", may also be one of the cause's words.
        is_named = re.search(
            re.escape(self.name) + r"(\.\w|:)" * ("." not in self.name), self.cause
        )
        return self.cause if is_named else f"{self.name}: {self.cause}"


def failure_lines(failures: Sequence[Failure]) -> str:
    """To end a message: a colon and a line for each, if there are any."""
    return ":\n  " * bool(failures) + listing((each.message for each in failures), "\n  ")


def failure_list(failures: Iterable[Failure]) -> str:
    return listing((each.message for each in failures), "; ")


def attempt(function: Callable[[Input], Result], item: Input) -> Result | InputError:
    try:
        return function(item)
    except InputError as error:
        return error
    except OSError as error:
        return InputError(f"{error.filename}: {error.strerror or error}")


def attempts(
    function: Callable[[Input], Result], items: Sequence[Input], n_threads: int | None
) -> Iterator[Result | InputError]:
    return ordered_map(partial(attempt, function), items, n_threads)


def all_or_faults(outcomes: Iterable[Result | InputError], hint: str = "") -> list[Result]:
    """The results of `attempt`, or one error that lists every fault."""
    every = list(outcomes)
    if faults := [str(outcome) for outcome in every if isinstance(outcome, InputError)]:
        head = f"{len(faults)} inputs cannot be used:\n  " if len(faults) > 1 else ""
        raise InputError(head + listing(faults, "\n  ") + (hint and f"\n{hint}"))
    return [outcome for outcome in every if not isinstance(outcome, InputError)]


def skip_or_refuse(faults: Sequence[InputError], skip_bad: bool, has_others: bool) -> None:
    """What --skip-bad decides. With nothing else to go on with, it cannot help."""
    if not (skip_bad and has_others):
        all_or_faults(faults, SKIP_HINT * has_others)
    for fault in faults:
        warn(f"skipped {fault}")
