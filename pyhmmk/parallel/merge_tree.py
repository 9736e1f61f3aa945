"""The tree along which results are merged, and its subtrees as work for other processes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from pyhmmk.errors import collected_warnings, warn

Item = TypeVar("Item")
Note = TypeVar("Note")
Result = TypeVar("Result")
Merge = Callable[[Any, Any], Any]

MOST_UNMERGED = 16  # items a block, since their results wait in memory until it is their turn


def tree_reduce(merge: Callable[[Result, Result], Result], results: Iterable[Result]) -> Result:
    """Merge neighbours pairwise, along a binary tree that depends only on their number."""
    subtrees: list[Result] = []
    for count, result in enumerate(results, 1):
        while count % 2 == 0:
            result = merge(subtrees.pop(), result)
            count //= 2
        subtrees.append(result)
    total = subtrees.pop()
    while subtrees:
        total = merge(subtrees.pop(), total)
    return total


def block_size(n_items: int, n_blocks: int, merge: Merge | None) -> int:
    """For at least so many blocks. Those of 2^k items are whole subtrees, whatever k is."""
    size = 1 << max((n_items // n_blocks).bit_length() - 1, 0)
    return size if merge else min(size, MOST_UNMERGED)


class Done(NamedTuple):
    """What a block of items has given."""

    totals: list[Any]  # its merged result, unless there is none or it comes with a later block
    notes: list[Any]
    warnings: Sequence[str] = ()

    def delivered(self) -> list[Any]:
        """The notes, once the warnings have been given."""
        for message in self.warnings:
            warn(message)
        return self.notes


def total_of(merge: Merge, blocks: Iterable[Done], take_note: Callable[[Any], None]) -> Any:
    def totals() -> Iterator[Any]:
        for done in blocks:
            for note in done.delivered():
                take_note(note)
            yield from done.totals

    return tree_reduce(merge, totals())


def singly(pairs: Iterable[tuple[Result, Note]]) -> Iterator[Done]:
    return (Done([result], [note]) for result, note in pairs)


def lagging(items: Iterable[Item], n_ahead: int) -> Iterator[Item]:
    """The items, each given only once so many later ones have been taken, or all have."""
    pending: deque[Item] = deque()
    for item in items:
        pending.append(item)
        if len(pending) > n_ahead:
            yield pending.popleft()
    while pending:
        yield pending.popleft()


def run_block(function: Callable[[Any], Any], merge: Merge | None, items: Iterable[Any]) -> Done:
    """Without `merge`, the function's results are the notes."""
    with collected_warnings() as warnings:
        if merge is None:
            return Done([], list(map(function, items)), warnings)
        notes: list[Any] = []
        return Done([total_of(merge, singly(map(function, items)), notes.append)], notes, warnings)
