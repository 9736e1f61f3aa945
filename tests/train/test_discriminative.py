from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from engine_support import FAMILIES, hmm_score, ml_classifier, overlapping_classes, state_scores
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.decode.classify import class_numbers
from pyhmmk.model.statistics import GaussianSums
from pyhmmk.model.topology import FREE_EXIT, with_free_ending
from pyhmmk.train.discriminative.ascent import GIVEN, AscentSettings
from pyhmmk.train.discriminative.classes import train_discriminatively, with_lambda
from pyhmmk.train.discriminative.criteria import ConditionalLikelihood, Margin
from pyhmmk.train.discriminative.cross_validation import cross_validate_lambda
from pyhmmk.train.discriminative.ebw import least_smoothing
from pyhmmk.train.discriminative.statistics import gather_statistics, performance
from pyhmmk.train.ml.distributions import (
    prior_rows,
    ratio,
    transition_rows,
    weight_rows,
    with_transitions,
)


def plain_objective(classifier, sequences, targets, criterion, viterbi):
    """Equations 3.13 and 3.40 of the thesis, in float64."""
    models, total = classifier.models, 0
    ends = np.cumsum([len(x) for x in sequences])
    tables = np.split(state_scores(models, np.concatenate(sequences)), ends[:-1])
    for table, true in zip(tables, targets, strict=True):
        scores = np.log(classifier.priors) + [
            hmm_score(models, c, table, viterbi) for c in range(3)
        ]
        if isinstance(criterion, ConditionalLikelihood):
            total += criterion.scale * scores[true] - logsumexp(criterion.scale * scores)
        else:
            rival = logsumexp(criterion.eta * np.delete(scores, true)) / criterion.eta
            y = np.exp(criterion.lambda_ * (scores[true] - rival))
            total += np.log(y + 0.5 if y <= 1 else 2 - (y - 2) ** 2 / 2 if y < 2 else 2)
    return total


@pytest.mark.parametrize("viterbi", [False, True])
@pytest.mark.parametrize("criterion", [ConditionalLikelihood(0.3), Margin(0.15, 2.0)])
@pytest.mark.parametrize("family", FAMILIES)
def test_statistics_equal_finite_differences(rng, family, criterion, viterbi):
    sequences, labels = overlapping_classes(rng, family)
    classifier, corpus, _ = ml_classifier(sequences, labels, family)
    models = classifier.models
    keep = np.arange(len(corpus)) % 10 == 0
    corpus, sequences = corpus.subset(keep), sequences[::10]
    targets = class_numbers(corpus, classifier.classes)
    result = gather_statistics(classifier, corpus, targets, criterion, viterbi=viterbi)
    for_, against = result.numerator.statistics, result.denominator.statistics

    def with_models(**pools):
        return classifier._replace(models=replace(models, **pools))

    # For each kind of parameter: its gradient, and the classifier after a move along it.
    kinds = [
        (
            result.numerator.class_counts - result.denominator.class_counts,
            lambda move: classifier._replace(priors=classifier.priors * np.exp(move)),
        ),
        (
            for_.transition_counts - against.transition_counts,
            lambda move: classifier._replace(
                models=with_transitions(models, models.flat_transitions * np.exp(move))
            ),
        ),
        (
            for_.component_counts - against.component_counts,
            lambda move: with_models(component_weight=models.component_weight * np.exp(move)),
        ),
    ]
    if family != "discrete":
        sums = for_.gaussian_sums(models) - against.gaussian_sums(models)
        spreads = models.gaussian_spreads()
    if family == "diag":
        kinds += [
            (sums.first / spreads, lambda move: with_models(means=models.means + move)),
            (
                (sums.second / spreads - sums.counts[:, None]) / 2,
                lambda move: with_models(variances=models.variances * np.exp(move)),
            ),
        ]
    elif family == "full":
        kinds += [
            (
                np.einsum("gij,gj->gi", models.precisions, sums.first),
                lambda move: with_models(means=models.means + move),
            ),
            (
                (sums.counts[:, None, None] * spreads - sums.second) / 2,
                lambda move: with_models(precisions=models.precisions + (move + move.mT) / 2),
            ),
        ]

    def objective(candidate):
        return plain_objective(candidate, sequences, targets, criterion, viterbi)

    assert_allclose(result.performance.objective_sum, objective(classifier), atol=1e-4)
    for gradient, moved in kinds:
        direction = rng.normal(size=gradient.shape)
        slope = (objective(moved(1e-6 * direction)) - objective(moved(-1e-6 * direction))) / 2e-6
        assert abs(slope) > 1e-3
        assert_allclose(criterion.slope * (gradient * direction).sum(), slope, rtol=1e-3, atol=1e-4)


