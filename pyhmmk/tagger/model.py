"""A trained tagger."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.kernels.tagging import Tokens, decode
from pyhmmk.kernels.tagging_weights import SparseWeights
from pyhmmk.model.arrays import Doubles, Indices, Offsets
from pyhmmk.tagger.encoders import Encoder

BLOCK_VALUES = 1 << 22  # of the kernel, held at once
BLOCK_SCORES = 1 << 19  # of tokens against states, held at once with the rest of a sentence

# Scores the tokens from a first to a stop: a row over the states for each.
TokenScores = Callable[[int, int], Doubles]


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

    def scorer(
        self, kernel: Kernel, rows: Offsets, weights: SparseWeights, tokens: Tokens
    ) -> TokenScores:
        """These rows, of the patterns and of the weights, are the support."""
        other, step = Patterns.of(tokens), max(min(BLOCK_VALUES // max(len(rows), 1), 128), 1)

        def scores(first: int, stop: int) -> Doubles:
            spans = pairwise([*range(first, stop, step), stop])
            return np.concatenate(
                [weights.combined(rows, self.against(kernel, rows, other, *span)) for span in spans]
            )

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
    scale: float = 1.0  # on a path's score, to make it a log probability

    def scorer(self, tokens: Tokens) -> TokenScores:
        if self.kernel is None or self.support is None:
            return partial(tokens.times, self.weights)
        rows, weights = np.arange(self.support.n_tokens), SparseWeights.of(self.weights)
        return Patterns.of(self.support).scorer(self.kernel, rows, weights, tokens)

    def scores(self, tokens: Tokens) -> Doubles:
        return self.scorer(tokens)(0, tokens.n_tokens)

    def tag(self, sentences: Sequence[Any]) -> list[list[str]]:
        bounds = sentence_bounds(sentences)
        scorer = self.scorer(self.encoder.encode(sentences))
        return best_tags(scorer, self.transitions, bounds, self.tags)


def sentence_bounds(sentences: Sequence[Any]) -> Offsets:
    if any(
        isinstance(sentence, str | dict) or not hasattr(sentence, "__len__")
        for sentence in sentences
    ):
        raise InputError("each sentence must be a list of tokens; put a single one in a list")
    return np.cumsum([0, *map(len, sentences)])


def sentence_blocks(bounds: Offsets, n_states: int) -> list[tuple[int, int]]:
    firsts = np.unique(bounds[:-1] * n_states // BLOCK_SCORES, return_index=True)[1]
    return list(pairwise([*firsts.tolist(), len(bounds) - 1]))


def best_paths(
    scorer: TokenScores,
    transitions: Doubles,
    bounds: Offsets,
    reference: Indices | None = None,
    margin: str | None = None,
) -> tuple[Indices, Doubles]:
    """As `decode`, but scoring a few sentences at a time."""
    path, violations = np.zeros(bounds[-1], np.int32), np.zeros(len(bounds) - 1)
    for begin, end in sentence_blocks(bounds, len(transitions)):
        first, stop, cuts = int(bounds[begin]), int(bounds[end]), bounds[begin : end + 1]
        right = None if reference is None else reference[first:stop]
        path[first:stop], violations[begin:end] = decode(
            scorer(first, stop), transitions, cuts - first, right, margin
        )
    return path, violations


def best_tags(
    scorer: TokenScores, transitions: Doubles, bounds: Offsets, tags: Sequence[str]
) -> list[list[str]]:
    path, _ = best_paths(scorer, transitions, np.unique(bounds))
    names = np.array(tags, object)[path].tolist()
    return [names[first:stop] for first, stop in pairwise(bounds.tolist())]


def chosen_rows(tokens: Tokens, rows: Offsets | Indices) -> Tokens:
    starts, ids, values = tokens.arrays()
    sizes = np.diff(starts)[rows]
    new_starts = np.append(0, np.cumsum(sizes))
    places = np.arange(new_starts[-1]) + np.repeat(starts[rows] - new_starts[:-1], sizes)
    new_values = None if values is None else values[places]
    return Tokens(new_starts, ids[places], new_values, tokens.n_features)
