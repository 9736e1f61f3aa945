"""The one map-reduce. Results have the same bits on any threads, processes or cluster."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

from pyhmmk.errors import InputError
from pyhmmk.parallel.merge_tree import Item, Note, Result, lagging, singly, total_of

if TYPE_CHECKING:
    from pyhmmk.parallel.cluster import Cluster
    from pyhmmk.parallel.forks import Forks

CONTROL_GROUP = "/sys/fs/cgroup"
Workers: TypeAlias = "int | Forks | Cluster | None"  # threads; None for the default number


# Called with a stage of the work, the steps of it that are done, and how many it may take.
Progress = Callable[[str, int, int], None]


def default_threads() -> int:
    """PYHMMK_THREADS, or else the number of CPUs that the process may run on."""
    if setting := os.environ.get("PYHMMK_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"PYHMMK_THREADS must be a positive whole number, not {setting!r}")
        return int(setting)
    return available_cpus()


def available_cpus() -> int:
    """Those that the process may run on, within a container's quota."""
    n_cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(n_cpus or 1, cpu_quota(CONTROL_GROUP) or sys.maxsize)


@cache
def cpu_quota(folder: str) -> int | None:
    """From either version of Linux's control groups. joblib can tell too, but is slow to load."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # version 2 says "max" for none, and version 1 says -1
            texts = " ".join(_text(os.path.join(folder, name)) for name in names)
            quota, period = map(int, texts.split())
            return -(-quota // period) if quota > 0 < period else None
    return None


def _text(path: str) -> str:
    with open(path, encoding="ascii") as stream:  # pathlib is slow to import
        return stream.read()


def is_cluster(workers: Workers) -> bool:
    return not isinstance(workers, int | None) and workers.is_remote


def workers_of(client: Any, n_threads: int | None, folder: str | None = None) -> Workers:
    """For Python's `client=` arguments. `Cluster` describes the folder."""
    if client is None:
        return n_threads
    from pyhmmk.parallel.cluster import Cluster

    return Cluster(client, folder)


def ordered_map(
    function: Callable[[Item], Result], items: Sequence[Item], workers: Workers = None
) -> Iterator[Result]:
    """Like `map`, but running only a little ahead of the consumer, to bound memory."""
    if not isinstance(workers, int | None):
        for done in workers.blocks(function, None, items):
            yield from done.delivered()
        return
    n_threads = min(workers or default_threads(), len(items))
    if n_threads <= 1:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor  # slow to import

    pool = ThreadPoolExecutor(n_threads)
    try:
        for future in lagging((pool.submit(function, item) for item in items), 2 * n_threads):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_reduce(
    function: Callable[[Item], tuple[Result, Note]],
    merge: Callable[[Result, Result], Result],
    items: Sequence[Item],
    workers: Workers,
    take_note: Callable[[Note], None],
) -> Result:
    """Each item gives a result to merge, and a small note that the caller gets in order."""
    if not isinstance(workers, int | None):
        return total_of(merge, workers.blocks(function, merge, items), take_note)
    return total_of(merge, singly(ordered_map(function, items, workers)), take_note)
