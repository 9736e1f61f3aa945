import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyhmmk.train import least_squares
from pyhmmk.train.least_squares import BIAS, PENALTIES, Labels, best_penalty, fit_least_squares

N_SAMPLES = 30
FOLDS = [np.arange(N_SAMPLES) % 4 == fold for fold in range(4)]


def problem(rng, width, folds):
    targets = rng.integers(3, size=N_SAMPLES)
    features = (rng.normal(size=(N_SAMPLES, width)) + rng.normal(size=(3, width))[targets]) / 4
    return features.astype(np.float32), Labels.of(targets, 3, rng.uniform(1, 6, N_SAMPLES), folds)


def refitted(features, labels, penalty, is_held):
    """Every sample's scores, from the normal equations of those that are not held."""
    rows = np.c_[features, np.ones(len(features))]
    weighted = rows.T * labels.weights * ~is_held
    penalties = np.diag([penalty] * features.shape[1] + [penalty / BIAS])
    return rows @ np.linalg.solve(weighted @ rows + penalties, weighted @ labels.signs)


def held_out(features, labels, penalty):
    folds = labels.folds or np.eye(N_SAMPLES, dtype=bool)
    return sum(refitted(features, labels, penalty, fold) * fold[:, None] for fold in folds)


@pytest.mark.parametrize("width", [5, 50])
@pytest.mark.parametrize(("folds", "most_inverted"), [(None, 99), (FOLDS, 99), (FOLDS, 9)])
def test_held_out_scores_equal_refitting(rng, monkeypatch, width, folds, most_inverted):
    monkeypatch.setattr(least_squares, "MOST_INVERTED", most_inverted)
    features, labels = problem(rng, width, folds)
    weights, biases, scores = fit_least_squares(features, labels, 0.3)
    assert_allclose(scores, held_out(features, labels, 0.3), atol=1e-3)
    whole = refitted(features, labels, 0.3, np.zeros(N_SAMPLES, bool))
    assert_allclose(features @ weights + biases, whole, atol=1e-3)


@pytest.mark.parametrize("folds", [None, FOLDS])
def test_the_penalty_has_the_least_held_out_hinge_loss(rng, folds):
    features, labels = problem(rng, 12, folds)
    margins = np.array([held_out(features, labels, x) * labels.signs for x in PENALTIES])
    losses = ((1 - margins).clip(0) ** 2).sum(axis=2) @ labels.weights / N_SAMPLES
    expected = losses.min(), PENALTIES[losses.argmin()]
    assert_allclose(best_penalty(features @ features.T, labels), expected, rtol=1e-4)
