"""Refusing, before the work starts, outputs that would fail or destroy an input."""

from __future__ import annotations

import os
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pyhmmk.errors import InputError
from pyhmmk.formats.files import renamed
from pyhmmk.formats.script import ScriptEntry


def check_output_file(path: str | None, inputs: Iterable[str | None]) -> None:
    """For a text file. It may replace an earlier one, but not an input or any binary file."""
    if path is not None and _replaces_a_file(path, inputs) and is_binary(path):
        raise InputError(f"{path} holds data, which would be lost; name another file to write")


def _replaces_a_file(path: str, inputs: Iterable[str | None]) -> bool:
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; name a file")
    if not os.path.isfile(path):
        return False
    own = os.stat(path)
    for other in filter(None, inputs):
        with suppress(OSError):
            if os.path.samestat(own, os.stat(other)):
                raise InputError(f"{path} is one of the inputs; name another file to write")
    return True


def is_binary(path: str) -> bool:
    with open(path, "rb") as stream:
        start = stream.read(256)
    return b"\0" in start and not start.startswith((BOM_UTF16_LE, BOM_UTF16_BE))


def check_tensor_output(path: str, format: str) -> None:
    """It may replace only an earlier file of its format."""
    from pyhmmk.formats.tensor_files import has_format

    if _replaces_a_file(path, ()) and os.path.getsize(path) and not has_format(path, format):
        raise InputError(f"{path} holds something else, which would be lost; name another")


def result_paths(entries: Sequence[ScriptEntry], folder: str, extension: str) -> list[str]:
    """A file in the folder for each data file. None may replace another, or a data file."""
    paths = [renamed(entry.logical, folder, extension) for entry in entries]
    owners = {os.path.realpath(entry.path): entry.path for entry in entries}
    for entry, path in zip(entries, paths, strict=True):
        if (real := os.path.realpath(path)) in owners:
            raise InputError(
                f"{path} would stand for both {owners[real]} and {entry.path}; "
                "give one another name, as name=file"
            )
        owners[real] = entry.path
    return paths


def check_output_folder(path: str | None) -> None:
    if path is not None and os.path.exists(path) and not os.path.isdir(path):
        raise InputError(f"{path} is a file; name a folder to write to")
