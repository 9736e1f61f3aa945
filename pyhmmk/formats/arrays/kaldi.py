"""Kaldi's archives (.ark) of matrices, and the scripts (.scp) that point into them."""

from __future__ import annotations

import math
import os
import re
import struct
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pyhmmk.errors import InputError
from pyhmmk.files.reading import BLOCK_BYTES, open_input
from pyhmmk.files.writing import PathLike, replacing, together
from pyhmmk.formats.htk_text import decode, encode, read_lines, write_lines
from pyhmmk.formats.number_file import vector_line
from pyhmmk.model.arrays import Floats

BINARY_MARK = b"\0B"
PLAIN_TYPES = {b"FM": "<f4", b"DM": "<f8", b"FV": "<f4", b"DV": "<f8"}
MOST_KEY_BYTES = 4096
RANGE = r"(?:(\d{1,18}):(\d{1,18})|:)"
LOCATION = re.compile(rf"(.+?)(?::(\d{{1,18}}))?(?:\[{RANGE}(?:,{RANGE})?\])?")
ROWS_PAST_END = 3  # Kaldi lets a range of rows, which comes from times, overshoot a little


def read_archive(path: PathLike) -> Iterator[tuple[str, NDArray[Any]]]:
    """Keys and matrices, binary or text. A vector is a matrix of one row."""
    with open_input(path) as stream:
        while key := decode(_word(stream, str(path))):
            yield key, _matrix(stream, f"{path}, {key[:80]!r}")


def read_script(path: PathLike) -> Iterator[tuple[str, NDArray[Any]]]:
    """Lines are `key file[:offset][[first:last[,first:last]]]`."""
    # An archive is opened once for a run of lines, since it may have to be unpacked.
    for name, run in groupby(_locations(path), lambda location: location[0]):
        with open_input(name) as stream:
            for _, key, place, (offset, *bounds) in run:
                stream.seek(int(offset or 0))
                matrix = _matrix(stream, f"{place}: {name}")
                rows = _range(bounds[0], bounds[1], len(matrix), ROWS_PAST_END, place)
                yield key, matrix[rows, _range(bounds[2], bounds[3], matrix.shape[1], 0, place)]


def _locations(path: PathLike) -> Iterator[tuple[str, str, str, list[str | None]]]:
    """Each line's file, key and place, and its offset and bounds."""
    for number, line in enumerate(read_lines(path), 1):
        if not (words := line.strip().split(None, 1)):
            continue
        place = f"{path}, line {number}"
        if len(words) < 2 or not (location := LOCATION.fullmatch(words[1])):
            raise InputError(f"{place}: expected a key and a file")
        name, *numbers = location.groups()
        if name == "-" or name.startswith("|") or name.endswith("|"):
            raise InputError(f"{place}: commands are never run; write this one's output to an .ark")
        yield name, words[0], place, numbers


@together()  # an old script's offsets would point into the new archive
def write_archive(
    path: PathLike,
    matrices: Iterable[tuple[str, Floats]],
    script: PathLike | None = None,
    *,
    text: bool = False,
) -> None:
    lines, offset = [], 0
    with replacing(path) as stream:
        for key, matrix in matrices:
            if not re.fullmatch(r"[^\x00-\x20\x7f]+", key):
                raise InputError(f"{key!r} cannot be a Kaldi key, which has no blanks; rename it")
            offset += stream.write(encode(f"{key} "))
            lines.append(f"{key} {os.fspath(path)}:{offset}")
            if text:
                body = "".join(
                    [" [", *(f"\n {vector_line(row)}" for row in matrix), " ]\n"]
                ).encode()
            else:
                sizes = struct.pack("<bibi", 4, len(matrix), 4, matrix.shape[1] * bool(len(matrix)))
                body = BINARY_MARK + b"FM " + sizes + matrix.astype("<f4").tobytes()
            offset += stream.write(body)
    if script is not None:
        write_lines(script, lines)


