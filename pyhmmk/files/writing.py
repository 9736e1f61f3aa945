"""Writing files safely, and naming them after models and utterances."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import Any, BinaryIO

from pyhmmk.errors import InputError
from pyhmmk.files.guard import PathLike, before_writing, check_distinct, descriptor_of, real_path
from pyhmmk.files.names import check_output_name, name_fault, slashed
from pyhmmk.files.reading import plain_name

__all__ = ["PathLike"]

_UNFINISHED: set[str] = set()  # the partial files that are being written
# Inside `together`, each target's finished partial file.
_WAITING = ContextVar[dict[str, str] | None]("waiting files", default=None)


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that appears whole, or not at all, when the block ends.

    Missing folders are created. Pipes, devices and names such as /dev/stdout are written directly.
    A name that ends in .gz or .xz gets packed contents.
    """
    check_output_name(os.fspath(path))
    try:
        status = os.stat(path)
    except FileNotFoundError:
        status = None
    mode = status.st_mode if status else None
    # Replacing the file that a shell redirected to would lose all else that goes there.
    direct: PathLike | int | None = descriptor_of(path)
    if direct is None and mode is not None and not stat.S_ISREG(mode):
        direct = path
    if direct is not None:
        with _blaming(path), open(direct, "wb", closefd=direct is path) as stream:
            yield stream
        return
    needs_sync = before_writing(os.fspath(path), status) and status is not None
    target = real_path(os.fspath(path))  # a link keeps pointing at the new contents
    folder = os.path.dirname(target)
    if not status and not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    partial = os.path.join(folder, f".{os.urandom(8).hex()}.partial")
    try:
        _UNFINISHED.add(partial)
        with _blaming(path, partial):
            with open(partial, "xb") as stream:
                with _packing(stream, target) as packed:
                    yield packed
                if needs_sync:  # or a power cut could leave neither the old file nor the new
                    stream.flush()
                    os.fsync(stream.fileno())
            if mode is not None:
                os.chmod(partial, stat.S_IMODE(mode))
            if (waiting := _WAITING.get()) is None:
                os.replace(partial, target)
            elif (earlier := waiting.setdefault(target, partial)) != partial:
                os.replace(partial, earlier)
    except BaseException:
        _remove([partial])
        raise
    finally:
        _UNFINISHED.discard(partial)


def _packing(stream: BinaryIO, name: str) -> AbstractContextManager[Any]:
    if (suffix := name[-3:].lower()) not in (".gz", ".xz"):
        return nullcontext(stream)
    import gzip
    import lzma

    return (
        gzip.GzipFile("", "wb", 6, stream, mtime=0) if suffix == ".gz" else lzma.open(stream, "w")
    )


@contextmanager
def together() -> Iterator[Mapping[str, str]]:
    """The files that this thread writes in the block all appear when it ends, or none does.

    Write first the file without which the others are of no use. Should the process be killed
    during the final renames, that one is missing, and the earlier files remain as NAME.*.old.
    Until then, what it yields says where each file is, by its real path.
    """
    if (outer := _WAITING.get()) is not None:
        yield outer
        return
    waiting: dict[str, str] = {}
    token = _WAITING.set(waiting)
    try:
        yield waiting
        _swap_in(waiting)
    except BaseException:
        _remove(waiting.values())
        raise
    finally:
        _WAITING.reset(token)


def discard_unfinished() -> None:
    """For a process that is about to end without leaving its `replacing` blocks."""
    _remove(_UNFINISHED.copy())


def _swap_in(partials: dict[str, str]) -> None:
    """All old files leave before any new one comes, so the two never stand side by side."""
    aside = {}
    if len(partials) > 1:  # one rename needs no help
        check_distinct(partials)
        for target in filter(os.path.exists, partials):
            folder, name = os.path.split(target)  # cut short, since names have a longest length
            aside[target] = os.path.join(folder, f"{name[:50]}.{os.urandom(8).hex()}.old")
    try:
        for target, old in aside.items():
            os.replace(target, old)
        for target, partial in reversed(partials.items()):
            with _blaming(target, partial):
                os.replace(partial, target)
    except BaseException:
        if len(partials) > 1:
            arrived = (t for t, partial in partials.items() if not os.path.exists(partial))
            _remove(t for t in arrived if t not in aside or os.path.exists(aside[t]))
        for target, old in reversed(aside.items()):
            with suppress(FileNotFoundError):  # it had not left yet
                os.replace(old, target)
        raise
    for folder in set(map(os.path.dirname, aside)):
        _sync_names(folder)
    _remove(aside.values())


def _sync_names(folder: str) -> None:
    with suppress(OSError):  # not every system can open a folder, or sync one
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove(paths: Iterable[str]) -> None:
    for path in paths:
        with suppress(OSError):
            os.unlink(path)


@contextmanager
def _blaming(path: PathLike, partial: str | None = None) -> Iterator[None]:
    """Make an error name the user's file, where it names none or our own."""
    try:
        yield
    except OSError as error:
        if error.filename in (None, partial):
            error.filename = os.fspath(path)
        raise


def write_bytes(path: PathLike, data: bytes) -> None:
    with replacing(path) as stream:
        stream.write(data)


def with_extension(name: str, extension: str) -> str:
    return os.path.splitext(plain_name(name))[0] + (f".{extension}" if extension else "")


def renamed(path: str, folder: str | None = None, extension: str | None = None) -> str:
    """Give a path another folder or extension, as HTK's -M, -L, -l, -x and -y do."""
    old_folder, name = os.path.split(path)
    if extension is not None:
        name = with_extension(name, extension)
    return slashed(os.path.join(old_folder if folder is None else folder, name))


def file_named(folder: str, name: str) -> str:
    """The path for a model or label name, which must not lead out of the folder."""
    if name in ("", ".", "..") or "\0" in name or os.path.basename(name) != name:
        raise InputError(f"{name!r} cannot be used as a file name; rename it")
    if fault := name_fault(name):
        raise InputError(f"{name!r} cannot be used as a file name, since {fault}; rename it")
    return slashed(os.path.join(folder, name))
