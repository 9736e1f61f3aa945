"""How well language models predict a text."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.text import Sentences, Text, number_text
from pyhmmk.errors import InputError
from pyhmmk.model.ngram import END, START, UNKNOWN, NGram


class Perplexity(NamedTuple):
    perplexity: float
    variance: float  # of the natural logs of the probabilities
    n_sentences: int
    n_predicted: int  # words and ends of sentences
    n_tokens: int  # with the starts of sentences and the unknown words
    unknown: dict[str, int]  # how often each word outside the vocabulary occurs


def perplexity(
    model: NGram | Sequence[tuple[float, NGram]],
    sentences: Sentences | Text,
    *,
    order: int | None = None,
    vocabulary: Collection[str] | None = None,
    after_unknown: bool = True,
    first: str = START,
    last: str = END,
    unknown: str = UNKNOWN,
) -> Perplexity:
    """Of one model, or of a mixture of (weight, model).

    Words that no model has, or that are not in a given `vocabulary`, are not predicted. Without
    `after_unknown`, neither are the words that have one in their history.
    """
    mixture = [(1.0, model)] if isinstance(model, NGram) else model
    text = number_text(sentences, first, last)
    order = order or max(ngram.order for _, ngram in mixture)
    is_known = np.array([any(word in ngram.numbers for _, ngram in mixture) for word in text.words])
    if vocabulary is not None:
        is_known[2:] &= [word in vocabulary for word in text.words[2:]]
    # No model has the empty word, so each puts `unknown` in its place.
    hidden = text._replace(words=[*text.words, ""], tokens=text.tokens.copy())
    hidden.tokens[is_lost := ~is_known[text.tokens] & (text.tokens > 1)] = len(text.words)
    each = [math.log(w) + hidden.scores(ngram, order, unknown) for w, ngram in mixture if w]
    is_predicted = (text.depths > 0) & ~is_lost
    for lag in range(1, 1 if after_unknown else min(order, text.depths.max())):
        is_predicted &= ~np.roll(is_lost, lag) | (text.depths < lag)
    if not is_predicted.any():
        raise InputError("no word of the text can be predicted; is its case that of the model?")
    scores = np.logaddexp.reduce(each)[is_predicted]
    counts = np.bincount(text.tokens[is_lost])
    with np.errstate(over="ignore", invalid="ignore"):  # a model with no weight may hold a word
        figures = float(np.exp(-scores.mean())), float(scores.var())
    lost = {text.words[word]: int(counts[word]) for word in np.flatnonzero(counts)}
    return Perplexity(*figures, int((text.depths == 0).sum()), len(scores), len(text.tokens), lost)
