"""Training a classifier with nothing to configure: every choice is made on held-out data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from pyhmmk.adapt.applying import is_adaptable
from pyhmmk.decode.classify import default_scale
from pyhmmk.errors import InputError, collected_warnings, listing, warn
from pyhmmk.features.views import Frames, View, candidate_views
from pyhmmk.model.arrays import Doubles, Indices, Mask
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.parallel.workers import Progress, Workers
from pyhmmk.systems.classifier.adaptation import (
    GroupAdaptation,
    group_masks,
    group_numbers,
    usual_moments,
)
from pyhmmk.systems.classifier.calibration import brier_score, calibrated_scale
from pyhmmk.systems.classifier.decision import (
    best_factors,
    blended,
    class_biases,
    vanishing_classes,
)
from pyhmmk.systems.classifier.examples import USER, Examples
from pyhmmk.systems.classifier.rejection import Familiarity, evidence, with_linear_evidence
from pyhmmk.systems.classifier.score_space import ScoreSpace, as_real, train_score_space
from pyhmmk.systems.classifier.search import HmmSearch, Request, Verdict, best_step
from pyhmmk.systems.classifier.trained import Step, TrainedClassifier
from pyhmmk.train.discriminative.classes import train_discriminatively
from pyhmmk.train.folds import held_out_folds
from pyhmmk.train.least_squares import MOST_INVERTED, Labels

N_FOLDS = 5
MOST_HELD_OUT_WORK = 2.5e6  # folds x frames x classes: a large corpus needs, and gets, fewer folds
LINEAR_SCALE = 4.0  # about what makes posteriors of scores near -1 and 1
HOPELESS_FACTOR, HOPELESS_SLACK = 1.5, 0.12  # HMMs so far behind the score space are not tuned
N_UNTUNED_ITERATIONS = 2
ADAPTING_GAIN, NORMALISING_GAIN = 0.05, 0.15  # the least falls in the loss that are worth the work


class HeldOut(NamedTuple):
    """Scores that sequences got from models which were trained without them."""

    is_held: Mask
    ml_scores: Doubles
    scores: Doubles
    by_stage: dict[str, float]  # each one's accuracy
    adapted_scores: Doubles | None = None  # after adapting to each group, if that was tried


def train_classifier(
    sequences: Sequence[Frames],
    labels: Sequence[Any],
    request: Request,
    groups: Sequence[Hashable] | None = None,
    *,
    weights: Doubles | None = None,
    names: Sequence[str] | None = None,
    kind: ParameterKind = USER,
    workers: Workers = None,
    progress: Progress = lambda *_: None,
) -> tuple[TrainedClassifier, HeldOut | None]:
    """Train on sequences that the caller has checked. The classes are the sorted labels.

    `groups`, such as speakers, are held out whole. `weights` must be above 0.
    """
    numbers = {label: number for number, label in enumerate(sorted(set(labels)))}
    if "" in numbers:
        raise InputError(f"sequence {labels.index('')} has an empty label")
    if len(numbers) < 2:
        raise InputError(f"there is only one class, {labels[0]}; a classifier needs two or more")
    targets = np.array([numbers[label] for label in labels], np.int32)
    weights = _weights(targets, weights, request.balances_classes)
    folds, costs = held_out_folds(targets, N_FOLDS, groups), np.ones(len(numbers))
    if request.is_automatic and folds:
        # Training on a few heavy samples only overfits them, so class weights move the decision.
        costs = np.bincount(targets, weights) / np.bincount(targets)
        weights = _weights(targets, weights / costs[targets], False)
    examples = Examples(sequences, list(map(str, numbers)), targets, weights, kind, workers)
    if request.is_automatic and not request.n_symbols:
        examples = examples.without_glitches(
            names or [f"sequence {n}" for n in range(len(targets))]
        )
    apart = groups if _are_groups_apart(folds, groups) else None
    # One thread of BLAS gives the same sums whatever the machine's number of cores.
    with threadpool_limits(1), collected_warnings():  # and dropped: an idle Gaussian does no harm
        trained, held_out = _trained(examples, request, folds, apart, costs, progress)
    if held_out:
        held, counts = targets[held_out.is_held], np.bincount(targets)
        if missed := vanishing_classes(held_out.scores, held, counts):
            rare = listing(examples.classes[n] for n in missed)
            advice = ", or balance the classes" * (not request.balances_classes)
            warn(f"most held-out samples of the rare class {rare} are missed; give more{advice}")
    return trained._replace(labels=list(numbers), kind=kind), held_out


def _are_groups_apart(folds: Sequence[Mask], groups: Sequence[Hashable] | None) -> bool:
    if not groups or not folds:
        return False
    numbers = group_numbers(groups)
    is_seen = np.concatenate([np.isin(numbers[fold], numbers[~fold]) for fold in folds])
    if is_seen.mean() > 0.5:
        warn(
            "no whole group can be held out without losing a class, so the held-out accuracy is "
            "not that on new people; each class needs several groups"
        )
    return bool(is_seen.mean() <= 0.5)


def _trained(
    examples: Examples,
    request: Request,
    folds: list[Mask],
    groups: Sequence[Hashable] | None,
    costs: Doubles,
    progress: Progress,
) -> tuple[TrainedClassifier, HeldOut | None]:
    search = _search_with_view(examples, request, folds, progress)
    said = examples.targets[search.is_held], examples.weights[search.is_held]
    space, linear, is_hopeless = None, np.zeros(0), False
    if request.is_automatic and search.best:
        progress("the score space", 0, 1)
        space, linear = _score_space(examples, request, folds if groups else None, search.folds)
        linear = linear[search.is_held]
        scale = calibrated_scale(linear, said[0], LINEAR_SCALE, said[1])
        space, linear = space.scaled(scale), scale * linear
        bar = HOPELESS_FACTOR * brier_score(linear, *said) + HOPELESS_SLACK
        is_hopeless = search.best.loss > bar
    verdicts, n_steps = [], request.settings.max_iterations
    if is_hopeless and search.best:
        verdicts, n_steps = [search.best], min(N_UNTUNED_ITERATIONS, n_steps)
    else:
        search.try_sizes()
        if request.early_stopping and (verdicts := search.rehearse()):
            n_steps = best_step(verdicts)

    trained = _final_hmms(search, n_steps, verdicts, progress)
    if not verdicts:
        return trained, None
    verdict = verdicts[min(n_steps, len(verdicts) - 1)]
    logits, by_stage = verdict.scale * verdict.scores, {}
    figures = _held_out_evidence(search, verdict)
    hmm_logits, kept = logits, 0.0
    if space:
        by_stage = {"HMMs": logits, "score space": linear}
        hmm_factor, linear_factor = best_factors(logits, linear, *said)
        logits = blended(logits, linear, hmm_factor, linear_factor)
        biases = class_biases(logits, said[0], np.bincount(examples.targets), costs)
        logits += biases or 0
        trained = trained._replace(hmm_factor=hmm_factor, biases=biases)
        if linear_factor:
            # A sample that is left out takes its share of its class's evidence with it.
            kept = linear_factor
            linear_factor /= 1 - 1 / max(float(np.median(np.bincount(examples.targets))), 2)
            trained = trained._replace(score_space=space.scaled(linear_factor))
            figures = with_linear_evidence(figures, linear_factor * linear)
    accuracies = {name: float((x.argmax(axis=1) == said[0]).mean()) for name, x in by_stage.items()}
    held_out = HeldOut(search.is_held, verdicts[0].scores, logits / verdict.scale, accuracies)
    if groups and is_adaptable(trained.classifier.models):
        seen = kept * linear if kept else 0 * hmm_logits
        adaptation, adapted = _group_adaptation(search, verdict, groups, trained.hmm_factor, seen)
        adapted += trained.biases or 0
        if brier_score(adapted, *said) < (1 - ADAPTING_GAIN) * brier_score(logits, *said):
            if adaptation.mean:  # of the final models' own frames
                mean, deviation = usual_moments(trained.corpus(examples.sequences, 1), groups)
                adaptation = adaptation._replace(mean=mean, deviation=deviation)
            size = int(np.median(list(Counter(groups).values())))
            trained = trained._replace(adaptation=adaptation._replace(n_samples=size))
        held_out = held_out._replace(adapted_scores=adapted / verdict.scale)
    return trained._replace(familiarity=Familiarity.of(figures)), held_out


def _group_adaptation(
    search: HmmSearch,
    verdict: Verdict,
    groups: Sequence[Hashable],
    hmm_factor: float,
    linear: Doubles,
) -> tuple[GroupAdaptation, Doubles]:
    """The better way to adapt to held-out groups without their labels, and their logits then."""
    examples, held = search.examples, search.is_held
    said, names = (examples.targets[held], examples.weights[held]), np.array(list(map(str, groups)))

    def tried(normalises: bool) -> tuple[float, GroupAdaptation, Doubles]:
        plan, scores = GroupAdaptation(hmm_factor, 1.0), verdict.scores.copy()
        for fitted, fold in zip(verdict.models, search.folds, strict=True):
            classifier, corpus = fitted.classifier._replace(scale=verdict.scale), fitted.data.corpus
            if normalises:
                # Offsets that call for this mislead the score space, and flatten the HMMs' scale.
                usual = usual_moments(corpus.subset(~fold), names[~fold].tolist())
                plan = GroupAdaptation(default_scale(corpus) / verdict.scale, 0.0, *usual)
            for group in group_masks(names[fold].tolist()):
                rows = np.flatnonzero(fold[held])[group]
                part = corpus.subset(fold).subset(group)
                adapted = plan.scores(
                    classifier, part, linear[rows], search.request.settings.viterbi
                )
                scores[rows] = scores[rows] if adapted is None else adapted
        factors = best_factors(verdict.scale * scores, linear, *said)
        logits = blended(verdict.scale * scores, linear, *factors)
        loss = brier_score(logits, *said) * (1 + NORMALISING_GAIN * normalises)
        return loss, plan._replace(hmm_factor=factors[0], linear_factor=factors[1]), logits

    return min(map(tried, (False, True)), key=lambda trial: trial[0])[1:]


def _search_with_view(
    examples: Examples, request: Request, folds: list[Mask], progress: Progress
) -> HmmSearch:
    lengths = np.array(list(map(len, examples.sequences)))
    views: Sequence[View | None] = [None]
    if request.is_automatic and not request.n_symbols:
        views = candidate_views(examples.sequences[0].shape[1], float(np.median(lengths)))
    work = lengths.sum() / (views[0].step if views[0] else 1) * len(examples.classes)
    is_judged = request.early_stopping or request.chooses_states or request.chooses_mixtures
    affordable = folds[: max(int(MOST_HELD_OUT_WORK / work), 1) * is_judged]
    search = HmmSearch(examples, request, affordable, progress)
    search.try_views(views)
    return search


def _score_space(
    examples: Examples, request: Request, folds: Sequence[Mask] | None, needed: Sequence[Mask]
) -> tuple[ScoreSpace, Doubles]:
    sequences = as_real(examples.sequences, request.n_symbols)
    folds = needed if len(sequences) > MOST_INVERTED else folds
    labels = Labels.of(examples.targets, len(examples.classes), examples.weights, folds)
    n_threads = examples.workers if isinstance(examples.workers, int) else None
    return train_score_space(sequences, labels, n_threads)


def _final_hmms(
    search: HmmSearch, n_steps: int, verdicts: Sequence[Verdict], progress: Progress
) -> TrainedClassifier:
    progress("ML training", 0, 1)
    request, fitted = search.request, search.final()
    ml = classifier = fitted.classifier
    history = [Step("ml", number, value) for number, value in enumerate(fitted.history)]
    settings, data = search.settings(fitted, n_steps), fitted.data
    if request.criterion != "ml":
        for step in train_discriminatively(ml, data.corpus, fitted.floors, settings):
            progress(f"{settings.criterion} training", step.number, n_steps)
            checked = verdicts[step.number].accuracy if step.number < len(verdicts) else None
            figures = step.training.objective, step.training.accuracy, checked
            history.append(Step(settings.criterion, step.number, *figures))
            classifier = step.best
    if verdicts:
        classifier = classifier._replace(scale=verdicts[min(n_steps, len(verdicts) - 1)].scale)
        ml = ml._replace(scale=verdicts[0].scale)
    start = None if request.criterion == "ml" else ml
    details = settings.viterbi, request.topology, history
    return TrainedClassifier(classifier, [], data.offset, start, *details, view=data.view)


def _held_out_evidence(search: HmmSearch, verdict: Verdict) -> Doubles:
    rows, figures = [], []
    for fitted, fold in zip(verdict.models, search.folds, strict=True):
        rows.append(np.flatnonzero(fold))
        scores = verdict.scores[fold[search.is_held]]
        figures.append(evidence(fitted.classifier.models, fitted.data.corpus.subset(fold), scores))
    return np.concatenate(figures)[np.argsort(np.concatenate(rows))]


def _weights(targets: Indices, given: Doubles | None, balances: bool) -> Doubles:
    weights = np.ones(len(targets)) if given is None else given
    if balances:
        weights = weights / np.bincount(targets, weights)[targets]
    is_even = np.ptp(weights) <= 1e-9 * weights.max()
    return np.ones(len(targets)) if is_even else weights / weights.mean()
