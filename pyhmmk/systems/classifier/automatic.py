"""Training a classifier with nothing to configure: sizes and stopping come from held-out data."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.moments import moments
from pyhmmk.decode.classify import Classifier, class_frequencies, class_numbers, default_scale
from pyhmmk.errors import InputError, collected_warnings
from pyhmmk.model.arrays import Doubles, Mask
from pyhmmk.model.topology import Covariance, Topology, prototypes
from pyhmmk.parallel.workers import Progress
from pyhmmk.systems.classifier.calibration import brier_score, calibrated_scale
from pyhmmk.systems.classifier.sizes import Design, Size, choose_design
from pyhmmk.train.discriminative.ascent import AscentSettings
from pyhmmk.train.discriminative.classes import train_discriminatively
from pyhmmk.train.floors import Floors, default_floors
from pyhmmk.train.folds import held_out_folds
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.from_scratch import train_from_scratch

N_FOLDS = 5
MOST_HELD_OUT_WORK = 6e6  # folds x frames x classes: a large corpus needs, and gets, fewer folds
N_ML_ITERATIONS = 6
# On the default scale. Models grown to fit the data separate it already, and need a harder goal.
WIDER_MARGIN = 0.3


class Request(NamedTuple):
    n_states: Size = "auto"
    n_mix: Size = "auto"
    topology: Topology = "linear"
    covariance: Covariance = "diag"
    criterion: Literal["ml", "cll", "margin"] = "margin"
    settings: AscentSettings = AscentSettings()  # its criterion is ignored
    early_stopping: bool = True
    variance_floor: float | None = None


class Step(NamedTuple):
    """One iteration of the final training. For ML the objective is the log likelihood."""

    criterion: str
    iteration: int
    objective: float  # per sequence
    accuracy: float | None = None
    held_out_accuracy: float | None = None  # of the folds' own models, after as many iterations


class HeldOut(NamedTuple):
    """Scores that sequences got from models which were trained without them."""

    is_held: Mask
    ml_scores: Doubles
    scores: Doubles


class ClassifierFit(NamedTuple):
    classifier: Classifier
    ml_classifier: Classifier
    history: list[Step]
    held_out: HeldOut | None


class Verdict(NamedTuple):
    scores: Doubles
    scale: float
    loss: float
    accuracy: float


def fit_classifier(
    corpus: Corpus,
    classes: Sequence[str],
    request: Request,
    groups: Sequence[Hashable] | None = None,
    progress: Progress = lambda *_: None,
) -> ClassifierFit:
    """Every class needs a sample. `groups`, such as speakers, are held out whole."""
    if len(classes) < 2:
        raise InputError(f"there is only one class, {classes[0]}; a classifier needs two or more")
    trainer = _ClassifierTrainer(corpus, classes, request, groups, progress)
    with collected_warnings():  # and dropped: an idle Gaussian does no harm
        loss = trainer.design_loss if trainer.folds else None
        design = choose_design(
            request.n_states,
            request.n_mix,
            request.variance_floor,
            corpus.lengths,
            trainer.targets,
            loss,
        )
        verdicts = trainer.rehearse(design) if trainer.folds and request.early_stopping else []
        progress("ML training", 0, 1)
        ml, floors, history = trainer.train_ml(corpus, design)
    classifier = ml
    chosen = _best_step(verdicts) if verdicts else request.settings.max_iterations
    if request.criterion != "ml":
        for step in train_discriminatively(ml, corpus, floors, trainer.settings(chosen)):
            progress(f"{request.criterion} training", step.number, chosen)
            checked = verdicts[step.number].accuracy if verdicts else None
            figures = step.training.objective, step.training.accuracy
            history.append(Step(request.criterion, step.number, *figures, checked))
            classifier = step.best
    if not verdicts:
        return ClassifierFit(classifier, ml, history, None)
    held_out = HeldOut(trainer.is_held, verdicts[0].scores, verdicts[chosen].scores)
    classifier = classifier._replace(scale=verdicts[chosen].scale)
    return ClassifierFit(classifier, ml._replace(scale=verdicts[0].scale), history, held_out)


def _best_step(verdicts: list[Verdict]) -> int:
    """The step with the least loss, among those that make no more errors than ML."""
    eligible = [n for n, verdict in enumerate(verdicts) if verdict.accuracy >= verdicts[0].accuracy]
    return min(eligible, key=lambda number: verdicts[number].loss)


class _ClassifierTrainer:
    def __init__(
        self,
        corpus: Corpus,
        classes: Sequence[str],
        request: Request,
        groups: Sequence[Hashable] | None,
        progress: Progress,
    ) -> None:
        self.corpus, self.classes, self.request, self.progress = corpus, classes, request, progress
        self.targets = class_numbers(corpus, classes)
        self.variance = moments(corpus).safe_variance
        n_affordable = int(MOST_HELD_OUT_WORK / corpus.lengths.sum() / len(classes))
        self.folds = held_out_folds(self.targets, N_FOLDS, groups)[: max(n_affordable, 1)]
        self.is_held: Mask = np.logical_or.reduce([np.zeros(len(corpus), bool), *self.folds])
        self.fold_models = cache(self._train_folds)

    def settings(self, max_iterations: int) -> AscentSettings:
        criterion: Literal["cll", "margin"] = "cll" if self.request.criterion == "cll" else "margin"
        settings = self.request.settings._replace(
            criterion=criterion, max_iterations=max_iterations
        )
        if settings.update == "thesis" or not isinstance(self.request.n_mix, str):
            return settings
        slope = WIDER_MARGIN * settings.make_criterion(self.corpus).slope
        if criterion == "cll":
            return settings._replace(scale=settings.scale or slope)
        return settings._replace(lambda_=settings.lambda_ or slope)

    def train_ml(self, corpus: Corpus, design: Design) -> tuple[Classifier, Floors, list[Step]]:
        request, targets = self.request, class_numbers(corpus, self.classes)
        shapes = dict(zip(self.classes, zip(*design.sizes, strict=True), strict=True))
        models = prototypes(
            shapes, corpus.kind, [corpus.width], request.topology, request.covariance
        )
        floors = default_floors(models, self.variance, fraction=design.variance_floor)
        models, history = train_from_scratch(
            models, corpus, targets, MlUpdate(floors), N_ML_ITERATIONS
        )
        priors = class_frequencies(targets, len(self.classes))
        steps = [Step("ml", number, value) for number, value in enumerate(history)]
        return Classifier(models, priors, default_scale(corpus)), floors, steps

    def design_loss(self, design: Design) -> float:
        return self._judge([classifier for classifier, _ in self.fold_models(design)]).loss

    def rehearse(self, design: Design) -> list[Verdict]:
        """Train on each fold's remainder, in step, and judge every step on the folds."""
        starts = self.fold_models(design)
        latest = [classifier for classifier, _ in starts]
        verdicts = [self._judge(latest)]
        if self.request.criterion == "ml":
            return verdicts
        settings = self.settings(self.request.settings.max_iterations)
        runs = [
            train_discriminatively(classifier, self.corpus.subset(~fold), floors, settings)
            for fold, (classifier, floors) in zip(self.folds, starts, strict=True)
        ]
        for run in runs:
            next(run)  # the start
        for number in range(1, settings.max_iterations + 1):
            self.progress("choosing when to stop", number, settings.max_iterations)
            steps = [next(run, None) for run in runs]
            if not any(steps):
                break
            latest = [step.best if step else old for step, old in zip(steps, latest, strict=True)]
            verdicts.append(self._judge(latest))
            if number - _best_step(verdicts) >= settings.patience:
                break
        return verdicts

    def _train_folds(self, design: Design) -> list[tuple[Classifier, Floors]]:
        trained = []
        for number, fold in enumerate(self.folds):
            self.progress(f"trying {design.sizes}", number, len(self.folds))
            trained.append(self.train_ml(self.corpus.subset(~fold), design)[:2])
        return trained

    def _judge(self, classifiers: Sequence[Classifier]) -> Verdict:
        scores = np.empty((len(self.corpus), len(self.classes)))
        for fold, classifier in zip(self.folds, classifiers, strict=True):
            scores[fold] = classifier.scores(
                self.corpus.subset(fold), self.request.settings.viterbi
            )
        scores, targets = scores[self.is_held], self.targets[self.is_held]
        scale = calibrated_scale(scores, targets, default_scale(self.corpus))
        accuracy = float((scores.argmax(axis=1) == targets).mean())
        return Verdict(scores, scale, brier_score(scores, targets, scale), accuracy)
