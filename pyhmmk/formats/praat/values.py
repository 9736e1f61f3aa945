"""A Praat file as the run of numbers and texts that it is, in text or in binary form."""

from __future__ import annotations

import io
import math
import re
import struct
from typing import Any

from pyhmmk.errors import InputError
from pyhmmk.files.text import decode_text, read_bytes
from pyhmmk.files.writing import PathLike

BINARY_HEADER = b"ooBinaryFile\x08TextGrid"
TEXT_HEADER = re.compile(
    r'\s*(?:"Praat (chronological) TextGrid text file"'
    r'|[^\n]{0,80}?ooTextFile[^"\n]*"?[^"]{0,200}"TextGrid(?: \d)?")'
)
# Praat passes over ! to the end of its line, and over any word that begins as no value does.
# Unlike Praat, this also finds the values in xmin=0 and in .5.
VALUE = re.compile(
    r'(?:\s|!.*|(?:xmin|xmax|size|class|name|text|number|time|mark)\s*=|(?!\.\d)[^-+0-9"<\s]\S*)*+'
    r'(?:"((?:[^"]|"")*+)"(?!\S)|(\S+))?'
)
NUMBER = re.compile(r"([-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)(?:/([1-9][0-9]*+))?[^\d%]*")


class TextValues:
    def __init__(self, path: PathLike, text: str, offset: int) -> None:
        self._path, self._text, self._offset = path, text, offset
        self._values = [found for found in VALUE.finditer(text, offset) if found.lastindex][::-1]

    def damage(self, cause: str) -> InputError:
        line = self._text.count("\n", 0, self._offset) + 1
        return InputError(f"{self._path}, line {line}: the TextGrid is damaged: {cause}")

    def _next(self, wanted: str) -> str:
        if not self._values:
            raise self.damage(f"it is cut short before {wanted}")
        found = self._values.pop()
        group = 2 if found[2] else 1
        value, self._offset = found[group], found.start(group)
        if group == 2 and value[0] == '"':
            raise self.damage("a text is cut short, or has a quote that is not doubled")
        if (group == 1) != (wanted == "a text"):
            raise self.damage(f"expected {wanted}, not {value[:40]!r}")
        return value

    def number(self) -> float:
        if not (found := NUMBER.fullmatch(word := self._next("a number"))):
            raise self.damage(f"expected a number, not {word[:40]!r}")
        return float(found[1]) / float(found[2] or 1)

    def count(self) -> int:
        if not 0 <= (number := self.number()) < math.inf or number % 1:
            raise self.damage(f"expected a count, not {number}")
        return int(number)

    def exists(self) -> bool:
        if (word := self._next("<exists>").lower()) not in ("<exists>", "<absent>"):
            raise self.damage(f"expected <exists>, not {word[:40]!r}")
        return word == "<exists>"

    def text(self) -> str:
        return self._next("a text").replace('""', '"')

    def class_name(self) -> str:
        return self.text().partition(" ")[0]  # a version may follow

    def has_more(self) -> bool:
        return bool(self._values)

    def has_more_text(self) -> bool:
        return any(found[1] for found in self._values)


class BinaryValues:
    def __init__(self, path: PathLike, data: bytes) -> None:
        self._path, self._stream = path, io.BytesIO(data)
        self._stream.seek(len(BINARY_HEADER))

    def damage(self, cause: str) -> InputError:
        return InputError(
            f"{self._path}, byte {self._stream.tell()}: the TextGrid is damaged: {cause}"
        )

    def _next(self, layout: str) -> Any:
        try:
            return struct.unpack(f">{layout}", self._stream.read(struct.calcsize(f">{layout}")))[0]
        except struct.error:
            raise self.damage("it is cut short") from None

    def number(self) -> float:
        return self._next("d")

    def count(self) -> int:
        return self._next("I")

    def exists(self) -> bool:
        return self._next("?")

    def text(self) -> str:
        if (length := self._next("H")) != 0xFFFF:
            return self._next(f"{length}s").decode("latin-1")
        wide = bytearray()
        for _ in range(self._next("H")):  # which counts a surrogate pair as one
            wide += self._next("2s")
            wide += self._next("2s") if 0xD8 <= wide[-2] < 0xDC else b""
        return wide.decode("utf-16-be", "replace")

    def class_name(self) -> str:
        return self._next(f"{self._next('B')}s").decode("latin-1")

    def has_more(self) -> bool:
        return False

    has_more_text = has_more


Values = TextValues | BinaryValues


def open_values(path: PathLike) -> tuple[Values, bool]:
    """What follows a TextGrid's header, and whether it is in the chronological form."""
    if (data := read_bytes(path)).startswith(BINARY_HEADER):
        return BinaryValues(path, data), False
    if not (header := TEXT_HEADER.match(text := decode_text(data, path))):
        raise InputError(f"{path}: not a TextGrid; in Praat, select one and use Save as text file")
    return TextValues(path, text, header.end()), bool(header[1])
