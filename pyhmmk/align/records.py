"""What goes into alignment and what comes out. Times are in seconds."""

from __future__ import annotations

from typing import NamedTuple


class Token(NamedTuple):
    text: str  # as it is to be written on the words tier
    key: str | None  # its entry in the dictionary; None for an unknown word


class Passage(NamedTuple):
    """Words, and the stretch of the recording that holds them."""

    tokens: list[Token]
    start: float = 0.0
    end: float | None = None  # None for the recording's end
    tier: str = ""  # whose words these are, where a TextGrid has a tier for each speaker


class Item(NamedTuple):
    name: str  # the path within the corpus, with / between its parts and no extension
    audio: str
    speaker: str
    passages: list[Passage]


class Failure(NamedTuple):
    name: str
    cause: str


class Interval(NamedTuple):
    label: str
    start: float
    end: float
    score: float  # log likelihood per frame
    fit: float  # the same, less that of each frame's likeliest state: 0 at best


class AlignedWord(NamedTuple):
    interval: Interval
    phones: list[Interval]  # an unknown word has one, spn
    is_known: bool


class Alignment(NamedTuple):
    name: str
    audio: str
    duration: float
    tiers: dict[str, list[AlignedWord]]  # by `Passage.tier`, in time order; gaps are pauses
    fit: float  # over all frames, pauses included
    left_out: tuple[str, ...] = ()  # the place and cause of each passage that failed
