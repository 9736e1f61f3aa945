"""The two ways to write the tokens of a model file, with HTK's spaces and line breaks."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.errors import InputError
from pyhmmk.formats.htk_text import decode, encode, quote, unquote
from pyhmmk.formats.models.keywords import BINARY_CODES
from pyhmmk.kernels.tokens import Tokeniser, spell_components, spell_line
from pyhmmk.model.arrays import Floats

LONGEST_REPEAT = 255  # the count is one byte
REPEAT_FLAG = 0x8000


def read_name(tokens: Tokeniser) -> str:
    if not (name := unquote(decode(tokens.name()))):
        raise InputError("a name is empty")
    return name


def runs(values: list[float], longest: int) -> Iterator[tuple[float, int]]:
    for value, group in groupby(values):
        n = len(list(group))
        for start in range(0, n, longest):
            yield value, min(longest, n - start)


class TextSpelling:
    line_end = b"\n"

    def keyword(self, keyword: str, *counts: int) -> bytes:
        return " ".join([keyword, *map(str, counts)]).encode()

    def line(self, keyword: str, *counts: int) -> bytes:
        return self.keyword(keyword, *counts) + self.line_end

    def macro(self, type: str, name: str) -> bytes:
        return encode(f"~{type} {quote(name, always=True)}") + self.line_end

    def numbers(self, values: ArrayLike) -> bytes:
        return spell_line(np.ascontiguousarray(values, np.float32))

    def repeated(self, values: list[float], *, whole: bool) -> bytes:
        """Whole numbers or weights, with repeat counts."""
        words = [
            (b" %d" if whole else b" %.8e") % value + (b"*%d" % n if n > 1 else b"")
            for value, n in runs(values, LONGEST_REPEAT + 1)
        ]
        per_line = 9 if whole else 5
        return b"".join(
            b"".join(words[start : start + per_line]) + b"\n"
            for start in range(0, len(words), per_line)
        )

    def components(
        self, weights: Floats, means: Floats, variances: Floats, constants: Floats
    ) -> bytes:
        """A whole mixture of untied diagonal Gaussians."""
        return spell_components(weights, means, variances, constants)


class BinarySpelling(TextSpelling):
    line_end = b""

    def keyword(self, keyword: str, *counts: int) -> bytes:
        return struct.pack(f">cB{len(counts)}h", b":", BINARY_CODES[keyword], *counts)

    def numbers(self, values: ArrayLike) -> bytes:
        return np.asarray(values, ">f4").tobytes()

    def repeated(self, values: list[float], *, whole: bool) -> bytes:
        if not whole:  # a repeat is announced by taking 2 from the weight, which would cost digits
            return self.numbers(values)
        return b"".join(
            struct.pack(">H", value) if n == 1 else struct.pack(">HB", value + REPEAT_FLAG, n)
            for value, n in runs(values, LONGEST_REPEAT)
        )

    def components(
        self, weights: Floats, means: Floats, variances: Floats, constants: Floats
    ) -> bytes:
        n, width = means.shape

        def each(token: bytes) -> ArrayLike:
            return np.frombuffer(token * n, np.uint8).reshape(n, -1)

        def raw(values: ArrayLike, dtype: str = ">f4") -> ArrayLike:
            return np.asarray(values, dtype).reshape(n, -1).view(np.uint8)

        columns = [
            *(each(self.keyword("<MIXTURE>")), raw(np.arange(1, n + 1), ">i2"), raw(weights)),
            *(each(self.keyword("<MEAN>", width)), raw(means)),
            *(each(self.keyword("<VARIANCE>", width)), raw(variances)),
            *(each(self.keyword("<GCONST>")), raw(constants)),
        ]
        return np.concatenate(columns, axis=1).tobytes()
