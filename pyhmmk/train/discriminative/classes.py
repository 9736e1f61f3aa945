"""Conditional-likelihood and maximum-margin training of a classifier."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.decode.classify import Classifier, check_corpus, class_numbers, default_scale
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.train.discriminative.criteria import (
    LAMBDA_TIMES_FRAMES,
    ConditionalLikelihood,
    Criterion,
    Margin,
)
from pyhmmk.train.discriminative.ebw import ALL_PARAMETERS, DefaultUpdate, ThesisUpdate
from pyhmmk.train.discriminative.statistics import (
    EbwStatistics,
    Performance,
    gather_statistics,
    performance,
)
from pyhmmk.train.floors import Floors
from pyhmmk.train.ml.gaussian_update import with_floored_variances

N_TRIES = 6
FIRST_F = 4.0


class AscentSettings(NamedTuple):
    """None stands for a value chosen from the data."""

    criterion: Literal["cll", "margin"] = "margin"
    update: Literal["default", "thesis"] = "default"
    viterbi: bool = True
    flags: str = ALL_PARAMETERS
    scale: float | None = None
    lambda_: float | None = None
    eta: float = 2.0
    f: float | None = None
    e: float = 2.0
    tau: float = 20.0
    max_iterations: int = 20
    tolerance: float = 1e-5  # on the rise of the objective per sequence
    patience: int = 5  # iterations without a gain on held-out data

    def make_criterion(self, corpus: Corpus) -> Criterion:
        if self.criterion == "margin":
            default = LAMBDA_TIMES_FRAMES / float(corpus.lengths.mean())
            return Margin(self.lambda_ or default, self.eta)
        default = 1.0 if self.update == "thesis" else default_scale(corpus)
        return ConditionalLikelihood(self.scale or default)


class Iteration(NamedTuple):
    number: int  # 0 is the start
    training: Performance
    held_out: Performance | None
    damping: float  # what D was multiplied by; F under the thesis's rule
    best: Classifier  # so far: the latest or, with held-out data, the best there
    best_number: int


def train_discriminatively(
    classifier: Classifier,
    corpus: Corpus,
    floors: Floors,
    settings: AscentSettings,
    held_out: Corpus | None = None,
) -> Iterator[Iteration]:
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
            candidate, corpus, targets, criterion, viterbi=settings.viterbi, cancel=not is_thesis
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
        return update(candidate, current.numerator, current.denominator, damping)

    yield from climb(classifier, evaluate, step, check, settings)


def climb(
    classifier: Classifier,
    evaluate: Callable[[Classifier], EbwStatistics],
    step: Callable[[Classifier, EbwStatistics, float], Classifier],
    check: Callable[[Classifier], Performance | None],
    settings: AscentSettings,
) -> Iterator[Iteration]:
    """Take steps that raise the objective, and keep the one that `check` finds best."""
    is_thesis = settings.update == "thesis"
    current = evaluate(classifier)
    damping = (settings.f or FIRST_F) if is_thesis else 1.0
    best, best_number, best_rank, rise = classifier, 0, (-1, 0.0), np.inf
    for number in range(settings.max_iterations + 1):
        if number:
            # The thesis stops at the first fall; only an F that we choose is tried again.
            n_tries = 1 if is_thesis and (settings.f or number > 1) else N_TRIES
            for _ in range(n_tries):
                candidate = step(classifier, current, damping)
                result = evaluate(candidate)
                if (rise := result.performance.objective - current.performance.objective) > 0:
                    break
                damping *= 2
            else:
                return
            classifier, current = candidate, result
        if (checked := check(classifier)) is None:
            best, best_number = classifier, number
        elif (rank := (checked.n_correct, checked.objective)) > best_rank:
            best, best_number, best_rank = classifier, number, rank
        yield Iteration(number, current.performance, checked, damping, best, best_number)
        if rise < settings.tolerance or number - best_number >= settings.patience:
            return
        if not is_thesis:
            damping = max(damping / 2, 1.0)
