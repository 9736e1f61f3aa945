"""Where a learner's weights live: on the features, or on the training tokens through a kernel."""

from __future__ import annotations

import numpy as np

from pyhmmk.kernels.tagging import Tokens
from pyhmmk.kernels.tagging_learner import Learner
from pyhmmk.model.arrays import Doubles, Offsets
from pyhmmk.tagger.model import Kernel, Patterns, chosen_rows, sparse_rows


class LinearSpace:
    kernel: Kernel | None = None

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = self.basis = tokens  # the learner has weights for the basis's features

    def mean_squared_norm(self) -> float:
        return float(self.tokens.squared_norms().mean())

    def sweep(self, learner: Learner, order: Offsets) -> None:
        learner.sweep(order)

    def scores(self, weights: Doubles, tokens: Tokens) -> Doubles:
        return tokens.scores(weights)

    def gram_times(self, weights: Doubles, scores: Doubles | None = None) -> Doubles:
        """The basis's inner products times the weights, given the training scores if known."""
        return weights

    def compact(self, weights: Doubles) -> tuple[Tokens, Tokens | None]:
        """A tagger's weights and support patterns."""
        return sparse_rows(weights), None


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
            own = np.arange(self.bounds[sentence], self.bounds[sentence + 1])
            scores = self._sentence_scores(sentence, weights[self.support])
            learner.visit(sentence, scores, self._values(own, sentence))
            added = own[weights[own].any(axis=1) & ~self.is_support[own]]
            self.is_support[added] = True
            self.support = np.append(self.support, added)

    def _values(self, rows: Offsets, sentence: int) -> Doubles:
        first, stop = self.bounds[sentence : sentence + 2]
        return self.patterns.against(self.kernel, rows, self.patterns, first, stop)

    def _sentence_scores(self, sentence: int, weights: Doubles) -> Doubles:
        known = self.cache.get(sentence)
        n_known = 0 if known is None else len(known)
        new = self._values(self.support[n_known:], sentence)
        scores = new.T @ weights[n_known:]
        if known is not None:
            scores += known.T @ weights[:n_known]
        if 0 < new.nbytes <= self.room:
            self.cache[sentence] = new if known is None else np.concatenate([known, new])
            self.room -= new.nbytes
        return scores

    def scores(self, weights: Doubles, tokens: Tokens) -> Doubles:
        if tokens is not self.tokens:
            return self.patterns.scores(self.kernel, self.support, weights[self.support], tokens)
        own = weights[self.support]
        return np.concatenate([self._sentence_scores(s, own) for s in range(len(self.bounds) - 1)])

    def gram_times(self, weights: Doubles, scores: Doubles | None = None) -> Doubles:
        return self.scores(weights, self.tokens) if scores is None else scores

    def compact(self, weights: Doubles) -> tuple[Tokens, Tokens | None]:
        rows = np.flatnonzero(weights.any(axis=1))
        return sparse_rows(weights[rows]), chosen_rows(self.tokens, rows)


Space = LinearSpace | KernelSpace
