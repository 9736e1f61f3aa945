"""What comes out of alignment. Times are in seconds."""

from __future__ import annotations

from typing import NamedTuple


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
