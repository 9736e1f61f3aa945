"""Numbers, text, cells and structures in MATLAB 5 files.

SciPy's reader trusts the file's type codes, and crashes the interpreter on damaged ones.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyhmmk.files.reading import LARGEST_HELD_BYTES

HEADER_BYTES, DEEPEST = 128, 20
MATRIX, COMPRESSED = 14, 15
CELL, STRUCTURE, TEXT, NUMERIC = 1, 2, 4, range(6, 16)
IS_COMPLEX = 0x800
TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
ENCODED_TEXT = {16: "u1", 17: "u2", 18: "u4"}
FAULTS = (ValueError, LookupError, TypeError, OverflowError, struct.error, zlib.error)


def parse_matlab(data: bytes) -> dict[str, Any]:
    """Cells are flat lists, structures dicts, and what is not read None. Damage raises FAULTS."""
    order = {b"IM": "<", b"MI": ">"}[data[HEADER_BYTES - 2 : HEADER_BYTES]]
    variables, n_left = {}, LARGEST_HELD_BYTES
    for type, body in _elements(memoryview(data)[HEADER_BYTES:], order):
        if type == COMPRESSED:
            unpacked = (stream := zlib.decompressobj()).decompress(body, n_left)
            if not stream.eof or not (n_left := n_left - len(unpacked)):
                raise ValueError(f"a variable is cut short, or over {LARGEST_HELD_BYTES:,} bytes")
            ((type, body),) = _elements(memoryview(unpacked), order)
        if type == MATRIX:
            name, variables[name] = _matrix(body, order, 0)
    return variables


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    while data:
        type, size = struct.unpack_from(f"{order}II", data)
        if type >> 16:  # up to four bytes, within the tag
            yield type & 0xFFFF, data[4:8][: type >> 16]
            data = data[8:]
            continue
        if size > len(data) - 8:
            raise ValueError("the file is cut short")
        yield type, data[8 : 8 + size]
        data = data[8 + size + (0 if type == COMPRESSED else -size % 8) :]


def _matrix(body: memoryview, order: str, depth: int) -> tuple[str, Any]:
    if depth > DEEPEST:
        raise ValueError(f"cells nest over {DEEPEST} deep")
    if not body:
        return "", None

    def numbers(type: int, data: memoryview) -> Any:
        return np.frombuffer(data, order + (TYPES | ENCODED_TEXT)[type])

    flags, shape, (_, name), *parts = _elements(body, order)
    kind, value = int(numbers(*flags)[0]) & (0xFF | IS_COMPLEX), None
    if kind in NUMERIC:
        value = numbers(*parts[0]).reshape(numbers(*shape), order="F")
    elif kind == TEXT:
        codes = numbers(*parts[0])
        value = codes.tobytes().decode() if parts[0][0] == 16 else "".join(map(chr, codes))
    elif kind == CELL:
        value = [_matrix(data, order, depth + 1)[1] for _, data in parts]
    elif kind == STRUCTURE:
        fields = np.frombuffer(parts[1][1], f"S{max(int(numbers(*parts[0])[0]), 1)}").tolist()
        values = (_matrix(data, order, depth + 1)[1] for _, data in parts[2:])
        value = dict(zip(map(bytes.decode, fields), values, strict=False))  # of its first element
    return bytes(name).decode(), value
