"""What the editors of labels and dictionaries share."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from pyhmmk.formats.dictionary import spell
from pyhmmk.formats.htk_text import write_lines

from .options import Option

SUMMARY = Option("-Q", "summary", "list the edit commands")


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """An edit makes millions of small tuples and no cycles; searching them wastes time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def show_commands(commands: Mapping[str, tuple[str, str]]) -> None:
    for name, (usage, meaning) in commands.items():
        print(f"{name} {usage:9} {meaning}")


def write_names(path: str, names: Iterable[str], octal: bool) -> None:
    write_lines(path, [spell(name, octal) for name in names])
