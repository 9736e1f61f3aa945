"""Conditional-likelihood and maximum-margin training of a classifier."""

from __future__ import annotations

from collections.abc import Iterator

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.decode.classify import Classifier, check_corpus, class_numbers, default_scale
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.train.discriminative.ascent import AscentSettings, Iteration, climb
from pyhmmk.train.discriminative.ebw import DefaultUpdate, ThesisUpdate
from pyhmmk.train.discriminative.statistics import (
    EbwStatistics,
    Performance,
    gather_statistics,
    performance,
)
from pyhmmk.train.floors import Floors
from pyhmmk.train.ml.gaussian_update import with_floored_variances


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
    criterion = settings.make_criterion(corpus)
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

    # Flooring later, as part of a step, could lower the objective however short the step was.
    if "v" in settings.flags:
        classifier = classifier._replace(models=with_floored_variances(classifier.models, floors))
    classifier = classifier._replace(scale=settings.scale or default_scale(corpus))

    def check(candidate: Classifier) -> Performance | None:
        if held_out is None or held_out_targets is None:
            return None
        return performance(candidate, held_out, held_out_targets, criterion, settings.viterbi)

    def step(candidate: Classifier, current: EbwStatistics, damping: float) -> Classifier:
        if isinstance(update, ThesisUpdate):
            return update(candidate, current, damping)
        return update(candidate, current.numerator, current.denominator, damping)

    yield from climb(classifier, evaluate, step, check, settings)
