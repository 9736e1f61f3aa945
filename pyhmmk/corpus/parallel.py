"""The one map-reduce. Results have the same bits for every number of threads."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from pyhmmk.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def default_threads() -> int:
    """PYHMMK_THREADS, or else the number of CPUs that the process may run on."""
    if setting := os.environ.get("PYHMMK_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"PYHMMK_THREADS must be a positive whole number, not {setting!r}")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int | None = None
) -> Iterator[Result]:
    """Like `map`, on threads, running only a little ahead of the consumer to bound memory."""
    n_threads = min(n_threads or default_threads(), len(items))
    if n_threads <= 1:
        yield from map(function, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor  # slow to import

    pool = ThreadPoolExecutor(n_threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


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
