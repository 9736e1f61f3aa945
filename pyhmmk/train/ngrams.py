"""Estimating n-gram models by interpolated, modified Kneser-Ney smoothing (Chen and Goodman)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.text import Sentences, Text, number_text
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.model.arrays import Doubles, Indices, Mask, Offsets, group_sums
from pyhmmk.model.ngram import END, MAX_ORDER, START, UNKNOWN, Grams, NGram, assemble

# Of counts 0, 1, 2 and more, where a text is too small or too regular to give its own.
USUAL_DISCOUNTS = np.array([0, 0.5, 1, 1.5])


class _Counts(NamedTuple):
    """One order's n-grams. Histories and suffixes are places in the order below."""

    histories: Indices
    suffixes: Indices
    words: Indices
    counts: Offsets
    is_opening: Mask  # it begins with the start of a sentence


def estimate_ngram(
    sentences: Sentences | Text,
    order: int = 3,
    *,
    vocabulary: Iterable[str] | None = None,
    min_counts: Sequence[int] = (),
    first: str = START,
    last: str = END,
    unknown: str = UNKNOWN,
) -> NGram:
    """A back-off model. Each sentence is a list of words, or a string that blanks divide.

    Every word of a `vocabulary` gets some probability, and the text's other words become `unknown`.
    `min_counts` leaves out rarer bigrams, trigrams and so on; its last serves for all longer ones.
    """
    if not 1 <= order <= MAX_ORDER:
        raise InputError(f"the order must be from 1 to {MAX_ORDER}, not {order}")
    if list(min_counts) != sorted(min_counts):
        raise InputError("the least counts must not fall as the order rises")
    text = number_text(sentences, first, last)
    if vocabulary is not None:
        text = _restricted(text, vocabulary, unknown)
    least = [0, *min_counts, *[max(min_counts, default=0)] * order]
    return assemble(text.words, _smoothed(list(_count(text, order)), least))


def _restricted(text: Text, vocabulary: Iterable[str], unknown: str) -> Text:
    words = dict.fromkeys([*text.words[:2], *vocabulary])
    if others := [word for word in text.words if word not in words]:
        words[unknown] = None
    numbers = {word: number for number, word in enumerate(words)}
    renumbered = np.array([numbers.get(word, -1) for word in text.words], np.int32)[text.tokens]
    if (share := (renumbered[text.tokens > 1] < 0).mean()) > 0.5:
        warn(f"the vocabulary lacks {share:.0%} of the text; is its case right? {listing(others)}")
    renumbered[renumbered < 0] = numbers.get(unknown, 0)
    return Text(list(words), renumbered, text.depths)


def _count(text: Text, order: int) -> Iterator[_Counts]:
    n_words, tokens = len(text.words), text.tokens
    words, nothing = np.arange(n_words, dtype=np.int32), np.zeros(n_words, np.int32)
    yield _Counts(
        nothing, nothing, words, np.bincount(tokens[tokens > 0], None, n_words), words == 0
    )
    ranks = tokens.copy()  # of the n-gram that ends at each token
    for lag in range(1, min(order, text.depths.max() + 1)):
        places = np.flatnonzero(text.depths >= lag)
        keys = ranks[places - 1].astype(np.int64) * n_words + tokens[places]
        by_key = keys.argsort()
        places, is_new = places[by_key], np.diff(keys[by_key], prepend=-1) != 0
        del keys, by_key
        seen = places[is_new]
        counts = np.diff(np.flatnonzero(is_new), append=len(places))
        yield _Counts(ranks[seen - 1], ranks[seen], tokens[seen], counts, text.depths[seen] == lag)
        ranks[places] = np.cumsum(is_new, dtype=np.int32) - 1


def _discounts(counts: Offsets) -> Doubles:
    """D(k) = k - (k + 1) Y n(k + 1) / n(k), where n(k) n-grams have count k."""
    n, k = np.bincount(np.minimum(counts, 5), minlength=5)[1:5], np.arange(1, 4)
    if not n.all():
        return USUAL_DISCOUNTS
    discounts = k - (k + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:-1]
    return np.append(0, discounts) if (discounts > 0).all() else USUAL_DISCOUNTS


def _smoothed(levels: list[_Counts], least: Sequence[int]) -> Iterator[Grams]:
    """p(w | h) = (c(hw) - D) / c(h) + b(h) p(w | shorter h), and b(h) is what is left.

    Below the highest order, c counts the different words that come before an n-gram.
    """
    lower = np.array([1 / (len(levels[0].words) - 1)])  # no word is followed by the opening one
    rows, was_kept = np.zeros((1, 0), np.int32), np.ones(1, bool)
    for at, level in enumerate(levels):
        counts, is_kept = level.counts, level.counts >= least[at]
        if at + 1 < len(levels):
            n_contexts = np.bincount(levels[at + 1].suffixes, minlength=len(counts))
            counts = np.where(level.is_opening, counts, n_contexts)
        shares = (counts - _discounts(counts)[np.minimum(counts, 3)]) * is_kept
        shares /= group_sums(level.histories, counts.astype(float))[level.histories]
        spared = 1 - group_sums(level.histories, shares, len(lower))
        if at:
            yield _grams(rows, lower, spared, was_kept)
        lower = shares + spared[level.histories] * lower[level.suffixes]
        lower[0] *= at > 0
        rows, was_kept = np.column_stack([rows[level.histories], level.words]), is_kept
    yield _grams(rows, lower, np.ones(len(lower)), was_kept)


def _grams(rows: Indices, probabilities: Doubles, spared: Doubles, is_kept: Mask) -> Grams:
    with np.errstate(divide="ignore"):
        logs = (np.log(values[is_kept]).astype(np.float32) for values in (probabilities, spared))
        return Grams(rows[is_kept], *logs)
