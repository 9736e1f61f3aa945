import numpy as np
import pytest
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

from pyhmmk import InputError, LargeMarginGMM


@parametrize_with_checks([LargeMarginGMM(max_iter=3)])
def test_scikit_learns_conventions(estimator, check):
    check(estimator)


def test_it_beats_gaussians_on_skewed_classes(rng):
    y = np.arange(4000) % 2
    X = rng.lognormal(size=(4000, 2)) + 0.8 * y[:, None]
    train, test = (X[:2000], y[:2000]), (X[2000:], y[2000:])
    gaussians = QuadraticDiscriminantAnalysis().fit(*train).score(*test)
    assert LargeMarginGMM().fit(*train).score(*test) > gaussians + 0.03


def test_more_components_follow_a_boundary_that_is_not_quadratic(rng):
    y = np.arange(600) % 4
    X, labels = 4.0 * y[:, None] + rng.normal(0, 0.7, (600, 2)), np.array(["a", "b"])[y % 2]
    assert LargeMarginGMM(1).fit(X, labels).score(X, labels) < 0.8
    assert LargeMarginGMM(2).fit(X, labels).score(X, labels) > 0.98


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name, value, cause",
    [
        ("n_mix", 1.5, "n_mix"),
        ("learning_rate", -1, "above 0"),
        ("learning_rate", 1e30, "diverged"),
    ],
)
def test_unusable_parameters_are_refused(rng, name, value, cause):
    with pytest.raises(InputError, match=cause):
        LargeMarginGMM(**{name: value}).fit(rng.normal(size=(40, 2)), np.arange(40) % 2)
