"""Bigram language models, as plain data."""

from __future__ import annotations

from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Indices

ENTER, EXIT = "!ENTER", "!EXIT"


def check_ends(first: str, last: str) -> None:
    if first == last:
        raise InputError(f"{first} cannot both open and close sentences; use two words")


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
