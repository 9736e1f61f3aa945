"""One discriminative pass over a corpus: the objective, and the statistics of its gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Batch, Corpus
from pyhmmk.decode.classify import Classifier, Rivals
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.statistics import Statistics
from pyhmmk.train.discriminative.criteria import Criterion, Margin, Weighting
from pyhmmk.train.ml.distributions import prior_rows, ratio, transition_rows, weight_rows

LEAST_WEIGHT = 1e-5  # a sequence and class that weigh less are not aligned a second time


class Performance(NamedTuple):
    objective_sum: float
    n_correct: int
    n_decisions: int  # sequences or, for whole utterances, frames

    @classmethod
    def of(cls, scores: Doubles, targets: Indices, weighting: Weighting) -> Performance:
        n_correct = int((scores.argmax(axis=1) == targets).sum())
        return cls(float(weighting.objectives.sum()), n_correct, len(targets))

    @property
    def objective(self) -> float:
        return self.objective_sum / self.n_decisions

    @property
    def accuracy(self) -> float:
        return self.n_correct / self.n_decisions

    def add(self, other: Performance) -> Performance:
        return Performance(
            self.objective_sum + other.objective_sum,
            self.n_correct + other.n_correct,
            self.n_decisions + other.n_decisions,
        )


class Side(NamedTuple):
    """The numerator or the denominator."""

    statistics: Statistics
    class_counts: Doubles

    def add(self, other: Side) -> Side:
        return Side(self.statistics.add(other.statistics), self.class_counts + other.class_counts)


class EbwStatistics(NamedTuple):
    performance: Performance
    numerator: Side
    denominator: Side
    ml: Statistics | None = None  # of the transcripts alone, for smoothing
    slopes: Doubles | None = None  # by (3.54): of the priors, transitions and weights, end to end

    def add(self, other: EbwStatistics) -> EbwStatistics:
        return EbwStatistics(
            self.performance.add(other.performance),
            self.numerator.add(other.numerator),
            self.denominator.add(other.denominator),
            self.ml and other.ml and self.ml.add(other.ml),
            None if self.slopes is None or other.slopes is None else self.slopes + other.slopes,
        )


def weigh(
    criterion: Criterion, scores: Doubles, targets: Indices, weights: Doubles | None = None
) -> Weighting:
    """A sequence that its own model cannot produce has no gradient, and is left out."""
    is_possible = np.isfinite(scores[np.arange(len(targets)), targets])
    objectives, *sides = criterion(np.where(is_possible[:, None], scores, 0), targets)
    factors = is_possible * (1.0 if weights is None else weights)
    return Weighting(objectives * factors, *(side * factors[:, None] for side in sides))


def gather_statistics(
    classifier: Classifier,
    corpus: Corpus,
    targets: Indices,
    criterion: Criterion,
    *,
    viterbi: bool = True,
    thesis: bool = False,
) -> EbwStatistics:
    """What the two sides have in common, for each sequence and class, is taken out.

    The `thesis` keeps it, and for the margin needs `slopes` too.
    """
    rivals = Rivals(classifier, viterbi)

    def of_batch(batch: Batch, batch_targets: Indices) -> EbwStatistics:
        # Not captured from outside: compiled graphs cannot travel to a cluster on their own.
        engine, graphs = rivals.chains.engine, rivals.chains.graphs
        scores = rivals.scores(batch)
        weighting = weigh(criterion, scores, batch_targets, batch.weights)
        common = 0 if thesis else np.minimum(weighting.numerator, weighting.denominator)
        weights = weighting.numerator - common, weighting.denominator - common
        for_, against = (Side(Statistics.zeros(classifier.models), w.sum(axis=0)) for w in weights)
        accumulators = [engine.accumulator(side.statistics) for side in (for_, against)]
        trellis, frames = rivals.trellis(), engine.arranged(batch.frames)

        def gather(first: int, end: int) -> None:
            for accumulator, table in zip(accumulators, weights, strict=True):
                rows, classes = np.nonzero(table[first:end] > LEAST_WEIGHT)
                rows += first
                places = batch.starts[rows], batch.lengths[rows]
                trellis.run(graphs, frames, *places, classes, accumulator, table[rows, classes])

        slopes = None
        if thesis and isinstance(criterion, Margin):
            slopes = _normalised_slopes(classifier, weighting, gather, for_, against)
        else:
            gather(0, len(scores))
        total = Performance.of(scores, batch_targets, weighting)
        return EbwStatistics(total, for_, against, slopes=slopes)

    return corpus.map_reduce(of_batch, EbwStatistics.add, targets)


def _normalised_slopes(
    classifier: Classifier,
    weighting: Weighting,
    gather: Callable[[int, int], None],
    for_: Side,
    against: Side,
) -> Doubles:
    """Algorithm 6: (3.54) of each sequence's gradient, summed with the sequences' weights.

    The sequences are gathered one at a time, so that the growth of the counts is each one's own.
    """
    models = classifier.models
    tables = prior_rows(classifier.priors), transition_rows(models, True), weight_rows(models)
    inverses = np.concatenate([ratio(t.is_free.astype(float), t.probabilities) for t in tables])
    row = np.cumsum(np.concatenate([np.diff(t.row, prepend=-1) != 0 for t in tables])) - 1
    plus, minus = for_.statistics, against.statistics
    weights, net = weighting.numerator.sum(axis=1), weighting.numerator - weighting.denominator
    total, before = np.zeros((2, len(row)))
    for n in np.flatnonzero(weights > LEAST_WEIGHT).tolist():
        gather(n, n + 1)
        moves = plus.transition_counts - minus.transition_counts
        counts = np.concatenate([net[n], moves, plus.component_counts - minus.component_counts])
        slopes = (counts - before) * inverses / weights[n]
        total += weights[n] * slopes / np.maximum(np.bincount(row, abs(slopes)), 1)[row]
        before[net.shape[1] :] = counts[net.shape[1] :]
    return total


def performance(
    classifier: Classifier, corpus: Corpus, targets: Indices, criterion: Criterion, viterbi: bool
) -> Performance:
    scores = classifier.scores(corpus, viterbi)
    return Performance.of(scores, targets, weigh(criterion, scores, targets, corpus.weights))
