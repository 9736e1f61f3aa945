"""Finding models by pattern among very many names, in the order in which HHEd finds them."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from pyhmmk.formats.htk_text import encode
from pyhmmk.model.arrays import Indices

HTK_TABLE_SIZE = 250007
SCANS_BEFORE_INDEXING = 8
TRIGRAMS_TRIED = 4


def htk_order(name: str) -> int:
    """HHEd visits names in the order of this hash, which decides what a tie keeps."""
    value = 0
    for byte in memoryview(encode(name)).cast("b"):
        value = (31 * value + byte) & 0xFFFFFFFF
    return value % HTK_TABLE_SIZE


def _trigrams(text: bytes) -> Indices:
    codes = np.frombuffer(text, np.uint8).astype(np.int32)
    return codes[:-2] << 16 | codes[1:-1] << 8 | codes[2:]


class NameIndex:
    """A pattern is tried only on the names that hold its rarest runs of three bytes."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._known = set(self._names)
        self._found: dict[str, list[str]] = {}

    def matching(self, pattern: str) -> list[str]:
        if "*" not in pattern and "?" not in pattern:
            return [pattern] if pattern in self._known else []
        if pattern not in self._found:
            fits = re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
            self._found[pattern] = sorted(filter(fits, self._candidates(pattern)), key=htk_order)
        return self._found[pattern]

    def _candidates(self, pattern: str) -> list[str]:
        pieces = re.split(rb"[*?]", encode(f"\n{pattern}\n"))
        wanted = np.concatenate([_trigrams(piece) for piece in pieces])
        if not len(wanted) or len(self._found) < SCANS_BEFORE_INDEXING:
            return self._names
        trigrams, holders = self._index
        firsts, ends = trigrams.searchsorted(wanted), trigrams.searchsorted(wanted, "right")
        is_candidate = np.ones(len(self._names), bool)
        for rare in (ends - firsts).argsort()[:TRIGRAMS_TRIED].tolist():
            has_it = np.zeros_like(is_candidate)
            has_it[holders[firsts[rare] : ends[rare]]] = True
            is_candidate &= has_it
        return [self._names[number] for number in np.flatnonzero(is_candidate).tolist()]

    @cached_property
    def _index(self) -> tuple[Indices, Indices]:
        """Every trigram, sorted, and the name in which it starts."""
        lines = [encode(f"\n{name}\n") for name in self._names]
        trigrams = _trigrams(b"".join(lines))
        holders = np.repeat(np.arange(len(lines), dtype=np.int32), list(map(len, lines)))
        order = trigrams.argsort(kind="stable")
        return trigrams[order], holders[order]
