"""Estimating bigram language models from transcripts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.bigrams import check_matrix_size
from pyhmmk.formats.htk_text import encode
from pyhmmk.model.arrays import Indices, Offsets, group_sums
from pyhmmk.model.ngram import ENTER, EXIT, LN_10, Grams, MatrixBigram, NGram, assemble, check_ends


class PairCounts(NamedTuple):
    words: list[str]  # the one that opens sentences, the others sorted, the one that closes them
    word_counts: Offsets
    history_counts: Offsets  # the same, less sentence ends that stand within a sentence
    histories: Indices
    successors: Indices
    pair_counts: Offsets


def count_pairs(
    transcripts: Iterable[Sequence[str]],
    words: Iterable[str] | None = None,
    first: str = ENTER,
    last: str = EXIT,
) -> PairCounts:
    """`first` and `last` are added where they lack, and passed over within a sentence.

    Names that are not in `words` are in no pair.
    """
    sentences = [sentence for sentence in transcripts if len(sentence)]
    if not sentences:
        raise InputError("there are no transcripts with words to count")
    if words is None:
        words = (word for sentence in sentences for word in sentence)
    check_ends(first, last)
    known = [first, *sorted(set(words) - {first, last}, key=encode), last]
    index, unknown = {word: position for position, word in enumerate(known)}, len(known)
    text: list[int] = []
    is_inner: list[bool] = []
    for sentence in sentences:
        inner = sentence[sentence[0] == first : len(sentence) - (sentence[-1] == last)]
        text += [0, *map(index.get, inner, repeat(unknown)), unknown - 1]
        is_inner += [False, *[True] * len(inner), False]
    whole = np.array(text, np.int64)
    stream = whole[~(np.isin(whole, (0, unknown - 1)) & is_inner)]
    before, after = stream[:-1], stream[1:]
    is_pair = (before != unknown) & (after != unknown) & (after != 0)
    codes, counts = np.unique((before * unknown + after)[is_pair], return_counts=True)
    histories, successors = np.array(np.divmod(codes, unknown), np.int32)
    word_counts, history_counts = np.bincount(whole)[:unknown], np.bincount(stream)[:unknown]
    return PairCounts(known, word_counts, history_counts, histories, successors, counts)


def backoff_bigram(
    counts: PairCounts,
    *,
    discount: float = 0.5,
    threshold: int = 0,
    unigram_floor: float = 1.0,
    decimals: int = 12,
) -> NGram:
    """Absolute discounting of the pairs seen more than `threshold` times.

    Logs to base 10 are rounded to `decimals` while they are doubles, for a file with no more.
    """
    if not 0 <= discount < threshold + 1:
        raise InputError(f"the discount must be from 0 to below {threshold + 1}, not {discount:g}")
    unigrams = np.maximum(counts.word_counts, float(unigram_floor))
    unigrams[0] = 0
    unigrams /= unigrams.sum()
    listed = counts.pair_counts > threshold
    histories, successors = counts.histories[listed], counts.successors[listed]
    bigrams = (counts.pair_counts[listed] - discount) / counts.history_counts[histories]
    spare = 1 - group_sums(histories, bigrams, len(unigrams))
    unlisted = 1 - group_sums(histories, unigrams[successors], len(unigrams))
    # A word that every word has followed has nothing to back off to.
    backoffs = np.divide(spare, unlisted, out=np.zeros_like(spare), where=unlisted > 1e-12)
    with np.errstate(divide="ignore"):
        unigrams, backoffs, bigrams = (
            (np.log(p) / LN_10).round(decimals) * LN_10
            for p in (unigrams, np.maximum(backoffs, 0), bigrams)
        )
    singles = Grams(np.arange(len(unigrams), dtype=np.int32)[:, None], unigrams, backoffs)
    pairs = Grams(np.column_stack([histories, successors]), bigrams, np.zeros_like(bigrams))
    return assemble(counts.words, [singles, pairs])


def matrix_bigram(counts: PairCounts, *, floor: float = 0.0) -> MatrixBigram:
    """Relative frequencies. Those below `floor` are raised to it, and the rest scaled to fit."""
    n_words = len(counts.words)
    check_matrix_size(n_words)
    if floor * (n_words - 1) >= 1:
        raise InputError(f"with {n_words} words, the floor must be below {1 / (n_words - 1):.3g}")
    matrix = np.zeros((n_words, n_words))
    matrix[counts.histories, counts.successors] = counts.pair_counts
    rows = matrix[:, 1:]  # nothing leads back to the first word
    is_low = rows < floor * counts.history_counts[:, None]
    rows[is_low] = 0
    is_empty = ~rows.any(axis=1)
    rows[is_empty], is_low[is_empty] = 1, False
    rows *= (1 - floor * is_low.sum(axis=1, keepdims=True)) / rows.sum(axis=1, keepdims=True)
    rows[is_low] = floor
    return MatrixBigram(counts.words, matrix)


def count_bigram(
    transcripts: Iterable[Sequence[str]],
    words: Iterable[str] | None = None,
    first: str = ENTER,
    last: str = EXIT,
    *,
    discount: float = 0.5,
    threshold: int = 0,
    unigram_floor: float = 1.0,
) -> NGram:
    """A back-off bigram over `words`, by default those of the transcripts."""
    counts = count_pairs(transcripts, words, first, last)
    return backoff_bigram(
        counts, discount=discount, threshold=threshold, unigram_floor=unigram_floor
    )
