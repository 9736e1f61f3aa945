"""Pronunciation dictionaries, as plain data."""

from __future__ import annotations

from typing import NamedTuple


class Pronunciation(NamedTuple):
    phones: tuple[str, ...]
    output: str | None = None  # what recognition writes: None for the word itself, "" for nothing
    probability: float = 1.0


Dictionary = dict[str, list[Pronunciation]]