def parameters(classifier):
    models = classifier.models
    return {
        "p": classifier.priors,
        "t": models.flat_transitions,
        "m": models.means,
        "v": np.append(models.variances, models.precisions),
        "w": models.component_weight,
    }


@pytest.mark.parametrize("criterion", ["cll", "margin"])
@pytest.mark.parametrize(
    ("family", "flags"),
    [(f, kind) for f in FAMILIES for kind in ["p", "t", "w", "ptmvw", *"mv" * (f != "discrete")]],
)
def test_every_step_and_every_kind_of_parameter_raises_the_objective(rng, family, flags, criterion):
    classifier, corpus, floors = ml_classifier(*overlapping_classes(rng, family), family)
    settings = AscentSettings(criterion, flags=flags, max_iterations=4, tolerance=0)
    steps = list(train_discriminatively(classifier, corpus, floors, settings))
    assert len(steps) == 5
    assert all(b.training.objective > a.training.objective for a, b in pairwise(steps))
    before, after = parameters(steps[0].best), parameters(steps[-1].best)
    for letter, values in before.items():
        assert np.array_equal(values, after[letter]) == (letter not in flags or not values.size)
    models = steps[-1].best.models
    assert_allclose(np.bincount(models.component_mixture, models.component_weight), 1, rtol=1e-9)
    assert_allclose([matrix[:-1].sum(axis=1) for matrix in models.transitions], 1, rtol=1e-9)
    assert np.array_equal(after["t"] > 0, before["t"] > 0)