def _range(first: str | None, last: str | None, size: int, slack: int, place: str) -> slice:
    if first is None or last is None:
        return slice(None)
    if not int(first) <= int(last) < size + slack or int(first) >= size:
        raise InputError(f"{place}: the range {first}:{last} is outside 0:{size - 1}")
    return slice(int(first), int(last) + 1)


def _word(stream: BinaryIO, place: str) -> bytes:
    """The next word, and the blank after it. Empty at the end of the file."""
    word = b""
    while (byte := stream.read(1)) and not (word and byte.isspace()):
        word += byte.strip()
        if len(word) > MOST_KEY_BYTES or (byte < b" " and not byte.isspace()):
            raise InputError(f"{place}: damaged, or not a Kaldi archive of float matrices")
    return word


def _values(stream: BinaryIO, type: str, shape: tuple[int, ...], place: str) -> NDArray[Any]:
    n_bytes = np.dtype(type).itemsize * math.prod(shape)
    data = bytearray()  # by blocks, since a damaged size may be more than memory holds
    while len(data) < n_bytes and (block := stream.read(min(n_bytes - len(data), BLOCK_BYTES))):
        data += block
    if min(shape) < 0 or len(data) < n_bytes:
        raise InputError(f"{place}: the matrix is cut short or damaged")
    return np.frombuffer(data, type).reshape(shape)


def _matrix(stream: BinaryIO, place: str) -> NDArray[Any]:
    if (mark := stream.read(2)) != BINARY_MARK:
        stream.seek(-len(mark), os.SEEK_CUR)
        return _text_matrix(stream, place)
    if (type := _word(stream, place)) in (b"CM", b"CM2", b"CM3"):
        with np.errstate(all="ignore"):  # a damaged range is reported as values that are not finite
            return _compressed(stream, type, place)
    if type not in PLAIN_TYPES:
        raise InputError(f"{place}: not a matrix or vector of floats")
    sizes = _values(stream, "i1,<i4", (2 if type.endswith(b"M") else 1,), place)
    if (sizes["f0"] != 4).any():
        raise InputError(f"{place}: the matrix's header is damaged")
    return _values(stream, PLAIN_TYPES[type], (1, *sizes["f1"].tolist())[-2:], place)


def _compressed(stream: BinaryIO, type: bytes, place: str) -> NDArray[Any]:
    low, span = _values(stream, "<f4", (2,), place).astype(np.float64)
    n_rows, width = _values(stream, "<i4", (2,), place).tolist()
    if type != b"CM":
        code, largest = ("<u2", 65535) if type == b"CM2" else ("u1", 255)
        return low + span / largest * _values(stream, code, (n_rows, width), place)
    # Each column has its own scale, straight between its 0th, 25th, 75th and 100th percentiles.
    percentiles = low + span / 65535 * _values(stream, "<u2", (width, 4), place)
    matrix = np.empty((columns := _values(stream, "u1", (width, n_rows), place)).shape)
    for row, codes, knots in zip(matrix, columns, percentiles, strict=True):
        row[:] = np.interp(codes, (0, 64, 192, 255), knots)
    return matrix.T


def _text_matrix(stream: BinaryIO, place: str) -> NDArray[Any]:
    while (byte := stream.read(1)).isspace():
        pass
    if byte != b"[":
        raise InputError(f"{place}: expected a Kaldi matrix; is the file or the offset wrong?")
    rows: list[list[bytes]] = []
    for line in stream:
        numbers, closing, rest = line.partition(b"]")
        rows += filter(None, map(bytes.split, numbers.splitlines()))  # a lone CR ends a row too
        if closing:
            stream.seek(-len(rest), os.SEEK_CUR)
            try:
                return (
                    np.array([list(map(float, row)) for row in rows]) if rows else np.zeros((0, 0))
                )
            except ValueError:
                raise InputError(f"{place}: the rows must be numbers, as many in each") from None
    raise InputError(f"{place}: no ] closes the matrix; is the file cut short?")
