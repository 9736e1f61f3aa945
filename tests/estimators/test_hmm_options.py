"""Models that end anywhere, against enumerated paths, SciPy's densities and plain counts."""

import itertools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp
from sklearn.pipeline import make_pipeline

from pyhmmk import HMM, Deltas, InputError
from pyhmmk.dense import series
from pyhmmk.io import HmmArrays
from pyhmmk.kernels import dense
from pyhmmk.kernels.scoring import instruction_sets

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FAMILIES = ["diag", "full", "poisson", "symbols"]


@pytest.fixture(params=instruction_sets())
def variant(request, monkeypatch):
    monkeypatch.setenv("PYHMMK_SIMD", request.param)
    dense.choose_variant()
    yield
    monkeypatch.undo()
    dense.choose_variant()


def random_model(rng, family, n_states=3, n_mix=1, is_ordered=False):
    def shares(*shape):
        return rng.dirichlet(np.ones(shape[-1]), shape[:-1])

    moves = shares(n_states, n_states) + np.eye(n_states)
    moves = np.triu(moves) if is_ordered else moves
    chain = shares(n_states), moves / moves.sum(axis=1, keepdims=True)
    if family == "symbols":
        return HMM.from_arrays(HmmArrays(*chain, shares(n_states, 4)))
    means, roots = rng.uniform(1, 6, (n_states, n_mix, 3)), rng.normal(size=(n_states, n_mix, 3, 3))
    spreads = {"diag": rng.uniform(0.5, 2, means.shape), "full": roots @ roots.mT + np.eye(3)}
    return HMM.from_arrays(HmmArrays(*chain, shares(n_states, n_mix), means, spreads.get(family)))


def log_output(arrays, state, frame):
    if arrays.means is None:
        return 0.0 if np.isnan(frame).any() else np.log(arrays.weights[state, int(frame.item())])
    if not (seen := ~np.isnan(frame)).any():
        return 0.0
    logs = []
    for number, mean in enumerate(arrays.means[state]):
        if arrays.covariances is None:
            logs.append(stats.poisson.logpmf(frame[seen], mean[seen]).sum())
        else:
            spread = arrays.covariances[state, number]
            matrix = (spread if spread.ndim == 2 else np.diag(spread))[np.ix_(seen, seen)]
            logs.append(stats.multivariate_normal.logpdf(frame[seen], mean[seen], matrix))
    return logsumexp(logs, b=arrays.weights[state])


def enumerated(model, X):
    """The log likelihood, the best path and each frame's posteriors."""
    arrays, states = model.arrays_, range(model.n_states)
    outputs = np.array([[log_output(arrays, state, frame) for state in states] for frame in X])
    paths = np.array(list(itertools.product(states, repeat=len(X))))
    with np.errstate(divide="ignore"):
        moves = np.log(arrays.transitions[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    scores = np.log(arrays.start[paths[:, 0]]) + moves + outputs[range(len(X)), paths].sum(axis=1)
    shares = np.exp(scores - (total := logsumexp(scores)))
    return total, paths[scores.argmax()], np.tensordot(shares, paths[..., None] == states, 1)


@pytest.mark.usefixtures("variant")
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("n_states", "length"), [(2, 7), (3, 6), (5, 4), (11, 3), (19, 3)])
def test_missing_values_and_filtering_equal_enumerated_paths(rng, family, n_states, length):
    model = random_model(rng, family, n_states, 1 + n_states % 2, is_ordered=n_states == 5)
    X = model.sample(length, 0)[0].reshape(length, -1).astype(float)
    X[1] = X[-1, -1] = np.nan
    model.set_params(missing="marginalise")
    total, path, posteriors = enumerated(model, X)
    assert_allclose(model.score(X), total, rtol=1e-9)
    assert_array_equal(model.predict(X), path)
    assert_allclose(model.predict_proba(X), posteriors, atol=1e-9)
    filtered = [enumerated(model, X[:end])[2][-1] for end in range(1, length + 1)]
    assert_allclose(model.filter(X), filtered, atol=1e-9)
    assert_allclose(model.filter(X[2:], previous=filtered[1]), filtered[2:], atol=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("is_ordered", [False, True])
def test_results_do_not_depend_on_blocks_or_threads(rng, monkeypatch, family, is_ordered):
    truth = random_model(rng, family, is_ordered=is_ordered)
    X = [truth.sample(length, length)[0] for length in (90, 3, 4, 1, 41)]

    def results(n_jobs):
        model = HMM(**truth.get_params() | {"initial": truth.arrays_, "max_iter": 2})
        model.set_params(n_jobs=n_jobs).fit(X)
        tables = *model.predict(X), *model.predict_proba(X), *model.filter(X), model.transitions_
        return np.concatenate([model.score_samples(X), *map(np.ravel, tables)])

    whole = results(1)
    monkeypatch.setattr(series, "BLOCK_VALUES", 0)
    monkeypatch.setattr(series, "LEAST_BLOCK_FRAMES", 8)
    assert_allclose(results(1), whole, atol=1e-7)
    assert_array_equal(results(1), results(3))


def test_an_outlier_does_not_underflow():
    moves = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]])
    means, ones = np.array([0.0, 50, 100])[:, None, None], np.ones((3, 1))
    model = HMM.from_arrays(HmmArrays(np.full(3, 1 / 3), moves, ones, means, ones[..., None]))
    X = np.array([[0.0], [100], [50], [0], [1e4], [0]])
    total, _, posteriors = enumerated(model, X)
    assert_allclose(model.score(X), total)
    assert_allclose(model.predict_proba(X), posteriors, atol=1e-6)


