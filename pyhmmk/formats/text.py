"""Text that people type or export. HTK's own text files are read by `htk_text`."""

from __future__ import annotations

import gzip
import lzma
import math
import os
import re
import zlib
from collections.abc import Callable
from typing import IO, Any

from pyhmmk.errors import InputError
from pyhmmk.formats.files import PathLike

LARGEST_TEXT_BYTES = 1 << 30  # after unpacking
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
UNPACKERS: dict[str, Callable[..., IO[Any] | gzip.GzipFile]] = {".xz": lzma.open, ".gz": gzip.open}
BLOCK_BYTES = 1 << 22
UTF8_AS_CP1252 = re.compile("[ÂÃ][\xa1-\xbf]|â€")


def read_text(path: PathLike) -> str:
    """A file in UTF-8, UTF-16 or Windows-1252, perhaps packed. Its lines end in a plain newline."""
    from charset_normalizer import from_bytes  # slow to import

    # With no threshold, unusual text such as IPA cannot disqualify a valid reading.
    raw = unpacked(path)
    readings = from_bytes(
        raw, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not readings:
        raise InputError(f"{path}: not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    text = str(min(readings, key=lambda r: min(map(ENCODINGS.index, r.could_be_from_charset))))
    # Two files joined: one stray byte would garble every accent of the rest.
    if len(text) == len(raw) and (garbled := UTF8_AS_CP1252.search(text)):
        line = text.count("\n", 0, garbled.start()) + 1
        raise InputError(f"{path}:{line}: UTF-8 here, but not everywhere; save it all as UTF-8")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def plain_suffix(path: PathLike) -> str:
    """The extension in lower case, looking past .xz and .gz."""
    stem, suffix = os.path.splitext(os.fspath(path).lower())
    return os.path.splitext(stem)[1] if suffix in UNPACKERS else suffix


def unpacked(path: PathLike) -> bytes:
    opener = UNPACKERS.get(os.path.splitext(path)[1].lower(), open)
    blocks, n_bytes = [], 0
    try:
        with opener(path, "rb") as stream:
            while block := stream.read(BLOCK_BYTES):
                blocks.append(block)
                if (n_bytes := n_bytes + len(block)) > LARGEST_TEXT_BYTES:
                    raise InputError(f"{path}: over {LARGEST_TEXT_BYTES:,} bytes of text; split it")
    except (EOFError, lzma.LZMAError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot be unpacked ({error}); copy it again") from None
    return b"".join(blocks)
