"""A function's results as a dictionary, for what is asked of every label of a corpus."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")
MOST_ENTRIES = 1 << 17


class Memo(dict[Key, Value]):
    """`map(memo.__getitem__, keys)` runs no Python for known keys."""

    def __init__(self, function: Callable[[Key], Value]) -> None:
        self._function = function

    def __missing__(self, key: Key) -> Value:
        if len(self) >= MOST_ENTRIES:
            self.clear()
        self[key] = value = self._function(key)
        return value
