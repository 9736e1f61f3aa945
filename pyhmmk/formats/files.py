"""Writing files safely, and naming them after models and utterances."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from pyhmmk.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that appears whole, or not at all, when the block ends.

    Missing folders are created. Pipes and devices are written directly.
    """
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        mode = None
    if mode is not None and not stat.S_ISREG(mode):
        with open(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)  # a link keeps pointing at the new contents
    folder = os.path.dirname(target)
    os.makedirs(folder, exist_ok=True)
    partial = os.path.join(folder, f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb") as stream:
            yield stream
        if mode is not None:
            os.chmod(partial, stat.S_IMODE(mode))
        os.replace(partial, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(partial)
        if isinstance(error, OSError) and error.filename in (None, partial):
            error.filename = os.fspath(path)
        raise


def write_bytes(path: PathLike, data: bytes) -> None:
    with replacing(path) as stream:
        stream.write(data)


def renamed(path: str, folder: str | None = None, extension: str | None = None) -> str:
    """Give a path another folder or extension, as HTK's -M, -L, -l, -x and -y do."""
    own_folder, name = os.path.split(path)
    if extension is not None:
        name = os.path.splitext(name)[0] + (f".{extension}" if extension else "")
    return os.path.join(own_folder if folder is None else folder, name)


def file_named(folder: str, name: str) -> str:
    """The path for a model or label name, which must not lead out of the folder."""
    if name in ("", ".", "..") or "\0" in name or os.path.basename(name) != name:
        raise InputError(f"{name!r} cannot be used as a file name; rename it")
    return os.path.join(folder, name)
