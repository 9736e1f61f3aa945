"""NumPy's .npy and .npz files, one array at a time. Nothing is ever pickled or unpickled."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedWriter
from tokenize import TokenError
from types import SimpleNamespace
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib.format import read_array, write_array
from numpy.typing import NDArray

from pyhmmk.errors import InputError
from pyhmmk.files.reading import open_input
from pyhmmk.files.writing import PathLike, replacing
from pyhmmk.model.arrays import Doubles

DAMAGE = (
    ValueError, EOFError, OSError, RuntimeError, SyntaxError, TypeError, OverflowError, MemoryError,
    TokenError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


class Member(NamedTuple):
    name: str
    array: NDArray[Any]
    comment: bytes = b""  # the zip entry's, which NumPy ignores


@contextmanager
def _reporting(path: PathLike) -> Iterator[None]:
    try:
        with np.errstate(invalid="ignore"):  # a header's shape may overflow
            yield
    except DAMAGE as cause:
        raise InputError(f"{path}: damaged, or not a NumPy file of plain arrays: {cause}") from None


def read_npy(path: PathLike) -> NDArray[Any]:
    with open_input(path) as stream, _reporting(path):
        return read_array(stream, allow_pickle=False)


def read_npy_sequence(path: PathLike) -> Doubles:
    """(n_frames, width) values; a one-dimensional array becomes a column."""
    array = read_npy(path)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"{path}: holds {array.dtype} of shape {array.shape}, "
            "not real numbers of shape (frames, dimensions)"
        )
    return np.array(array, np.float64, order="C").reshape(len(array), -1)


def _forward_only(stream: BinaryIO) -> Any:
    """NumPy and zipfile seek where they can, which goes wrong on devices and packed files."""
    is_plain = isinstance(stream, BufferedWriter) and os.path.isfile(stream.fileno())
    return stream if is_plain else SimpleNamespace(write=stream.write, flush=stream.flush)


def write_npy(path: PathLike, array: NDArray[Any]) -> None:
    with replacing(path) as stream:
        write_array(_forward_only(stream), array, allow_pickle=False)


def read_npz(path: PathLike) -> Iterator[Member]:
    with open_input(path) as stream:
        with _reporting(path):
            archive = zipfile.ZipFile(stream)
        for entry in archive.infolist():
            with _reporting(path), archive.open(entry) as member:
                array = read_array(member, allow_pickle=False)
                if member.read(1):  # reaching the end also checks the CRC
                    raise ValueError(f"{entry.filename} is longer than its header says")
            yield Member(entry.filename.removesuffix(".npy"), array, entry.comment)


def write_npz(path: PathLike, members: Iterable[Member]) -> None:
    with replacing(path) as stream, zipfile.ZipFile(_forward_only(stream), "w") as archive:
        for name, array, comment in members:
            if not name.isprintable():
                raise InputError(f"{name!r} cannot name an array; rename it")
            entry = zipfile.ZipInfo(f"{name}.npy")  # with a fixed date, so that runs agree
            entry.comment, entry.create_system = comment, 3  # Unix, so that systems agree
            with archive.open(entry, "w", force_zip64=True) as member:
                write_array(member, array, allow_pickle=False)
