"""Language models, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.kernels.ngram import Trie
from pyhmmk.model.arrays import Doubles, Floats, Indices

ENTER, EXIT = "!ENTER", "!EXIT"


def check_ends(first: str, last: str) -> None:
    if first == last:
        raise InputError(f"{first} cannot both open and close sentences; use two words")


@dataclass(frozen=True, eq=False)
class NGram:
    """A back-off model of any order, as a tree. Scores are natural logs.

    Node 0 is the empty history, and node 1 + w is word w. Longer n-grams follow by their length,
    then by the node of all their words but the last, and then by that last word. A state is the
    node of the longest history that still matters. The highest order's back-off weights are 0.
    """

    words: list[str]
    last_words: Indices  # of each node; 0 for node 0
    first_child: Indices  # with one more at the end
    log_probabilities: Floats
    backoffs: Floats

    @cached_property
    def trie(self) -> Trie:
        arrays = self.last_words, self.first_child, self.log_probabilities, self.backoffs
        return Trie(len(self.words), *arrays)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def __reduce__(self) -> tuple[type[NGram], tuple[object, ...]]:
        arrays = self.last_words, self.first_child, self.log_probabilities, self.backoffs
        return NGram, (self.words, *arrays)


class BackoffBigram(NamedTuple):
    """Scores are natural logs. A pair that is not listed has back-off weight plus unigram."""

    words: list[str]
    unigrams: Doubles
    backoffs: Doubles
    histories: Indices  # the first word of each listed pair
    successors: Indices
    bigrams: Doubles


class MatrixBigram(NamedTuple):
    """The first word opens every sentence and the last closes it."""

    words: list[str]
    probabilities: Doubles  # [history, successor]
