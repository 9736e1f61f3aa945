"""NIST's CTM format: a line for each word, with its time and perhaps its confidence."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple
from zlib import crc32

from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import encode, write_lines


class Row(NamedTuple):
    name: str  # of the recording
    channel: int
    start: float  # in seconds
    end: float
    label: str
    confidence: float | None = None


def write_ctm(path: PathLike, rows: Iterable[Row]) -> None:
    rows = list(rows)
    sources = _sources({row.name for row in rows})
    lines = [
        f"{sources[name]} {channel} {start:.4f} {round(end, 4) - round(start, 4):.4f} "
        + re.sub(r"\s", "_", label)
        + ("" if confidence is None else f" {confidence:.4f}")
        for name, channel, start, end, label, confidence in rows
    ]
    write_lines(path, lines)


def _sources(names: set[str]) -> dict[str, str]:
    """NIST's tools allow only ASCII letters, digits, - and _. Different names stay different."""

    def spelled(other: re.Match[str]) -> str:
        return "-" if other[0] == "/" else "_" if other[0].isascii() else f"u{ord(other[0]):04x}"

    sources = {name: re.sub(r"[^A-Za-z0-9_-]", spelled, name) for name in names}
    n_uses = Counter(sources.values())
    return {
        name: f"{source}-{crc32(encode(name)):08x}"
        if n_uses[source] > 1 and source != name
        else source
        for name, source in sources.items()
    }
