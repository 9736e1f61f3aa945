"""Networks of words for loops and bigrams."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.slf import NULL
from pyhmmk.model.ngram import ENTER, EXIT, BackoffBigram, MatrixBigram, check_ends
from pyhmmk.model.words import WordNetwork


def word_loop(
    words: Iterable[str], first: str | None = None, last: str | None = None
) -> WordNetwork:
    """One or more of the words, all equally likely, perhaps between `first` and `last`."""
    looped = [word for word in dict.fromkeys(words) if word != NULL]
    if not (n_words := len(looped)):
        raise InputError("a word loop needs at least one word")
    nodes, after = range(2, n_words + 2), n_words + 2
    return WordNetwork(
        [None if word == NULL else word for word in (first, None, *looped, None, last)],
        np.array([0, after, *[1] * n_words, *nodes, after], np.int32),
        np.array([1, 1, *nodes, *[after] * n_words, after + 1], np.int32),
        np.repeat([0.0, math.log(1 / n_words), 0.0], [2, n_words, n_words + 1]),
        0,
        after + 1,
    )


def bigram_network(
    model: BackoffBigram | MatrixBigram,
    first: str = ENTER,
    last: str = EXIT,
    *,
    without: Collection[str] = (),
) -> WordNetwork:
    """Sentences run from `first` to `last`; a matrix's are its own first and last words.

    A back-off model's unlisted pairs pass through one null node.
    """
    kept = np.array([word != NULL and word not in without for word in model.words])
    words: list[str | None] = [word for word, keep in zip(model.words, kept, strict=True) if keep]
    if isinstance(model, MatrixBigram):
        first, last = model.words[0], model.words[-1]
        sources, targets = np.indices((len(words), len(words)), np.int32).reshape(2, -1)
        with np.errstate(divide="ignore"):
            scores = np.log(model.probabilities[np.ix_(kept, kept)]).ravel()
    else:
        nodes = np.cumsum(kept, dtype=np.int32)
        pairs = kept[model.histories] & kept[model.successors]
        hub = np.zeros(len(words), np.int32)
        words.insert(0, None)
        sources = np.concatenate([nodes[kept], hub, nodes[model.histories[pairs]]])
        targets = np.concatenate([hub, nodes[kept], nodes[model.successors[pairs]]])
        scores = np.concatenate([model.backoffs[kept], model.unigrams[kept], model.bigrams[pairs]])
    check_ends(first, last)
    for word in (first, last):
        if word not in words:
            hint = ", here <s> and </s>" if "<s>" in words and "</s>" in words else ""
            raise InputError(
                f"the bigram lacks {word}; name its words that open and close sentences{hint}"
            )
    start, end = words.index(first), words.index(last)
    is_used = (targets != start) & (sources != end)
    if isinstance(model, MatrixBigram):  # as in HTK, a matrix allows no empty sentence
        is_used &= (sources != start) | (targets != end)
    used = np.flatnonzero(is_used)
    used = used[np.lexsort((sources[used], targets[used]))]
    return WordNetwork(words, sources[used], targets[used], scores[used], start, end)
