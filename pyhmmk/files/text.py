"""Text that people type or export. HTK's own text files are read by `htk_text`."""

from __future__ import annotations

import os
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, BOM_UTF32_BE, BOM_UTF32_LE
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import NamedTuple

from pyhmmk.errors import InputError, warn
from pyhmmk.files.reading import input_blocks, read_input
from pyhmmk.files.writing import PathLike

# By these names the detector means Windows' code pages, and Python means subsets of them.
CODE_PAGES = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950"}
WIDE_MARKS = BOM_UTF16_LE, BOM_UTF16_BE, BOM_UTF32_BE


class _Assumption(NamedTuple):
    encoding: str | None
    reported: set[str]


_ASSUMPTIONS = [_Assumption(None, set())]  # not a context variable, since worker threads read too


@contextmanager
def assumed_encoding(name: str | None) -> Iterator[None]:
    """In the block, and in every thread, text that is not Unicode is read in this encoding.

    Valid UTF-8 and files with a byte order mark stay Unicode, so a corpus may mix the two.
    With None the encoding is still guessed, and each guess is reported once in the block.
    """
    try:
        "".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise InputError(
            f"{name!r} is not a known encoding; try one such as cp1252, latin2, gbk or cp932"
        ) from None
    _ASSUMPTIONS.append(assumption := _Assumption(name or _ASSUMPTIONS[-1].encoding, set()))
    try:
        yield
    finally:
        _ASSUMPTIONS[:] = [other for other in _ASSUMPTIONS if other is not assumption]


def read_bytes(path: PathLike) -> bytes:
    """The contents as they are, but in UTF-8 if a byte order mark says UTF-16 or UTF-32."""
    data = read_input(path)
    return _narrowed(data, path) if data.startswith(WIDE_MARKS) else data


def _narrowed(data: bytes, path: PathLike) -> bytes:
    encoding = "UTF-32" if data.startswith((BOM_UTF32_LE, BOM_UTF32_BE)) else "UTF-16"
    try:
        return data.decode(encoding).encode()
    except UnicodeError:
        raise InputError(f"{path}: begins as {encoding}, but is damaged or cut short") from None


def line_blocks(path: PathLike) -> Iterator[bytes]:
    """What `read_bytes` gives, in blocks of whole lines with plain newlines and no mark."""
    blocks = input_blocks(path)
    start = next(blocks, b"")
    if start.startswith(WIDE_MARKS):
        start = _narrowed(b"".join([start, *blocks]), path)
    held: list[bytes] = []
    for block in chain([start], blocks, [b"\n"]):
        if cut := block.rfind(b"\n") + 1:
            lines, held = b"".join([*held, block[:cut]]), []
            if b"\r" in lines:
                lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield lines.removeprefix(BOM_UTF8).replace(b"\n" + BOM_UTF8, b"\n")
        held.append(block[cut:])


def plain_newlines(text: str) -> str:
    """Also without the byte order marks that joining files with cat leaves at a line's start."""
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    return text.replace("\n\ufeff", "\n")


def read_text(path: PathLike) -> str:
    """A file in any common encoding. Its lines end in a plain newline."""
    return decode_text(read_bytes(path), path)


def decode_text(data: bytes, path: PathLike) -> str:
    """For a reader that has first looked at what `read_bytes` gave."""
    return plain_newlines(_decoded(data, path).removeprefix("\ufeff"))


def _decoded(data: bytes, path: PathLike) -> str:
    assumed = _ASSUMPTIONS[-1].encoding
    if not (assumed and b"\0" in data):  # UTF-16 with no mark can be valid UTF-8
        with suppress(UnicodeDecodeError):
            return data.decode()
    encoding = "UTF-8" if data.startswith(BOM_UTF8) else assumed or _guess(data)
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{path}, line {line}: not text in {encoding}; "
            "save it as UTF-8, or name its encoding with --encoding"
        ) from None
    if "\0" in text:
        raise InputError(f"{path}: not a text file, or UTF-16 with no byte order mark")
    if not assumed:
        _report(encoding, path)
    return text


def _guess(data: bytes) -> str:
    from chardetng_py import detect

    return CODE_PAGES.get(name := detect(data), name)


def _report(encoding: str, path: PathLike) -> None:
    """Once for a command, or else for a folder, since a corpus has thousands of transcripts."""
    folder = "" if len(_ASSUMPTIONS) > 1 else os.path.dirname(os.path.abspath(path))
    if (key := f"{encoding} {folder}") not in (reported := _ASSUMPTIONS[-1].reported):
        reported.add(key)
        warn(
            f"{path} is not UTF-8; reading it, and any like it, as {encoding}. "
            "If that is wrong, name the encoding with --encoding"
        )
