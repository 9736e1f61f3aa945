"""Sentences as one array of word numbers, for estimating and testing language models."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.ngram import END, START, UNKNOWN, NGram, check_ends, check_has_ends

Sentences = Iterable[Sequence[str]]  # each a list of words, or a string that blanks divide


class Text(NamedTuple):
    words: list[str]  # 0 opens each sentence, and 1 closes it
    tokens: Indices
    depths: Indices  # how many tokens of its sentence come before each

    def scores(self, model: NGram, order: int | None = None, unknown: str = UNKNOWN) -> Doubles:
        """The log probability of each token, from at most `order` - 1 before it.

        A word that the model lacks has probability 0, and is `unknown` in later words' histories.
        """
        check_has_ends(model.numbers, *self.words[:2])
        said = np.array([model.numbers.get(word, -1) for word in self.words], np.int32)[self.tokens]
        heard = np.where(said < 0, model.numbers.get(unknown, -1), said)
        lags = range(min(order or model.order, model.order) - 1, 0, -1)
        history = (np.where(self.depths < lag, -1, np.roll(heard, lag)) for lag in lags)
        return model.scores(np.column_stack([*history, said]))


def characters(line: str, space: str = " ") -> list[str]:
    """A sentence for a model of characters. Each run of blanks within it is one `space`."""
    return [space if character == " " else character for character in " ".join(line.split())]


def number_text(sentences: Sentences | Text, first: str = START, last: str = END) -> Text:
    """`first` and `last` are added. Where the text has either already, it divides sentences."""
    if isinstance(sentences, Text):
        return sentences
    check_ends(first, last)
    if isinstance(sentences, str):
        raise InputError("expected a list of sentences, not one string; use its splitlines()")
    numbers = defaultdict(count(2).__next__, {first: 0, last: 1})
    stream = array("i", [1])
    for sentence in sentences:
        words = sentence.split() if isinstance(sentence, str) else sentence
        stream.extend(map(numbers.__getitem__, words))
        stream.append(1)
    tokens = np.maximum(np.frombuffer(stream, np.int32), 1)
    tokens = tokens[1:][(tokens[1:] > 1) | (tokens[:-1] > 1)]  # no sentence is empty
    if not len(tokens):
        raise InputError("the text has no words")
    tokens = np.insert(tokens, np.append(0, np.flatnonzero(tokens[:-1] == 1) + 1), 0)
    places = np.arange(len(tokens), dtype=np.int32)
    return Text(list(numbers), tokens, places - np.maximum.accumulate(places * (tokens == 0)))