@pytest.mark.parametrize("criterion", ["cll", "margin"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_thesis_rule_raises_the_objective(rng, family, criterion):
    classifier, corpus, floors = ml_classifier(*overlapping_classes(rng, family), family)
    settings = AscentSettings(criterion, "thesis", max_iterations=5)
    first, *_, last = train_discriminatively(classifier, corpus, floors, settings)
    assert last.training.objective > first.training.objective


@pytest.mark.parametrize("is_full", [False, True])
def test_least_smoothing_is_where_covariances_turn_positive(rng, is_full):
    x, weights = rng.normal(size=(20, 6, 4)), rng.normal(size=(20, 6)) - 0.5
    spreads = rng.uniform(0.5, 2, (20, 4, 1)) * np.eye(4)
    second = np.einsum("gt,gti,gtj->gij", weights, x, x)
    first, counts = np.einsum("gt,gti->gi", weights, x), weights.sum(axis=1)
    kept = (lambda m: m) if is_full else (lambda m: np.einsum("gii->gi", m))
    least = least_smoothing(GaussianSums(counts, first, kept(second)), kept(spreads))

    def is_positive(d):
        n = (counts + d)[:, None, None]
        new = (second + d[:, None, None] * spreads) / n - first[..., None] * first[:, None] / n**2
        lowest = np.linalg.eigvalsh(new)[:, 0] if is_full else kept(new).min(axis=1)
        return (lowest > 0) & (counts + d > 0)

    assert is_positive(least * 1.001 + 1e-9).all()
    assert not is_positive(least * (0.499 if is_full else 0.999))[least > 0.01].any()


def test_a_free_ending_stays_fixed(rng):
    classifier, corpus, floors = ml_classifier(*overlapping_classes(rng))
    classifier = classifier._replace(models=with_free_ending(classifier.models))
    *_, last = train_discriminatively(classifier, corpus, floors, AscentSettings(max_iterations=3))
    assert not np.array_equal(last.best.models.flat_transitions, classifier.models.flat_transitions)
    for matrix in last.best.models.transitions:
        assert (matrix[1:-1, -1] == FREE_EXIT).all()


def test_held_out_data_keeps_the_best_step_and_stops(rng):
    sequences, labels = overlapping_classes(rng)
    classifier, corpus, floors = ml_classifier(sequences[::2], labels[::2], size=(3, 3))
    held_out = Corpus.from_arrays(sequences[1::2], labels[1::2])
    settings = AscentSettings("cll", max_iterations=100, patience=3, tolerance=0)
    steps = list(train_discriminatively(classifier, corpus, floors, settings, held_out))
    assert steps[-1].number == steps[-1].best_number + 3
    decisions = steps[-1].best.scores(held_out).argmax(axis=1)
    n_correct = (decisions == class_numbers(held_out, classifier.classes)).sum()
    assert n_correct == max(step.held_out.n_correct for step in steps)


def test_cross_validation_does_not_score_on_its_training_folds(rng):
    sequences, labels = overlapping_classes(rng, counts=(30, 30, 30))
    classifier, corpus, floors = ml_classifier(sequences, rng.permutation(labels).tolist())
    *_, fitted = train_discriminatively(classifier, corpus, floors, AscentSettings())
    trials = cross_validate_lambda(classifier, corpus, floors, AscentSettings(), [0.02, 0.1])
    assert [trial.lambda_ for trial in trials] == [0.02, 0.1]
    assert fitted.training.accuracy > 0.7 > 0.55 > max(trial.accuracy for trial in trials)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_thesis_normalises_each_sequences_gradient(rng, family):
    classifier, corpus, _ = ml_classifier(*overlapping_classes(rng, family), family)
    corpus = corpus.subset(np.arange(len(corpus)) % 5 == 0)
    models, criterion = classifier.models, Margin(0.02)
    targets = class_numbers(corpus, classifier.classes)
    tables = prior_rows(classifier.priors), transition_rows(models, True), weight_rows(models)
    expected = 0
    for n in range(len(corpus)):
        alone = corpus.subset(np.arange(len(corpus)) == n)
        _, for_, against, *_ = gather_statistics(classifier, alone, targets[[n]], criterion)
        if not (s := for_.class_counts.sum()):
            continue
        nets = (
            for_.class_counts - against.class_counts,
            for_.statistics.transition_counts - against.statistics.transition_counts,
            for_.statistics.component_counts - against.statistics.component_counts,
        )
        parts = []
        for rows, net in zip(tables, nets, strict=True):
            slopes = rows.is_free * ratio(net / s, rows.probabilities)
            parts.append(slopes / np.maximum(rows.sums(abs(slopes)), 1))
        expected += s * np.concatenate(parts)
    found = gather_statistics(classifier, corpus, targets, criterion, thesis=True)
    assert abs(expected).max() > 1  # which normalising the sum could not give
    assert_allclose(found.slopes, expected, atol=1e-6)


@pytest.mark.parametrize("thesis", [False, True])
@pytest.mark.parametrize("criterion", [ConditionalLikelihood(0.1), Margin(0.02)])
def test_a_weight_counts_as_copies(rng, criterion, thesis):
    sequences, labels = overlapping_classes(rng)
    classifier, corpus, _ = ml_classifier(sequences, labels)
    counts = rng.integers(3, size=len(corpus))
    targets, rows = class_numbers(corpus, classifier.classes), np.arange(len(corpus)).repeat(counts)
    weighted = replace(corpus, weights=1.0 * counts)
    copies = Corpus.from_arrays([sequences[n] for n in rows])
    found = gather_statistics(classifier, weighted, targets, criterion, thesis=thesis)
    expected = gather_statistics(classifier, copies, targets[rows], criterion, thesis=thesis)
    total = pytest.approx(expected.performance.objective_sum)
    assert found.performance.objective_sum == total
    assert performance(classifier, weighted, targets, criterion, True).objective_sum == total
    for side, other in zip(found[1:3], expected[1:3], strict=True):
        assert_allclose(side.statistics.first, other.statistics.first, atol=1e-2)


def start_of(classifier, corpus, floors, **settings):
    settings = AscentSettings(**{"widen": True, **settings})
    return next(train_discriminatively(classifier, corpus, floors, settings)).best


@pytest.mark.parametrize("family", ["diag", "full"])
def test_widening_adds_twice_the_covariance_of_whole_sequences(rng, family):
    sequences, labels = overlapping_classes(rng, family)
    classifier, corpus, floors = ml_classifier(sequences, labels, family)
    # Gaussians that are all alike are all typical, so only the addition widens them.
    models = classifier.models
    units = np.broadcast_to(np.eye(3), (len(models.precisions), 3, 3))
    models = replace(models, variances=np.ones_like(models.variances), precisions=units.copy())
    counts = rng.integers(3, size=len(corpus))
    start = start_of(
        classifier._replace(models=models), replace(corpus, weights=1.0 * counts), floors
    )
    means = np.repeat([x.mean(axis=0) for x in sequences], counts, axis=0)
    labels = np.repeat(labels, counts)
    offsets = np.concatenate([means[labels == c] - means[labels == c].mean(axis=0) for c in "abc"])
    expected = np.eye(3) + 2 * offsets.T @ offsets / len(offsets)
    for spread in start.models.gaussian_spreads():
        # Floors hold in every direction, which may lift a matrix a little more.
        assert_allclose(spread, expected if family == "full" else np.diag(expected), atol=0.1)


@pytest.mark.parametrize(
    "settings", [{"update": "thesis"}, {"criterion": "cll"}, {"flags": "m"}, {"max_iterations": 0}]
)
def test_some_settings_leave_the_variances_unwidened(rng, settings):
    classifier, corpus, floors = ml_classifier(*overlapping_classes(rng))
    start = start_of(classifier, corpus, floors, **settings)
    assert_allclose(start.models.variances, classifier.models.variances)


def test_the_margin_widens_to_twice_the_median_lead_and_never_narrows(rng):
    sequences, labels = overlapping_classes(rng, counts=(41, 25, 15))
    settings = AscentSettings(flags="m", widen=True)
    trained = ml_classifier(sequences, labels)
    plain = 0.4 / trained[1].lengths.mean()
    assert with_lambda(*trained, settings).lambda_ == pytest.approx(plain)

    apart = [x + 5 * "abc".index(label) for x, label in zip(sequences, labels, strict=True)]
    classifier, corpus, _ = trained = ml_classifier(apart, labels)
    ranked = np.sort(classifier.scores(corpus))
    wide = np.log(2) / (2 * np.median(ranked[:, -1] - ranked[:, -2]))
    assert with_lambda(*trained, settings).lambda_ == pytest.approx(wide, rel=1e-4)
    assert wide < plain
    assert with_lambda(*trained, settings._replace(lambda_=0.3)).lambda_ == 0.3


def test_held_out_data_may_keep_the_models_from_before_widening(rng):
    # The classes differ only in their variance, which widening evens out.
    sequences = [rng.normal(0, sd, (10, 2)).astype(np.float32) for sd in [1, 0.5] * 40]
    classifier, corpus, floors = ml_classifier(sequences, list("ab" * 40), size=(1, 1))
    settings = AscentSettings(widen=True, max_iterations=1)
    *_, last = train_discriminatively(classifier, corpus, floors, settings, corpus)
    assert last.best_number == GIVEN
    assert last.best.models is classifier.models
