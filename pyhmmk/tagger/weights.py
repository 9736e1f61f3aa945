"""Where a learner's weights live: on the features, or on the training tokens through a kernel."""

from __future__ import annotations

from functools import partial

import numpy as np

from pyhmmk.kernels.tagging import Tokens
from pyhmmk.kernels.tagging_learner import Learner
from pyhmmk.kernels.tagging_weights import SparseWeights
from pyhmmk.model.arrays import Doubles, Offsets
from pyhmmk.tagger.model import Kernel, Patterns, TokenScores, chosen_rows


class LinearSpace:
    kernel: Kernel | None = None

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = self.basis = tokens  # the learner has weights for the basis's features

    def mean_squared_norm(self) -> float:
        return float(self.tokens.squared_norms().mean())

    def sweep(self, learner: Learner, order: Offsets) -> None:
        learner.sweep(order)

    def scorer(self, weights: SparseWeights, tokens: Tokens) -> TokenScores:
        return partial(weights.scores, tokens)

    def squared_norm(self, weights: SparseWeights, metric: Doubles | None) -> float:
        """`metric` is between the states; without it, they are orthonormal."""
        return weights.squared_norm(metric)

    def compact(self, weights: SparseWeights) -> tuple[Tokens, Tokens | None]:
        """A tagger's weights and support patterns."""
        return weights.sparse(), None


class KernelSpace:
    """Each sentence's kernel values against the support patterns are kept while there is room.

    Sentences are visited in turn, so evicting one for another would gain nothing.
    """

    def __init__(self, tokens: Tokens, bounds: Offsets, kernel: Kernel, cache_bytes: int) -> None:
        self.tokens, self.bounds, self.kernel, self.room = tokens, bounds, kernel, cache_bytes
        n_tokens, self.patterns = tokens.n_tokens, Patterns.of(tokens)
        self.basis = Tokens(np.arange(n_tokens + 1), np.arange(n_tokens), None, n_tokens)
        self.support = np.zeros(0, np.int64)  # only ever added to, so that cached rows stay valid
        self.is_support = np.zeros(n_tokens, bool)
        self.cache: dict[int, Doubles] = {}

    def mean_squared_norm(self) -> float:
        norms = self.patterns.norms
        return float(self.kernel.of(norms, norms, norms).mean())

    def sweep(self, learner: Learner, order: Offsets) -> None:
        weights, _ = learner.current()
        for sentence in order.tolist():
            rows = np.arange(self.bounds[sentence], self.bounds[sentence + 1])
            scores = self._sentence_scores(sentence, weights)
            learner.visit(sentence, scores, self._values(rows, sentence))
            added = rows[weights.dense(rows).any(axis=1) & ~self.is_support[rows]]
            self.is_support[added] = True
            self.support = np.append(self.support, added)

    def _values(self, rows: Offsets, sentence: int) -> Doubles:
        first, stop = self.bounds[sentence : sentence + 2]
        return self.patterns.against(self.kernel, rows, self.patterns, first, stop)

    def _sentence_scores(self, sentence: int, weights: SparseWeights) -> Doubles:
        known = self.cache.get(sentence)
        n_known = 0 if known is None else len(known)
        new = self._values(self.support[n_known:], sentence)
        scores = weights.combined(self.support[n_known:], new)
        if known is not None:
            scores += weights.combined(self.support[:n_known], known)
        if 0 < new.nbytes <= self.room:
            self.cache[sentence] = new if known is None else np.concatenate([known, new])
            self.room -= new.nbytes
        return scores

    def scorer(self, weights: SparseWeights, tokens: Tokens) -> TokenScores:
        def of_sentences(first: int, stop: int) -> Doubles:
            sentences = range(*self.bounds.searchsorted([first, stop]))
            return np.concatenate([self._sentence_scores(at, weights) for at in sentences])

        if tokens is self.tokens:
            return of_sentences
        return self.patterns.scorer(self.kernel, self.support, weights, tokens)

    def squared_norm(self, weights: SparseWeights, metric: Doubles | None) -> float:
        total = 0.0
        for sentence in range(len(self.bounds) - 1):
            rows = weights.dense(np.arange(*self.bounds[sentence : sentence + 2]))
            if rows.any():
                paired = rows if metric is None else rows @ metric
                total += float(np.vdot(paired, self._sentence_scores(sentence, weights)))
        return total

    def compact(self, weights: SparseWeights) -> tuple[Tokens, Tokens | None]:
        every = weights.sparse()
        rows = np.flatnonzero(np.diff(every.arrays()[0]))
        return chosen_rows(every, rows), chosen_rows(self.tokens, rows)


Space = LinearSpace | KernelSpace
