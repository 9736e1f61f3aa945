"""Choosing the class HMMs on held-out folds: their view, sizes and floor, and when to stop."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from pyhmmk.corpus.moments import moments
from pyhmmk.decode.classify import Classifier, default_scale
from pyhmmk.edit.models.mixtures import split_mixtures
from pyhmmk.features.views import View
from pyhmmk.model.arrays import Doubles, Mask
from pyhmmk.model.topology import Covariance, Topology, prototypes
from pyhmmk.parallel.workers import Progress
from pyhmmk.systems.classifier.calibration import brier_score, calibrated_scale
from pyhmmk.systems.classifier.examples import Examples, Viewed
from pyhmmk.systems.classifier.sizes import Size, Sizes
from pyhmmk.train.discriminative.ascent import AscentSettings
from pyhmmk.train.discriminative.classes import train_discriminatively
from pyhmmk.train.floors import DEFAULT_FRACTION, Floors, default_floors
from pyhmmk.train.ml.reestimate import reestimate
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.from_scratch import train_from_scratch
from pyhmmk.train.start.initialise import initialise

# Each ladder is walked up from its first value, or else down, while the held-out loss falls.
STATES = (8, 12, 18, 27), (8, 5, 3, 2, 1)
AMPLE_SAMPLES = 1000
MIXTURES = 2, 4, 8, 16
FLOORS = (0.03, 0.2, 0.6), (0.03, 3e-3, 1e-4, 1e-6)
LEAST_GAIN, LEAST_ABSOLUTE_GAIN = 0.03, 0.002  # a smaller fall in the loss is not worth a move
LOWER_FLOOR_GAIN = 0.25  # narrow Gaussians are a risk on new people, so they must gain much more
RACE_FACTOR, RACE_SLACK = 1.3, 0.03  # a candidate this far behind on the folds so far is dropped
RACE_SAMPLES = 300  # one fold of so many tells enough, and with less slack
PATIENCE = 2  # discriminative steps that gain little, where a score space stands by
N_ML_ITERATIONS, N_TRIAL_ITERATIONS = 6, 3
# On the default scale. Models grown to fit the data separate it already, and need a harder goal.
WIDER_MARGIN = 0.3


class Request(NamedTuple):
    """With "auto" for both sizes and the criterion, a view and a score space are tried too."""

    n_states: Size = "auto"
    n_mix: Size = "auto"
    topology: Topology = "linear"
    covariance: Covariance = "diag"
    criterion: Literal["auto", "ml", "cll", "margin"] = "auto"
    settings: AscentSettings = AscentSettings()  # its criterion is ignored
    early_stopping: bool = True
    variance_floor: float | None = None
    balances_classes: bool = False
    n_symbols: int | None = None  # for discrete data

    @property
    def chooses_states(self) -> bool:
        return isinstance(self.n_states, str)

    @property
    def chooses_mixtures(self) -> bool:
        return isinstance(self.n_mix, str)

    @property
    def is_automatic(self) -> bool:
        is_free = self.chooses_states and self.chooses_mixtures and self.criterion == "auto"
        return is_free and self.early_stopping


class Design(NamedTuple):
    view: View | None
    n_states: int = STATES[0][0]  # of a class of typical length
    n_mix: int = 1
    floor: float = FLOORS[0][0]


class Fitted(NamedTuple):
    """Models of some of the examples."""

    classifier: Classifier
    floors: Floors
    data: Viewed  # all of the examples
    history: Sequence[float] = ()


class Verdict(NamedTuple):
    models: list[Fitted]  # for each fold
    scores: Doubles  # of the held-out examples
    scale: float
    loss: float
    accuracy: float


class HmmSearch:
    """Each candidate that differs only in its mixtures or floor grows from the best so far."""

    def __init__(
        self, examples: Examples, request: Request, folds: Sequence[Mask], progress: Progress
    ) -> None:
        self.examples, self.request, self.folds, self.progress = examples, request, folds, progress
        self.is_held: Mask = np.logical_or.reduce([np.zeros(len(examples.targets), bool), *folds])
        self._viewed: dict[View | None, Viewed] = {}
        self.design = Design(None, floor=request.variance_floor or FLOORS[0][0])
        self.best: Verdict | None = None
        self._is_given = not (request.chooses_states or request.chooses_mixtures)

    def try_views(self, views: Iterable[View | None]) -> None:
        for view in views:
            self._try(self.design._replace(view=view))

    def try_sizes(self) -> None:
        if self._is_given:
            return
        self._walk("floor", FLOORS)
        if self.request.chooses_states:
            self._walk("n_states", STATES)
        if self.request.chooses_mixtures and not self.request.n_symbols:
            self._walk("n_mix", [(1, *MIXTURES)])
        if self.design.n_mix > 1:  # small Gaussians need a higher floor
            self._walk(
                "floor", [sorted(x for x in {*FLOORS[0], *FLOORS[1]} if x >= self.design.floor)]
            )

    def rehearse(self) -> list[Verdict]:
        """Train discriminatively on each fold's remainder, in step, and judge every step."""
        verdicts = [self.best] if self.best else []
        if not verdicts or self.request.criterion == "ml":
            return verdicts
        latest, most = verdicts[0].models, self.request.settings.max_iterations
        runs = [
            train_discriminatively(
                fitted.classifier,
                fitted.data.corpus.subset(~fold),
                fitted.floors,
                self.settings(fitted, most),
            )
            for fold, fitted in zip(self.folds, latest, strict=True)
        ]
        for run in runs:
            next(run)  # the start
        for number in range(1, most + 1):
            self.progress("choosing when to stop", number, most)
            if not any(steps := [next(run, None) for run in runs]):
                break
            pairs = zip(steps, latest, strict=True)
            latest = [old._replace(classifier=step.best) if step else old for step, old in pairs]
            verdicts.append(
                self._judge(latest, list(map(self._held_out_scores, latest, self.folds)))
            )
            if self._has_settled(verdicts):
                break
        return verdicts

    def final(self) -> Fitted:
        """ML models of all the examples."""
        design, start = self.design, self.best and self.best.models[0]
        if not self.best and self.request.chooses_mixtures:
            design = design._replace(n_mix=2)
        is_reusable = start and not self._is_given and not (design.view and design.view.stack)
        return self._fit(design, np.ones_like(self.is_held), start if is_reusable else None, True)

    def settings(self, fitted: Fitted, max_iterations: int) -> AscentSettings:
        criterion: Literal["cll", "margin"] = "cll" if self.request.criterion == "cll" else "margin"
        settings = self.request.settings._replace(
            criterion=criterion, max_iterations=max_iterations
        )
        if settings.update == "thesis" or not self.request.chooses_mixtures:
            return settings
        slope = WIDER_MARGIN * settings.make_criterion(fitted.data.corpus).slope
        if criterion == "cll":
            return settings._replace(scale=settings.scale or slope)
        return settings._replace(lambda_=settings.lambda_ or slope)

    def _has_settled(self, verdicts: Sequence[Verdict]) -> bool:
        if not self.request.is_automatic:
            return len(verdicts) - 1 - best_step(verdicts) >= self.request.settings.patience
        losses = [verdict.loss for verdict in verdicts]
        before = min(losses[:-PATIENCE], default=math.inf)
        return min(losses) > min((1 - LEAST_GAIN) * before, before - LEAST_ABSOLUTE_GAIN / 2)

    def _walk(self, name: str, ladders: Iterable[Sequence[float]]) -> None:
        if name == "floor" and (self.request.variance_floor or self.request.n_symbols):
            return
        start = self.design
        for ladder in ladders:
            # Ample data may need several more Gaussians before they show.
            may_fail = name == "n_mix" and len(self.examples.targets) >= AMPLE_SAMPLES
            for value in ladder[1:] if self.design == start else ():
                moved = self.design._replace(**{name: value})  # type: ignore[arg-type]
                is_capped = name != "floor" and self._sizes(moved) == self._sizes(self.design)
                if not is_capped and not self._try(moved):
                    if not may_fail:
                        break
                    may_fail = False

    def _try(self, design: Design) -> bool:
        """Whether it is the new best."""
        best, models, scores = self.best, [], []
        if not self.folds or (best and best.loss < LEAST_ABSOLUTE_GAIN):
            self.design = self.design if best or self.design.view else design
            return False
        grows = best and design[:2] == self.design[:2]
        for number, fold in enumerate(self.folds):
            self.progress(f"trying {design.view or self._sizes(design)}", number, len(self.folds))
            start = best.models[number] if best and grows else None
            models.append(self._fit(design, ~fold, start, self._is_given))
            scores.append(self._held_out_scores(models[-1], fold))
            rows = np.logical_or.reduce(self.folds[: number + 1])
            if best and number + 1 < len(self.folds) and (number % 2 or rows.sum() >= RACE_SAMPLES):
                said = self.examples.targets[rows], self.examples.weights[rows]
                so_far = brier_score(best.scale * best.scores[rows[self.is_held]], *said)
                slack = RACE_SLACK * min(RACE_SAMPLES / 3 / rows.sum(), 1)
                if self._judge(models, scores).loss > RACE_FACTOR * so_far + slack:
                    return False
        verdict = self._judge(models, scores)
        gain = LOWER_FLOOR_GAIN if design.floor < self.design.floor else LEAST_GAIN
        if best and best.loss - verdict.loss < max(gain * best.loss, LEAST_ABSOLUTE_GAIN):
            return False
        self.design, self.best = design, verdict
        return True

    def _sizes(self, design: Design) -> Sizes:
        lengths = np.array(list(map(len, self.examples.sequences)))
        lengths = -(-lengths // design.view.step) if design.view else lengths
        given = self.request.n_states, self.request.n_symbols or self.request.n_mix
        return Sizes.suiting(lengths, self.examples.targets, given, (design.n_states, design.n_mix))

    def _fit(self, design: Design, rows: Mask, start: Fitted | None, is_thorough: bool) -> Fitted:
        examples, request, view = self.examples, self.request, design.view
        if start:
            data = start.data
        elif view and view.stack:  # LDA learns from labels, so each fold needs its own
            data = examples.viewed(view, rows)
        else:
            data = self._viewed[view] = self._viewed.get(view) or examples.viewed(view)
        corpus, targets = data.corpus.subset(rows), examples.targets[rows]
        sizes = self._sizes(design)
        if start:
            models = start.classifier.models
            if not models.is_discrete:
                models = split_mixtures(models, np.repeat(sizes.n_mix, sizes.n_states))
        else:
            shapes = dict(zip(examples.classes, zip(*sizes, strict=True), strict=True))
            shape = request.topology, request.covariance
            models = prototypes(shapes, corpus.kind, [corpus.width], *shape)
        variance, fraction = data.variance, design.floor
        if self._is_given or request.variance_floor:  # as HInit and HRest have it
            variance = moments(data.corpus).safe_variance
            fraction = request.variance_floor or DEFAULT_FRACTION
        update = MlUpdate(default_floors(models, variance, fraction=fraction))
        history: list[float] = []
        if is_thorough and not start:
            models, history = train_from_scratch(models, corpus, targets, update, N_ML_ITERATIONS)
        else:
            models = models if start else initialise(models, corpus, targets, update)
            for step in reestimate(
                models,
                corpus,
                targets,
                update,
                viterbi=not start,
                max_iterations=N_TRIAL_ITERATIONS,
            ):
                models = step.models
                history.append(step.log_likelihood)
        counts = np.bincount(targets, examples.weights[rows], len(examples.classes))
        classifier = Classifier(models, counts / counts.sum(), default_scale(corpus))
        return Fitted(classifier, update.floors, data, history)

    def _held_out_scores(self, fitted: Fitted, fold: Mask) -> Doubles:
        corpus = fitted.data.corpus.subset(fold)
        return fitted.classifier.scores(corpus, self.request.settings.viterbi)

    def _judge(self, models: list[Fitted], by_fold: Sequence[Doubles]) -> Verdict:
        rows = np.concatenate([np.flatnonzero(fold) for fold in self.folds[: len(by_fold)]])
        scores, rows = np.concatenate(by_fold)[np.argsort(rows)], np.sort(rows)
        targets, weights = self.examples.targets[rows], self.examples.weights[rows]
        scale = calibrated_scale(scores, targets, default_scale(models[0].data.corpus), weights)
        accuracy = float(np.average(scores.argmax(axis=1) == targets, weights=weights))
        return Verdict(
            models, scores, scale, brier_score(scale * scores, targets, weights), accuracy
        )


def best_step(verdicts: Sequence[Verdict]) -> int:
    """The step with the least loss, among those that make no more errors than ML."""
    eligible = [n for n, verdict in enumerate(verdicts) if verdict.accuracy >= verdicts[0].accuracy]
    return min(eligible, key=lambda number: verdicts[number].loss)
