"""A recording and what is said in it. Times are in seconds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pyhmmk.formats.praat.textgrid import Span


class Token(NamedTuple):
    text: str  # as it is to be written on the words tier
    key: str | None  # its entry in the dictionary; None for an unknown word


class Passage(NamedTuple):
    """Words, and the stretch of the recording that holds them."""

    tokens: list[Token]
    start: float = 0.0
    end: float | None = None  # None for the recording's end
    tier: str = ""  # whose words these are, where a TextGrid has a tier for each speaker
    text: str = ""  # as it was written, where the transcript gives it times
    cues: tuple[Span, ...] = ()  # the timed texts that it was joined or widened from, if it was

    @property
    def utterances(self) -> tuple[Span, ...]:
        """What was written, with the times that the transcript gave it."""
        if self.cues or not self.text or self.end is None:
            return self.cues
        return (Span(self.start, self.end, self.text),)


class Item(NamedTuple):
    name: str  # the path within the corpus, with / between its parts and no extension
    audio: str
    speaker: str
    passages: list[Passage]


def tokens_of(items: Iterable[Item]) -> list[Token]:
    return [token for item in items for passage in item.passages for token in passage.tokens]
