"""Refusing, before the work starts, outputs that would fail or destroy an input."""

from __future__ import annotations

import os
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable
from contextlib import suppress

from pyhmmk.errors import InputError


def check_output_file(path: str | None, inputs: Iterable[str | None]) -> None:
    """For a text file. It may replace an earlier one, but not an input or any binary file."""
    if path is None:
        return
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; name a file")
    if not os.path.isfile(path):
        return
    own = os.stat(path)
    for other in filter(None, inputs):
        with suppress(OSError):
            if os.path.samestat(own, os.stat(other)):
                raise InputError(f"{path} is one of the inputs; name another file to write")
    if is_binary(path):
        raise InputError(f"{path} holds data, which would be lost; name another file to write")


def is_binary(path: str) -> bool:
    with open(path, "rb") as stream:
        start = stream.read(256)
    return b"\0" in start and not start.startswith((BOM_UTF16_LE, BOM_UTF16_BE))


def check_scorer_output(path: str) -> None:
    """It may replace only an earlier scorer: eight bytes of length, and then JSON."""
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; name a file")
    if os.path.isfile(path):
        with open(path, "rb") as stream:
            if stream.read(10)[8:] not in (b'{"', b""):
                raise InputError(f"{path} holds something else, which would be lost; name another")


def check_output_folder(path: str | None) -> None:
    if path is not None and os.path.exists(path) and not os.path.isdir(path):
        raise InputError(f"{path} is a file; name a folder to write to")
