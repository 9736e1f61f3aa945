"""Language models, as plain data."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.kernels.ngram import Trie
from pyhmmk.model.arrays import Doubles, Floats, Indices, Integers, Mask, Offsets, starts_of

ENTER, EXIT = "!ENTER", "!EXIT"
START, END, UNKNOWN = "<s>", "</s>", "<unk>"
# What other programs call them, the likeliest first.
OPENINGS, CLOSINGS = (START, ENTER, "SENT-START"), (END, EXIT, "SENT-END")
UNKNOWNS = (UNKNOWN, "<UNK>", "!!UNK", "[UNK]")
LN_10 = math.log(10)
NEVER = -99.999 * LN_10  # stands for the log of 0, as in ARPA files
MAX_ORDER = 32


def check_ends(first: str, last: str) -> None:
    if first == last:
        raise InputError(f"{first} cannot both open and close sentences; use two words")


def check_has_ends(words: Container[str], first: str, last: str) -> None:
    for word in (first, last):
        if word not in words:
            hint = f", here {START} and {END}" if START in words and END in words else ""
            raise InputError(
                f"the model lacks {word}; name its words that open and close sentences{hint}"
            )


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

    @cached_property
    def starts(self) -> list[int]:
        """The n-grams of order n are the nodes from starts[n] to starts[n + 1]."""
        starts = [0, 1]
        while starts[-1] < len(self.last_words) or self.backoffs[starts[-2] :].any():
            starts.append(int(self.first_child[starts[-1]]))
        return starts

    @property
    def order(self) -> int:
        return len(self.starts) - 2

    def parents(self, nodes: Integers) -> Indices:
        """The nodes of their histories."""
        return (np.searchsorted(self.first_child, nodes.astype(np.int32), "right") - 1).astype(
            np.int32
        )

    def rows(self, nodes: Integers, order: int) -> Indices:
        """The words of nodes that are all of this order, as [node, position]."""
        rows = np.empty((len(nodes), order), np.int32)
        for column in reversed(range(order)):
            rows[:, column], nodes = self.last_words[nodes], self.parents(nodes)
        return rows

    def grams(self, order: int) -> Grams:
        nodes = np.arange(*self.starts[order : order + 2]) if order <= self.order else np.arange(0)
        return Grams(self.rows(nodes, order), self.log_probabilities[nodes], self.backoffs[nodes])

    def scores(self, rows: Integers) -> Doubles:
        """The log probability of each row's last word after its others.

        -1 is a word that the model lacks. It has probability 0, and ends the history.
        """
        scores, states = np.zeros(len(rows)), np.zeros(len(rows), np.int32)
        for words in rows.T:
            scores, states = self.trie.steps(states, np.maximum(words, 0))
            scores[words < 0], states[words < 0] = -np.inf, 0
        return scores

    def __reduce__(self) -> tuple[type[NGram], tuple[object, ...]]:
        arrays = self.last_words, self.first_child, self.log_probabilities, self.backoffs
        return NGram, (self.words, *arrays)


class Grams(NamedTuple):
    """The n-grams of one order."""

    rows: Indices  # [n-gram, position]
    log_probabilities: Floats | Doubles
    backoffs: Floats | Doubles


def assemble(words: list[str], grams: Iterable[Grams]) -> NGram:
    """A model from each order's n-grams, the unigrams first. They need not be sorted.

    A history that is not itself listed is added, with the probability that backing off gives it.
    """
    levels, n_words = list(grams), len(words)
    keys: list[Offsets] = []  # of each order, sorted: its history's rank, times n_words, plus word
    ranks: list[Integers | slice] = []
    while len(keys) < len(levels):
        rows = levels[len(keys)].rows
        key, is_lost = _keys(rows, keys, n_words)
        if is_lost.any():
            lost = np.unique(rows[is_lost, :-1], axis=0)
            del keys[-1], ranks[-1]
            added = lost, np.full(len(lost), np.nan, np.float32), np.zeros(len(lost), np.float32)
            both = zip(levels[len(keys)], added, strict=True)
            levels[len(keys)] = Grams._make(map(np.concatenate, both))
            continue
        ranks.append(slice(None) if (key[:-1] < key[1:]).all() else key.argsort().astype(np.int32))
        keys.append(key := key[ranks[-1]])
        if len(twice := np.flatnonzero(key[:-1] == key[1:])):
            listed = " ".join(words[word] for word in rows[ranks[-1]][twice[0]])
            raise InputError(f"{listed} is listed twice")
    del rows, key, is_lost
    starts = starts_of([1, *map(len, keys)])
    last_words, first_child = np.zeros(starts[-1], np.int32), np.full(starts[-1] + 1, starts[-1])
    scores, backoffs = np.zeros(starts[-1], np.float32), np.zeros(starts[-1], np.float32)
    for order in range(len(levels), 0, -1):  # each order's memory is freed as it is used
        level, rank, key = levels.pop(), ranks.pop(), keys.pop()
        above, begin, end = starts[order - 1 : order + 2]
        scores[begin:end] = level.log_probabilities[rank]
        backoffs[begin:end] = level.backoffs[rank] if order < len(starts) - 2 else 0
        del level, rank
        first_child[above:begin] = begin + key.searchsorted(np.arange(begin - above) * n_words)
        last_words[begin:end] = np.remainder(key, n_words, out=key)
    model = NGram(words, last_words, first_child, scores, backoffs)
    np.maximum(backoffs, NEVER, out=backoffs)
    for order in range(2, len(starts) - 1):
        nodes = starts[order] + np.flatnonzero(np.isnan(scores[starts[order] : starts[order + 1]]))
        if len(nodes):
            shorter = model.scores(model.rows(nodes, order)[:, 1:])
            scores[nodes] = np.minimum(backoffs[model.parents(nodes)] + shorter, 0)
    np.maximum(scores, NEVER, out=scores)
    return model


def _keys(rows: Indices, keys: list[Offsets], n_words: int) -> tuple[Offsets, Mask]:
    """Also says whose histories are not listed."""
    key, is_lost = rows[:, 0].astype(np.int64), np.zeros(len(rows), bool)
    for column, listed in enumerate(keys):
        if not len(listed):
            return key, ~np.zeros_like(is_lost)
        if column:  # a word is its own rank
            rank = listed.searchsorted(key)
            is_lost |= listed.take(rank, mode="clip") != key
            key = rank
        key *= n_words
        key += rows[:, column + 1]
    return key, is_lost


class MatrixBigram(NamedTuple):
    """The first word opens every sentence and the last closes it."""

    words: list[str]
    probabilities: Doubles  # [history, successor]
