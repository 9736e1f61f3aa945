"""What recognition and alignment give. Times are in frames, and `end` is past the last."""

from __future__ import annotations

from typing import NamedTuple


class State(NamedTuple):
    number: int  # as HTK counts: the first emitting state is 2
    start: int
    end: int
    score: float


class Phone(NamedTuple):
    name: str  # of the physical model
    start: int
    end: int  # equal to `start` for a tee model that was skipped
    score: float
    states: tuple[State, ...] = ()


class Word(NamedTuple):
    name: str
    output: str  # the dictionary's output symbol; "" for a word that is not written
    variant: int  # the pronunciation's place in the dictionary, from 0
    start: int
    end: int
    acoustic_score: float  # as in HTK, with the pronunciation's log probability
    language_score: float  # scaled, with the word penalty
    phones: tuple[Phone, ...] = ()

    @property
    def score(self) -> float:
        return self.acoustic_score + self.language_score


class Hypothesis(NamedTuple):
    words: tuple[Word, ...]
    score: float

    @property
    def is_partial(self) -> bool:
        """Whether no path reached the sentence's end, so that its last words may be missing."""
        return isinstance(self, PartialHypothesis)

    @property
    def text(self) -> str:
        return " ".join(word.output for word in self.words if word.output)

    @property
    def phones(self) -> list[Phone]:
        return [phone for word in self.words for phone in word.phones]

    @property
    def acoustic_score(self) -> float:
        return sum(word.acoustic_score for word in self.words)


class PartialHypothesis(Hypothesis):
    __slots__ = ()
