"""Conditional-likelihood and maximum-margin training of a classifier."""

from __future__ import annotations

from collections.abc import Iterator
from math import log

import numpy as np

from pyhmmk.corpus.corpus import Batch, Corpus
from pyhmmk.corpus.moments import moments
from pyhmmk.decode.classify import Classifier, check_corpus, class_numbers, default_scale, margins
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.graph.engine import columns_by_stream
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import GaussianSums
from pyhmmk.train.discriminative.ascent import AscentSettings, Iteration, climb
from pyhmmk.train.discriminative.ebw import DefaultUpdate, ThesisUpdate
from pyhmmk.train.discriminative.statistics import (
    EbwStatistics,
    Performance,
    gather_statistics,
    performance,
)
from pyhmmk.train.floors import Floors
from pyhmmk.train.ml.gaussian_update import update_gaussians, with_floored_variances

# For widening; docs/methods.md says which data chose them.
OFFSET_FACTOR = 2.0  # on the covariance of whole sequences, which is added to every Gaussian's
FLOOR_FACTOR = 2.0  # on a typical Gaussian's share of the data's variance
LEAD_FACTOR = 2.0  # the margin, in median leads of the true class


def train_discriminatively(
    classifier: Classifier,
    corpus: Corpus,
    floors: Floors,
    settings: AscentSettings,
    held_out: Corpus | None = None,
) -> Iterator[Iteration[Classifier]]:
    """Yield the start, and then each step that raised the objective."""
    classes = classifier.classes
    if len(classes) < 2:
        raise InputError("discriminative training needs at least two classes")
    check_corpus(classifier.models, corpus)
    targets = class_numbers(corpus, classes)
    if absent := sorted(set(classes) - set(corpus.labels)):
        warn(f"no samples of {listing(absent)}: training will only make them less likely")
    held_out_targets = None if held_out is None else class_numbers(held_out, classes)
    settings = with_lambda(classifier, corpus, floors, settings)
    criterion = settings.make_criterion(corpus)
    given = classifier = classifier._replace(scale=settings.scale or default_scale(corpus))
    classifier, floors = _floored(classifier, corpus, floors, settings)
    is_thesis = settings.update == "thesis"
    update = (
        ThesisUpdate(floors, settings.flags, criterion)
        if is_thesis
        else DefaultUpdate(floors, settings.flags, settings.e, settings.tau)
    )

    def evaluate(candidate: Classifier) -> EbwStatistics:
        return gather_statistics(
            candidate, corpus, targets, criterion, viterbi=settings.viterbi, thesis=is_thesis
        )

    def check(candidate: Classifier) -> Performance | None:
        if held_out is None or held_out_targets is None:
            return None
        return performance(candidate, held_out, held_out_targets, criterion, settings.viterbi)

    def step(candidate: Classifier, current: EbwStatistics, damping: float) -> Classifier:
        if isinstance(update, ThesisUpdate):
            return update(candidate, current, damping)
        return update(candidate, current.numerator, current.denominator, damping)

    yield from climb(
        classifier, evaluate, step, check, settings, given if settings.widens else None
    )


def with_lambda(
    classifier: Classifier, corpus: Corpus, floors: Floors, settings: AscentSettings
) -> AscentSettings:
    """Widen the default margin until most sequences start inside it.

    Otherwise models that nearly separate the training set learn only from its few oddities.
    """
    if settings.lambda_ or not settings.widens:
        return settings
    scores = _floored(classifier, corpus, floors, settings)[0].scores(corpus, settings.viterbi)
    leads = margins(scores, class_numbers(corpus, classifier.classes))
    weights = np.isfinite(leads) * (1.0 if corpus.weights is None else corpus.weights)
    median = np.quantile(leads, 0.5, weights=weights, method="inverted_cdf") if weights.any() else 0
    # The hinge is flat once lambda times the lead reaches log 2.
    narrowest = log(2) / settings.make_criterion(corpus).slope
    return settings._replace(lambda_=log(2) / max(LEAD_FACTOR * float(median), narrowest))


def _floored(
    classifier: Classifier, corpus: Corpus, floors: Floors, settings: AscentSettings
) -> tuple[Classifier, Floors]:
    """The start, and the floors for the steps from it.

    Flooring later, as part of a step, could lower the objective however short the step was.
    """
    if "v" not in settings.flags or classifier.models.is_discrete:
        return classifier, floors
    models = with_floored_variances(classifier.models, floors)
    if settings.widens:
        models, floors = _widened(models, corpus, floors)
    return classifier._replace(models=models), floors


def _widened(models: ModelSet, corpus: Corpus, floors: Floors) -> tuple[ModelSet, Floors]:
    """Gaussians that allow for people whom they have not seen, and floors that keep them so."""
    variances, streams = _own_variances(models.gaussian_spreads()), models.gaussian_stream
    typical = np.exp([np.log(variances[streams == s]).mean(0) for s in range(models.n_streams)])
    at_start = floors._replace(relative=np.maximum(floors.relative, typical))
    spreads = with_floored_variances(models, at_start).gaussian_spreads()

    # A voice or a hand shifts all the frames of a sequence alike, so they are no fresh evidence.
    offsets, overall = _offset_covariance(corpus), moments(corpus).safe_variance
    identity = np.eye(typical.shape[1])
    added, shares = np.zeros((len(typical), *identity.shape)), np.ones(typical.shape)
    for stream, columns in enumerate(columns_by_stream(models)):
        used = slice(len(columns))
        added[stream, used, used] = OFFSET_FACTOR * offsets[np.ix_(columns, columns)]
        shares[stream, used] = np.minimum(
            FLOOR_FACTOR * typical[stream, used] / overall[columns], 1
        )
    if spreads.ndim == 2:
        added = np.einsum("sii->si", added)
    # Where the Gaussians explain little of the data's variance, a narrow one describes the people
    # in the training set. Where they explain much, it describes the class, and may come back.
    usual = added + (typical if spreads.ndim == 2 else typical[..., None] * identity)
    floors = floors._replace(relative=np.maximum(floors.relative, shares * _own_variances(usual)))
    sums = GaussianSums(np.ones(len(streams)), np.zeros(variances.shape), spreads + added[streams])
    return update_gaussians(models, sums, "v", floors), floors


def _own_variances(spreads: Doubles) -> Doubles:
    """Each dimension's, given the others, so that a floor made of them spares correlations."""
    return spreads if spreads.ndim == 2 else 1 / np.einsum("gii->gi", np.linalg.inv(spreads))


def _offset_covariance(corpus: Corpus) -> Doubles:
    """Of the sequences' mean frames, within their classes."""
    means = np.concatenate(list(corpus.map(_mean_frames)))
    weights = np.ones(len(corpus)) if corpus.weights is None else corpus.weights
    classes = np.unique(corpus.labels, return_inverse=True)[1]
    for number in np.unique(classes[weights > 0]):
        rows = classes == number
        means[rows] -= np.average(means[rows], axis=0, weights=weights[rows])
    return (means.T * weights) @ means / weights.sum()


def _mean_frames(batch: Batch) -> Doubles:
    return np.array([frames.mean(axis=0, dtype=np.float64) for frames in batch.sequences()])
