"""Opening a user's file to read. Every reader comes through here."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from pyhmmk.formats.files import PathLike

_RECORDS: list[set[str]] = []  # not a context variable, since worker threads read too


@contextmanager
def recording_inputs() -> Iterator[set[str]]:
    """The paths that are opened in the block, so that no output need replace one."""
    _RECORDS.append(record := set())
    try:
        yield record
    finally:
        _RECORDS.pop()


def note_input(path: PathLike) -> None:
    """For a reader that must open its file in another way."""
    for record in _RECORDS:
        record.add(os.fspath(path))


def open_input(path: PathLike) -> BinaryIO:
    note_input(path)
    return open(path, "rb")
