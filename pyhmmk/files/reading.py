"""Opening a user's file to read, be it packed or a pipe. Every reader comes through here."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from pyhmmk.errors import InputError
from pyhmmk.files.guard import PathLike, note_input
from pyhmmk.files.kinds import GZIP_MARK, PACKED_MARKS, XZ_MARK
from pyhmmk.files.names import slashed

LARGEST_HELD_BYTES = 1 << 30  # what is piped or unpacked is held in memory
BLOCK_BYTES = 1 << 20

# Not context variables, since worker threads read too.
_KEEPERS: set[object] = set()
_PIPES: dict[tuple[int, int], bytes] = {}  # by device and inode, since a pipe has many names


@contextmanager
def keeping_pipes() -> Iterator[None]:
    """Until the block ends, a pipe that is opened again gives the same contents."""
    _KEEPERS.add(key := object())
    try:
        yield
    finally:
        _KEEPERS.remove(key)
        if not _KEEPERS:
            _PIPES.clear()


def open_input(path: PathLike) -> BinaryIO:
    """A seekable stream of the contents, unpacked if they are gzip or xz, whatever the name.

    Only a plain file's stream has a `fileno`; any other is a `BytesIO`.
    """
    stream, start = _opened(path)
    if not start.startswith(PACKED_MARKS):
        return stream
    with stream, _unpacking(stream, start, path) as contents:
        return io.BytesIO(_held(contents, path))


def input_blocks(path: PathLike) -> Iterator[bytes]:
    """The same contents in blocks, so that a packed file of any size takes little memory."""
    stream, start = _opened(path)
    is_packed = start.startswith(PACKED_MARKS)
    with stream, _unpacking(stream, start, path) if is_packed else stream as contents:
        while block := contents.read(BLOCK_BYTES):
            yield block


def read_input(path: PathLike) -> bytes:
    with open_input(path) as stream:
        size = stream.seek(0, os.SEEK_END)  # without it, a large file would be copied twice
        stream.seek(0)
        return stream.read(size) + stream.read()


def path_list(paths: PathLike | Iterable[PathLike]) -> list[str]:
    """For arguments that take one path or several."""
    return (
        [os.fspath(paths)]
        if isinstance(paths, str | os.PathLike)
        else [os.fspath(x) for x in paths]
    )


def files_within(path: str) -> Iterator[str]:
    """The file itself, or those below a folder in sorted order, without hidden ones."""
    if not os.path.isdir(path):
        yield path
    seen = set()
    for place, folders, files in os.walk(path, followlinks=True):
        if (real := os.path.realpath(place)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (slashed(os.path.join(place, x)) for x in sorted(files) if x[0] != ".")


def plain_name(path: PathLike) -> str:
    """Without .gz or .xz."""
    name = os.fspath(path)
    return os.path.splitext(name)[0] if name[-3:].lower() in (".gz", ".xz") else name


def plain_suffix(path: PathLike) -> str:
    """The extension in lower case, looking past .gz and .xz."""
    return os.path.splitext(plain_name(path))[1].lower()


def _opened(path: PathLike) -> tuple[BinaryIO, bytes]:
    """With its first bytes."""
    note_input(path)
    status = os.stat(path)  # before opening, which for a spent FIFO would wait for ever
    stream: BinaryIO
    if stat.S_ISREG(status.st_mode):
        stream = open(path, "rb")  # noqa: SIM115
    else:
        stream = io.BytesIO(_piped(path, (status.st_dev, status.st_ino)))
    start = stream.read(len(XZ_MARK))
    stream.seek(0)
    return stream, start


def _piped(path: PathLike, identity: tuple[int, int]) -> bytes:
    if (data := _PIPES.get(identity)) is None:
        with open(path, "rb") as stream:
            data = _held(stream, path)
        if _KEEPERS:
            _PIPES[identity] = data
    return data


@contextmanager
def _unpacking(stream: BinaryIO, start: bytes, path: PathLike) -> Iterator[io.BufferedIOBase]:
    import gzip
    import lzma
    import zlib

    try:
        with gzip.open(stream) if start.startswith(GZIP_MARK) else lzma.open(stream) as contents:
            yield contents
    except (EOFError, lzma.LZMAError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot be unpacked ({error}); copy it again") from None


def _held(stream: io.BufferedIOBase, path: PathLike) -> bytes:
    held = io.BytesIO()
    while held.write(stream.read(BLOCK_BYTES)):
        if held.tell() > LARGEST_HELD_BYTES:
            raise InputError(
                f"{path}: over {LARGEST_HELD_BYTES:,} bytes, which is too much for a pipe or a "
                "packed file; give it as a plain file"
            )
    return held.getvalue()
