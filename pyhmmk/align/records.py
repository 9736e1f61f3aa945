"""What comes out of alignment. Times are in seconds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyhmmk.corpus.speech.records import Passage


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


class Stretch(NamedTuple):
    """A part of a recording where the transcript and the speech disagree."""

    kind: str  # UNTRANSCRIBED, UNREAD or POOR_FIT
    start: float
    end: float  # unread text takes no time, so for that it equals `start`
    tier: str = ""
    text: str = ""  # the words that were skipped, or that fit poorly


UNTRANSCRIBED, UNREAD, POOR_FIT = "untranscribed speech", "unread text", "poor fit"


class Alignment(NamedTuple):
    name: str
    audio: str
    duration: float
    tiers: dict[str, list[AlignedWord]]  # by `Passage.tier`, in time order; gaps are pauses
    fit: float  # over all frames, pauses included
    left_out: tuple[str, ...] = ()  # the place and cause of each passage that failed
    stretches: Sequence[Stretch] = ()  # in time order
    passages: Sequence[Passage] = ()  # as the transcript gave them
    lead: float = 0.0  # over the filler, for each frame of speech; a wrong transcript has none
