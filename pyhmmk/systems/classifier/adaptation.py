"""Fitting a classifier's HMMs to one person, by their labels or by its own decisions."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyhmmk.adapt.personal import GUESSED_LABELS, TRUE_LABELS, Trust, personalised
from pyhmmk.adapt.posteriors import Posteriors
from pyhmmk.corpus.corpus import Batch, Corpus
from pyhmmk.corpus.moments import moments
from pyhmmk.decode.classify import Classifier, Rivals, softmax
from pyhmmk.model.arrays import LARGEST_VALUE, Doubles, Indices, Mask, Offsets
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import Statistics
from pyhmmk.systems.classifier.decision import blended

N_ROUNDS, N_LABELLED_ROUNDS = 3, 2
FEWEST_SAMPLES = 5  # of a group; fewer would only confirm their own decisions
MOST_IMBALANCE, ABSENT_WEIGHT = 2, 3.0
LEAST_POSTERIOR = 1e-3
FRAMES_A_SAMPLE = 3  # independent ones, which its likelihood counts as


class GroupAdaptation(NamedTuple):
    """What held-out groups showed to help."""

    hmm_factor: float  # on the two stages' logits, once the HMMs are adapted
    linear_factor: float
    # A usual group's moments, if the HMMs are also tried after being moved to each group's own.
    mean: Sequence[float] = ()
    deviation: Sequence[float] = ()
    n_samples: int = 1  # of the groups on which the factors were set

    def check(self, width: int) -> None:
        values = np.array([*self[:2], *self.mean, *self.deviation])
        if len(self.mean) not in (0, width) or len(self.deviation) != len(self.mean):
            raise ValueError("its adaptation is for other frames")
        if abs(values).max() > LARGEST_VALUE or min(self.deviation, default=1) <= 0:
            raise ValueError("its adaptation is out of range")

    def scores(
        self, classifier: Classifier, corpus: Corpus, linear: Doubles, viterbi: bool
    ) -> Doubles | None:
        """The adapted HMMs' scores of one group's sequences; None if they seem all of one class."""

        def scored(models: ModelSet) -> Doubles:
            return classifier._replace(models=models).scores(corpus, viterbi)

        def shares_of(scores: Doubles) -> Doubles:
            return softmax(blended(classifier.scale * scores, linear, *self[:2]))

        def refined(start: ModelSet, scores: Doubles) -> Doubles:
            models = start
            for _ in range(N_ROUNDS):
                shares = shares_of(scores)
                guessed = _posteriors(models, corpus, shares.argmax(axis=1), shares.max(axis=1))
                scores = scored(models := personalised(start, guessed, GUESSED_LABELS))
            return scores

        models = classifier.models
        results = [refined(models, plain := scored(models))]
        if self.mean:
            results.append(refined(moved := self._normalised(models, corpus), scored(moved)))
        best = max(results, key=lambda scores: _merit(scores, corpus))
        votes = np.bincount(shares_of(plain).argmax(axis=1))
        if votes.max() > votes.sum() / 2:
            targets = np.full(len(plain), votes.argmax(), np.int32)
            alike = _posteriors(models, corpus, targets, np.ones(len(plain)))
            as_one = scored(personalised(models, alike, GUESSED_LABELS))[:, targets[:1]]
            if _merit(as_one, corpus) > _merit(best, corpus):
                return None
        return best

    def tempered(self, adapted: Doubles, plain: Doubles) -> Doubles:
        """A small group mostly confirms its own decisions, so it may gain less in confidence."""
        share = min(len(plain) / max(self.n_samples, 1), 1)
        before, after = (
            np.median(np.diff(np.sort(x)[:, -2:].clip(-LARGEST_VALUE))) for x in (plain, adapted)
        )
        return adapted * (before / after) ** (1 - share) if 0 < before < after else adapted

    def _normalised(self, models: ModelSet, corpus: Corpus) -> ModelSet:
        theirs = moments(corpus)
        factors = np.where(
            theirs.variance == theirs.safe_variance, np.sqrt(theirs.variance) / self.deviation, 1
        )
        means = theirs.mean + (models.means - self.mean) * factors
        variances = models.variances * factors**2
        return replace(
            models, means=means.astype(np.float32), variances=variances.astype(np.float32)
        )


def _merit(scores: Doubles, corpus: Corpus) -> float:
    """Cutting one class into several always fits a little better, so each label has a price."""
    shares = np.unique(scores.argmax(axis=1), return_counts=True)[1] / len(scores)
    fit = FRAMES_A_SAMPLE * scores.max(axis=1).sum() / corpus.lengths.sum()
    return fit + shares @ np.log(shares)


def group_numbers(groups: Sequence[Hashable]) -> Offsets:
    return np.unique(list(map(str, groups)), return_inverse=True)[1]


def group_masks(groups: Sequence[Hashable]) -> Iterator[Mask]:
    """Of the groups that are large enough to adapt to."""
    numbers = group_numbers(groups)
    return (numbers == number for number in np.flatnonzero(np.bincount(numbers) >= FEWEST_SAMPLES))


def usual_moments(corpus: Corpus, groups: Sequence[Hashable]) -> tuple[list[float], list[float]]:
    each = [moments(corpus.subset(rows)) for rows in group_masks(groups)] or [moments(corpus)]
    variance = np.mean([group.safe_variance for group in each], axis=0)
    return np.mean([group.mean for group in each], axis=0).tolist(), np.sqrt(variance).tolist()


def with_labels(models: ModelSet, corpus: Corpus, targets: Indices) -> ModelSet:
    """Classes that moved to the person would win from those that did not, so all move alike."""
    counts = np.bincount(targets, minlength=len(models.logical))
    adapted, trust = models, TRUE_LABELS
    weights = np.minimum(MOST_IMBALANCE * counts[counts > 0].min() / counts[targets], 1)
    if not counts.all():
        n_frames = float(weights @ corpus.lengths) * len(counts) / np.count_nonzero(counts)
        trust = Trust(trust.in_transform + ABSENT_WEIGHT * n_frames / corpus.width, np.inf, False)
    for _ in range(N_LABELLED_ROUNDS):
        adapted = personalised(models, _posteriors(adapted, corpus, targets, weights), trust)
    return adapted


def _posteriors(
    models: ModelSet, corpus: Corpus, targets: Indices, weights: Doubles
) -> Iterator[Posteriors]:
    rivals = Rivals(Classifier(models, np.ones(len(models.logical))), viterbi=False)
    graphs, engine = rivals.chains.graphs, rivals.chains.engine

    def of_batch(batch: Batch, classes: Indices, shares: Doubles) -> Posteriors:
        recorder = engine.recorder(Statistics.zeros(models), LEAST_POSTERIOR)
        frames = engine.arranged(batch.frames)
        rivals.trellis().run(graphs, frames, batch.starts, batch.lengths, classes, recorder, shares)
        return Posteriors.taken(recorder, models, frames, frames)

    return corpus.map(of_batch, targets, weights)
