"""One discriminative pass over a corpus: the objective, and the statistics of its gradient."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Batch, Corpus
from pyhmmk.decode.classify import Classifier, Rivals
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.statistics import Statistics
from pyhmmk.train.discriminative.criteria import Criterion, Weighting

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

    def add(self, other: EbwStatistics) -> EbwStatistics:
        return EbwStatistics(
            self.performance.add(other.performance),
            self.numerator.add(other.numerator),
            self.denominator.add(other.denominator),
            self.ml and other.ml and self.ml.add(other.ml),
        )


def weigh(criterion: Criterion, scores: Doubles, targets: Indices) -> Weighting:
    """A sequence that its own model cannot produce has no gradient, and is left out."""
    is_possible = np.isfinite(scores[np.arange(len(targets)), targets])
    objectives, *sides = criterion(np.where(is_possible[:, None], scores, 0), targets)
    return Weighting(objectives * is_possible, *(side * is_possible[:, None] for side in sides))


def gather_statistics(
    classifier: Classifier,
    corpus: Corpus,
    targets: Indices,
    criterion: Criterion,
    *,
    viterbi: bool = True,
    cancel: bool = True,
) -> EbwStatistics:
    """`cancel` takes out what the two sides have in common, for each sequence and class."""
    rivals = Rivals(classifier, viterbi)

    def gather(batch: Batch, weights: Doubles) -> Side:
        statistics = Statistics.zeros(classifier.models)
        rows, classes = np.nonzero(weights > LEAST_WEIGHT)
        rivals.trellis().run(
            rivals.chains.graphs,
            rivals.chains.engine.arranged(batch.frames),
            batch.starts[rows],
            batch.lengths[rows],
            classes,
            rivals.chains.engine.accumulator(statistics),
            weights[rows, classes],
        )
        return Side(statistics, weights.sum(axis=0))

    def of_batch(batch: Batch, batch_targets: Indices) -> EbwStatistics:
        scores = rivals.scores(batch)
        weighting = weigh(criterion, scores, batch_targets)
        common = np.minimum(weighting.numerator, weighting.denominator) if cancel else 0
        return EbwStatistics(
            Performance.of(scores, batch_targets, weighting),
            gather(batch, weighting.numerator - common),
            gather(batch, weighting.denominator - common),
        )

    return corpus.map_reduce(of_batch, EbwStatistics.add, targets)


def performance(
    classifier: Classifier, corpus: Corpus, targets: Indices, criterion: Criterion, viterbi: bool
) -> Performance:
    scores = classifier.scores(corpus, viterbi)
    return Performance.of(scores, targets, weigh(criterion, scores, targets))
