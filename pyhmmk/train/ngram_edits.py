"""Making one back-off model from others: interpolation and pruning."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyhmmk.corpus.text import Sentences, Text, number_text
from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Indices, group_sums
from pyhmmk.model.ngram import END, START, UNKNOWN, Grams, NGram, assemble, check_has_ends

LEAST_MASS = 1e-7  # less than this is lost in the rounding of float32


def interpolate(models: Sequence[NGram], weights: Sequence[float] | None = None) -> NGram:
    """Every model's n-grams, each with the weighted mean of their probabilities.

    Weights are relative, and equal by default. A model gives 0 to a word that it lacks.
    """
    shares = np.ones(len(models)) if weights is None else np.array(weights, float)
    if not models or shares.shape != (len(models),) or not ((shares > 0) & (shares < np.inf)).all():
        raise InputError(f"expected a weight above 0 for each of the {len(models)} models")
    words = list(dict.fromkeys(word for model in models for word in model.words))
    numbers = {word: number for number, word in enumerate(words)}
    ours = [np.array([numbers[word] for word in model.words], np.int32) for model in models]
    theirs = [np.array([model.numbers.get(word, -1) for word in words]) for model in models]
    levels = []
    for order in range(1, max(model.order for model in models) + 1):
        rows = np.concatenate([n[m.grams(order).rows] for m, n in zip(models, ours, strict=True)])
        rows = rows[np.lexsort(rows.T[::-1])]
        rows = rows[np.diff(rows, axis=0, prepend=-1).any(axis=1)]
        each = [model.scores(ids[rows]) for model, ids in zip(models, theirs, strict=True)]
        with np.errstate(divide="ignore"):
            scores = np.log(shares / shares.sum() @ np.exp(each))
        levels.append(Grams(rows, scores, np.zeros(len(rows))))
    return _normalised(words, levels)


def best_weights(
    models: Sequence[NGram],
    sentences: Sentences | Text,
    first: str = START,
    last: str = END,
    unknown: str = UNKNOWN,
) -> list[float]:
    """The weights that make held-out sentences likeliest, by EM."""
    text = number_text(sentences, first, last)
    each = np.exp([text.scores(model, unknown=unknown)[text.depths > 0] for model in models])
    each, weights = each[:, each.any(axis=0)], np.full(len(models), 1 / len(models))
    for _ in range(1000):
        before, weights = weights, weights * (each / (weights @ each)).mean(axis=1)
        if abs(weights - before).max() < 1e-6:
            break
    return np.maximum(weights, 1e-6).tolist()  # so that no model's words become impossible


def prune(model: NGram, threshold: float, first: str = START, last: str = END) -> NGram:
    """Drop each n-gram whose loss alone raises perplexity by a share under `threshold`.

    This is Stolcke's entropy pruning, but a loss is judged with the back-off weight unchanged.
    Otherwise each n-gram of a history that lists every word would seem to cost nothing.
    Unigrams stay, and so does the history of any n-gram that stays.
    """
    check_has_ends(model.numbers, first, last)
    if not threshold >= 0:
        raise InputError(f"the threshold must be 0 or more, not {threshold}")
    # How often each n-gram occurs, by the chain rule. Sentences open as often as they close.
    joint = np.exp(model.log_probabilities, dtype=float)
    joint[1 + model.numbers[first]] = joint[1 + model.numbers[last]]
    is_kept = np.ones(len(joint), bool)
    for order in range(2, model.order + 1):
        nodes, histories, higher, lower = _with_lower(model, order)
        log_ratio = np.log(lower / higher) + model.backoffs[histories]
        loss = joint[histories] * higher * (np.expm1(log_ratio) - log_ratio)
        is_kept[nodes] = loss >= np.log1p(threshold)
        joint[nodes] *= joint[histories]
    levels = []
    for order in range(model.order, 0, -1):
        begin, end = model.starts[order : order + 2]
        nodes = begin + np.flatnonzero(is_kept[begin:end]).astype(np.int32)
        is_kept[model.parents(nodes)] = True
        scores = model.log_probabilities[nodes]
        levels.append(Grams(model.rows(nodes, order), scores, np.zeros_like(scores)))
    return _normalised(model.words, levels[::-1])


def _with_lower(model: NGram, order: int) -> tuple[Indices, Indices, Doubles, Doubles]:
    """An order's nodes, histories and probabilities, and those with a word less of history."""
    nodes = np.arange(model.starts[order], model.starts[order + 1], dtype=np.int32)
    lower = np.maximum(np.exp(model.scores(model.rows(nodes, order)[:, 1:])), 1e-100)
    return nodes, model.parents(nodes), np.exp(model.log_probabilities[nodes], dtype=float), lower


def _rest(histories: Indices, probabilities: Doubles) -> Doubles:
    return np.maximum(1 - group_sums(histories, probabilities), LEAST_MASS)


def _normalised(words: list[str], levels: list[Grams]) -> NGram:
    """With the back-off weights that make every history's probabilities sum to 1."""
    model = assemble(words, levels)
    for order in range(2, model.order + 1):  # each needs only the weights below it
        _, histories, higher, lower = _with_lower(model, order)
        model.backoffs[histories] = np.log(_rest(histories, higher) / _rest(histories, lower))[
            histories
        ]
    return model
