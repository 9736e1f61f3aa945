"""A progress bar on stderr, when that is a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")


def progress(items: Iterable[Item], total: int | None, unit: str) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would not survive a fork
    return tqdm(items, total=total, unit=f" {unit}", leave=False, delay=0.5)


class StageBar:
    """Call it with a stage's name, its steps done, and how many it may take."""

    def __init__(self, bar: Any = None) -> None:
        self._bar = bar

    def __call__(self, stage: str, n_done: int, n_steps: int) -> None:
        if self._bar is not None:
            self._bar.n, self._bar.total = n_done, max(n_steps, 1)
            self._bar.set_description_str(stage)

    def print(self, line: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        print(line, flush=True)


@contextmanager
def stage_bar() -> Iterator[StageBar]:
    if not sys.stderr.isatty():
        yield StageBar()
        return
    from tqdm import tqdm

    tqdm.monitor_interval = 0
    with tqdm(total=1, leave=False, bar_format="{desc:45.45} {bar} [{elapsed}]") as bar:
        yield StageBar(bar)