@pytest.mark.parametrize("covariance", ["diag", "full", "tied", "spherical"])
def test_known_states_give_the_plain_estimates(rng, covariance):
    X, states = random_model(rng, "full").sample(500, 0)
    model = HMM(covariance=covariance).fit(X, states=states)
    parts, counts = [X[states == state].astype(float) for state in range(3)], np.zeros((3, 3))
    np.add.at(counts, (states[:-1], states[1:]), 1)
    matrices = np.array([np.cov(part.T, bias=True) for part in parts])
    variances = matrices.diagonal(axis1=1, axis2=2)
    expected = {
        "diag": variances,
        "full": matrices,
        "tied": [np.average(matrices, 0, np.bincount(states))] * 3,
        "spherical": variances.mean(axis=1, keepdims=True).repeat(3, axis=1),
    }
    assert_allclose(model.means_[:, 0], [part.mean(axis=0) for part in parts], atol=1e-6)
    assert_allclose(model.covariances_[:, 0], expected[covariance], atol=1e-6)
    assert_allclose(model.transitions_, counts / counts.sum(axis=1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_training_with_gaps_climbs_past_the_truth(rng, family):
    truth = random_model(rng, family).set_params(missing="marginalise")
    X = truth.sample(1500, 0)[0].astype(float)
    X[rng.random(X.shape) < 0.2] = np.nan
    model = HMM(**truth.get_params()).fit(X)
    assert np.diff(model.history_).min() > -1e-6 and model.score(X) > truth.score(X) - 2


def test_a_weight_of_two_is_a_second_copy_and_fixed_parameters_stay(rng):
    truth = random_model(rng, "diag")
    X = [truth.sample(60, seed)[0] for seed in range(3)]
    model = HMM(initial=truth.arrays_, fixed=["means"], max_iter=3)
    weighted = model.fit(X, sample_weight=[2, 1, 0]).arrays_
    copied = model.fit([X[0], X[0], X[1]]).arrays_
    assert_allclose(weighted.covariances, copied.covariances, atol=1e-4)
    assert_allclose(weighted.transitions, copied.transitions, atol=1e-4)
    assert_array_equal(copied.means, truth.means_)
    assert abs(copied.covariances - truth.covariances_).max() > 0.1


def test_counts_do_not_collapse_a_gaussian(rng):
    X = rng.poisson(np.repeat([0.2, 6, 0.2, 6], 150)).astype(float)
    model = HMM(3).fit(X)
    assert model.covariances_.min() > 0.1 and model.score(X) < 0


def test_criteria_count_parameters_and_the_stationary_distribution_stays(rng):
    model = random_model(rng, "full")
    X = model.sample(100, 0)[0]
    n_parameters = 2 + 6 + 9 + 18
    assert_allclose(model.aic(X), 2 * n_parameters - 2 * model.score(X))
    assert_allclose(model.bic(X), np.log(100) * n_parameters - 2 * model.score(X))
    assert_allclose(model.stationary_ @ model.transitions_, model.stationary_)
    assert_allclose(model.stationary_.sum(), 1)


def test_follows_scikit_learn(rng):
    pandas = pytest.importorskip("pandas")
    X = pandas.DataFrame(random_model(rng, "diag").sample(200, 0)[0], columns=list("abc"))
    model = HMM().fit(X, np.ones(200))
    assert model.score(X[list("cab")]) == model.score(X) == HMM(n_jobs=-2).fit(X).score(X)
    assert model.score(X, [150, 50]) == model.score(X, lengths=[150, 50]) != model.score(X)
    assert make_pipeline(Deltas(), HMM()).fit(X).predict(X).shape == (200,)
    with pytest.raises(InputError, match="c"):
        model.score(X.rename(columns={"c": "d"}))


def test_fit_holds_no_copy_of_the_data(rng):
    X = rng.normal(size=(400_000, 6)) + rng.integers(3, size=(4000, 1)).repeat(100, axis=0)
    tracemalloc.start()
    HMM(max_iter=2, n_jobs=1).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


@pytest.mark.parametrize("fault", ["far regime", "outlier", "offset", "mask"])
def test_regimes_survive_awkward_values(rng, fault):
    truth = np.repeat([0, 1, 0, 1], 60)
    X = rng.normal(truth * (1e4 if fault == "far regime" else 6), 1) + 1e9 * (fault == "offset")
    X[30] += 99999 * (fault in ("outlier", "mask"))
    X = np.ma.masked_greater(X, 100) if fault == "mask" else X
    model = HMM(2 + (fault == "outlier"), missing="marginalise").fit(X)
    states = model.predict(X)
    assert ((states == states[-1]) == truth).all()
    assert_allclose(model.covariances_[states[[0, -1]]], 1, atol=0.4)


@pytest.mark.parametrize("covariance", ["diag", "full", "tied", "spherical"])
def test_a_saved_model_counts_as_many_parameters(rng, tmp_path, covariance):
    model = HMM(2, covariance=covariance).fit(rng.normal(size=(90, 2)))
    model.save(tmp_path / "hmm")
    assert HMM.load(tmp_path / "hmm").n_parameters_ == model.n_parameters_
