"""Text files that are a run of numbers and keywords, in which line breaks mean nothing."""

from __future__ import annotations

import re
from bisect import bisect_right
from itertools import accumulate

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import read_lines
from pyhmmk.model.arrays import Doubles, Floats

WORD = re.compile(r"<[^<>\s]*>|[^<\s]+|<")
LARGEST = float(np.finfo(np.float32).max)


class NumberFile:
    """Takes a file's words in order. Errors name the line of the word last taken."""

    def __init__(self, path: PathLike) -> None:
        self._path = path
        lines = [WORD.findall(line) if "<" in line else line.split() for line in read_lines(path)]
        self._line_ends = list(accumulate(map(len, lines)))
        self._words = [word for line in lines for word in line]
        self._n_taken = 0

    @property
    def at_end(self) -> bool:
        return self._n_taken == len(self._words)

    def error(self, message: str) -> InputError:
        line = bisect_right(self._line_ends, self._n_taken - 1) + 1
        return InputError(f"{self._path}:{line}: {message}")

    def word(self, meaning: str) -> str:
        if self.at_end:
            raise self.error(f"expected {meaning}, but the file ends; is it cut short?")
        self._n_taken += 1
        return self._words[self._n_taken - 1]

    def unexpected(self, meaning: str) -> InputError:
        return self.error(f"expected {meaning}, not {self._words[self._n_taken - 1][:40]!r}")

    def keyword(self, *choices: str) -> str:
        meaning = " or ".join(choices)
        if (word := self.word(meaning).upper()) not in choices:
            raise self.unexpected(meaning)
        return word

    def whole(self, meaning: str, low: int = 0, high: int = 2**31 - 1) -> int:
        word = self.word(meaning)
        if not re.fullmatch(r"[-+]?[0-9]{1,18}", word) or not low <= int(word) <= high:
            raise self.unexpected(f"{meaning} ({low} to {high})")
        return int(word)

    def vector(self, size: int, meaning: str) -> Floats:
        values = []
        meaning = f"{size} finite numbers for {meaning}"
        for _ in range(size):
            word = self.word(meaning)
            try:
                values.append(float(word))
            except ValueError:
                raise self.unexpected(meaning) from None
            if not abs(values[-1]) <= LARGEST:
                raise self.unexpected(meaning)
        return np.array(values, np.float32)

    def finish(self, after: str) -> None:
        if not self.at_end:
            self._n_taken += 1
            raise self.unexpected(f"the end of the file after {after}")


def vector_line(values: Floats | Doubles) -> str:
    """Nine significant digits bring every float32 back unchanged."""
    return " %.8e" * len(values) % tuple(values.tolist())
