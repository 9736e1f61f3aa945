"""A progress bar on stderr, when that is a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")


def progress(items: Iterable[Item], total: int | None, unit: str) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, total=total, unit=f" {unit}", leave=False, delay=0.5)


@contextmanager
def stage_bar() -> Iterator[Callable[[str, int, int], None]]:
    """A function to call with a stage's name, its steps done, and how many it may take."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from tqdm import tqdm

    with tqdm(total=1, leave=False, bar_format="{desc:45.45} {bar} [{elapsed}]") as bar:

        def show(stage: str, n_done: int, n_steps: int) -> None:
            bar.n, bar.total = n_done, max(n_steps, 1)
            bar.set_description_str(stage)

        yield show
