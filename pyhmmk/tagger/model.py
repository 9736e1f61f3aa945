"""A trained tagger."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.kernels.tagging import Tokens, decode
from pyhmmk.model.arrays import Doubles, Indices, Offsets
from pyhmmk.tagger.encoders import Encoder

BLOCK_VALUES = 1 << 22  # of the kernel, held at once


class Kernel(NamedTuple):
    """poly: (gamma x.y + coef0)^degree. rbf: exp(-gamma |x - y|^2)."""

    name: str
    degree: int
    gamma: float
    coef0: float

    def of(self, products: Doubles, left: Doubles, right: Doubles) -> Doubles:
        """From the inner products, and the squared norms of their two sides."""
        if self.name == "rbf":
            return np.exp(self.gamma * (2 * products - left - right))
        with np.errstate(over="ignore"):
            values = (self.gamma * products + self.coef0) ** self.degree
        if not np.isfinite(values).all():
            raise InputError("the kernel overflows; lower its degree or gamma")
        return values


class Patterns(NamedTuple):
    """Tokens that a kernel compares."""

    tokens: Tokens
    norms: Doubles  # squared

    @classmethod
    def of(cls, tokens: Tokens) -> Patterns:
        return cls(tokens, tokens.squared_norms())

    def against(
        self, kernel: Kernel, rows: Offsets, other: Patterns, first: int, stop: int
    ) -> Doubles:
        products = self.tokens.inner_products(rows, other.tokens, first, stop)
        return kernel.of(products, self.norms[rows, None], other.norms[first:stop])

    def scores(self, kernel: Kernel, rows: Offsets, weights: Doubles, tokens: Tokens) -> Doubles:
        """The tokens' scores, where these rows are support patterns with these weights."""
        other, scores = Patterns.of(tokens), np.zeros((tokens.n_tokens, weights.shape[1]))
        step = max(min(BLOCK_VALUES // max(len(rows), 1), 128), 1)
        for first in range(0, tokens.n_tokens, step):
            stop = min(first + step, tokens.n_tokens)
            scores[first:stop] = self.against(kernel, rows, other, first, stop).T @ weights
        return scores


class Tagger(NamedTuple):
    encoder: Encoder
    tags: list[str]  # of each state; an entity's tag has one that ends it and one that doesn't
    transitions: Doubles  # [from, to]; the last row and column are the sentence's edge
    weights: Tokens  # a row over the states for each feature, or for each support pattern
    kernel: Kernel | None = None
    support: Tokens | None = None
    source: str = ""  # CoNLL-U's field, or the frames' parameter kind; "" for other text
    has_numbers: bool = False  # whether Python gave the tags as whole numbers

    def scores(self, tokens: Tokens) -> Doubles:
        if self.kernel is None or self.support is None:
            return tokens.times(self.weights)
        rows = np.arange(self.support.n_tokens)
        weights = self.weights.scores(np.eye(len(self.tags)))
        return Patterns.of(self.support).scores(self.kernel, rows, weights, tokens)

    def tag(self, sentences: Sequence[Any]) -> list[list[str]]:
        bounds = sentence_bounds(sentences)
        return best_tags(
            self.scores(self.encoder.encode(sentences)), self.transitions, bounds, self.tags
        )


def sentence_bounds(sentences: Sequence[Any]) -> Offsets:
    if any(
        isinstance(sentence, str | dict) or not hasattr(sentence, "__len__")
        for sentence in sentences
    ):
        raise InputError("each sentence must be a list of tokens; put a single one in a list")
    return np.cumsum([0, *map(len, sentences)])


def best_tags(
    scores: Doubles, transitions: Doubles, bounds: Offsets, tags: Sequence[str]
) -> list[list[str]]:
    path, _ = decode(scores, transitions, np.unique(bounds))
    names = np.array(tags, object)[path].tolist()
    return [names[first:stop] for first, stop in pairwise(bounds.tolist())]


def sparse_rows(matrix: Doubles) -> Tokens:
    n_rows, width = matrix.shape
    places = np.flatnonzero(matrix != 0)
    starts = np.searchsorted(places, np.arange(n_rows + 1) * width)
    return Tokens(starts, places % width, matrix.ravel()[places], width)


def chosen_rows(tokens: Tokens, rows: Offsets | Indices) -> Tokens:
    starts, ids, values = tokens.arrays()
    sizes = np.diff(starts)[rows]
    own_starts = np.append(0, np.cumsum(sizes))
    places = np.arange(own_starts[-1]) + np.repeat(starts[rows] - own_starts[:-1], sizes)
    own_values = None if values is None else values[places]
    return Tokens(own_starts, ids[places], own_values, tokens.n_features)
