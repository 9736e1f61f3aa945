"""How much a sequence resembles any class at all, so that unknown input can be rejected."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Batch, Corpus
from pyhmmk.decode.classify import log_sum_exp
from pyhmmk.graph.engine import Engine
from pyhmmk.model.arrays import LARGEST_VALUE, Doubles
from pyhmmk.model.model_set import ModelSet

WEIGHTS = np.array([1.0, 1.0, 2.0])  # of the kinds of evidence
MOST_EXCESS = 1.5  # spreads above the held-out median
MOST_KEPT = 1000  # held-out values


def evidence(models: ModelSet, corpus: Corpus, scores: Doubles) -> Doubles:
    """A row for each sequence, of figures that are higher for familiar ones.

    They are the best class's log likelihood a frame, alone and over that of a background mixture
    of all classes' states.
    """
    engine = Engine(models)

    def background(batch: Batch) -> Doubles:
        states = (engine.scorer.scores(engine.arranged(frames)) for frames in batch.sequences())
        return np.array([log_sum_exp(table.astype(float)).mean() for table in states])

    best = scores.max(axis=1) / corpus.lengths
    columns = [best, best - np.concatenate(list(corpus.map(background)))]
    return np.column_stack(columns).clip(-LARGEST_VALUE, LARGEST_VALUE)


def with_linear_evidence(figures: Doubles, linear: Doubles) -> Doubles:
    """The score space adds its highest score."""
    return np.column_stack([figures, linear.max(axis=1)])


class Familiarity(NamedTuple):
    """How the evidence was spread over held-out sequences of the known classes."""

    centres: Sequence[float]
    factors: Sequence[float]
    held_out: Sequence[float]  # their weighted sums, in rising order

    @classmethod
    def of(cls, held_out: Doubles) -> Familiarity:
        low, centres, high = np.percentile(held_out, [10, 50, 90], axis=0)
        factors = WEIGHTS[: len(centres)] / np.maximum(high - low, 1e-6)
        sums = np.sort(_sums(held_out - centres, factors))
        kept = np.quantile(sums, np.arange(1, MOST_KEPT + 1) / (MOST_KEPT + 1))
        return cls(
            centres.tolist(), factors.tolist(), (kept if len(sums) > MOST_KEPT else sums).tolist()
        )

    def check(self, has_linear: bool) -> None:
        n_figures = len(WEIGHTS) - (not has_linear)
        if not (len(self.centres) == len(self.factors) == n_figures and self.held_out):
            raise ValueError("its familiarity is incomplete")
        if np.abs(np.concatenate(self, dtype=float)).max() > LARGEST_VALUE**2:
            raise ValueError("its familiarity is out of range")

    def shares(self, evidence: Doubles) -> Doubles:
        """The share of known input that is less familiar. It tails off below the held-out."""
        sums, known = _sums(evidence - self.centres, self.factors), np.array(self.held_out)
        ranks = np.arange(1, len(known) + 1) / (len(known) + 1)
        tail = ranks[0] / (1 + 4 * np.maximum(known[0] - sums, 0)) ** 3
        return np.where(sums < known[0], tail, np.interp(sums, known, ranks))


def _sums(gaps: Doubles, factors: Sequence[float] | Doubles) -> Doubles:
    """A likelihood far above every known one, as of a flat series, is as strange as a low one."""
    terms, most = gaps * factors, MOST_EXCESS * WEIGHTS[: len(factors)]
    return np.minimum(terms, most - 3 * (terms - most)).sum(axis=1)
