import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from pyhmmk import HMM, InputError, InputWarning, from_hmmlearn, to_hmmlearn
from pyhmmk.io import HmmArrays

STICKY = np.array([[0.95, 0.03, 0.02], [0.02, 0.95, 0.03], [0.04, 0.02, 0.94]])
START, ONE = np.full(3, 1 / 3), np.ones((3, 1))
OUTPUTS = np.array([[0.7, 0.1, 0.1, 0.1], [0.1, 0.6, 0.2, 0.1], [0.1, 0.1, 0.2, 0.6]])
KNOWN = {
    "levels": HmmArrays(START, STICKY, ONE, np.array([0.0, 3, 100])[:, None, None], ONE[..., None]),
    "spreads": HmmArrays(
        START, STICKY, ONE, 0 * ONE[..., None], np.array([1.0, 9, 81])[:, None, None]
    ),
    "symbols": HmmArrays(START, STICKY, OUTPUTS),
    "cycle": HmmArrays(START, np.roll(STICKY, 1, axis=1), OUTPUTS),
}


@pytest.mark.parametrize("name", KNOWN)
def test_recovers_a_known_model_from_one_sequence(name):
    truth = HMM.from_arrays(KNOWN[name])
    X, _ = truth.sample(6000, random_state=1)
    model = clone(truth).fit(X)
    assert model.converged_ and model.score(X) > truth.score(X)
    assert_allclose(model.history_[-1], model.score(X), rtol=0, atol=0.1)
    orders = map(list, itertools.permutations(range(3)))
    assert min(abs(model.transitions_[o][:, o] - truth.transitions_).max() for o in orders) < 0.03


def test_linear_model_decodes_short_sequences_and_survives_a_file(rng, tmp_path):
    X = [np.repeat([0.0, 5, 10, 15], 6)[:, None] + rng.normal(0, 0.3, (24, 2)) for _ in range(9)]
    model = HMM(4, topology="linear", covariance="full").fit(X)
    assert_array_equal(model.decode(X[0]), np.repeat(range(4), 6))
    short = [X[0][:1], X[0][::12]]
    assert [path.shape for path in model.decode(short)] == [(1,), (2,)]
    assert_allclose(model.posteriors(short)[1], [[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]], atol=1e-9)
    assert model.sample(random_state=0)[1][-1] == 3
    model.save(tmp_path / "hmm")
    stacked = clone(model).fit(np.vstack(X), lengths=[24] * 9)
    for copy in (HMM.load(tmp_path / "hmm"), pickle.loads(pickle.dumps(model)), stacked):
        assert copy.topology == "linear"
        assert_allclose(copy.score_samples(X), model.score_samples(X), rtol=0, atol=1e-3)


def test_labels_survive_a_file(tmp_path):
    X = ["sun"] * 30 + ["pluie é"] * 30
    model = HMM(2, symbols="auto").fit(X)
    model.save(tmp_path / "hmm")
    loaded = HMM.load(tmp_path / "hmm")
    assert_allclose(loaded.score(X), model.score(X), rtol=0, atol=0.02)
    assert set(loaded.sample(500, 0)[0]) == set(X)
    with pytest.raises(InputError, match="frame 1 is 'snow'"):
        loaded.score(["sun", "snow"])


@pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning")
@pytest.mark.parametrize("topology", ["ergodic", "linear", "left-right"])
@pytest.mark.parametrize("X", [np.ones((1, 2)), np.full((30, 2), 1e6), np.arange(4.0)])
def test_scant_data_gives_finite_models(topology, X):
    assert np.isfinite(HMM(5, 2, topology).fit(X).score(X))


def test_reports_trouble(rng):
    X = rng.normal(size=(200, 1))
    with pytest.warns(ConvergenceWarning):
        assert not HMM(3, max_iter=1).fit(X).converged_
    with pytest.raises(InputError, match="lengths"):
        HMM().fit(X, [100, 99])
    X[7] = np.nan
    with pytest.raises(InputError, match="sequence 0, frame 7"):
        HMM().fit(X)


@pytest.fixture
def peer():
    return pytest.importorskip("hmmlearn.hmm")


@pytest.mark.parametrize(
    ("family", "covariance"),
    [
        ("CategoricalHMM", None),
        ("PoissonHMM", None),
        *itertools.product(["GaussianHMM", "GMMHMM"], ["diag", "full", "tied", "spherical"]),
    ],
)
def test_agrees_with_hmmlearn(peer, rng, family, covariance):
    X = rng.normal(size=(200, 4)) + np.repeat(rng.normal(0, 1.5, (10, 4)), 20, axis=0)
    X = X if covariance else rng.integers(5, size=(200, 1 + (family == "PoissonHMM")))
    options = {"covariance_type": covariance} if covariance else {}
    options |= {"n_mix": 2} if family == "GMMHMM" else {}
    theirs, lengths = (
        getattr(peer, family)(3, n_iter=2, random_state=0, **options).fit(X),
        [150, 50],
    )
    ours = from_hmmlearn(theirs)
    for other in (theirs, to_hmmlearn(ours)):
        assert_allclose(ours.score(X, lengths=lengths), other.score(X, lengths), rtol=1e-6)
        assert_allclose(ours.posteriors(X, lengths), other.predict_proba(X, lengths), atol=1e-4)
        best, path = other.decode(X, lengths)
        assert_allclose(ours.score_samples(X, lengths, viterbi=True).sum(), best, rtol=1e-6)
        assert_array_equal(ours.decode(X, lengths), path)


def test_dropping_an_exit_warns(peer):
    arrays = HmmArrays([1, 0], [[0.5, 0.5], [0, 0.5]], OUTPUTS[:2], exits=[0, 0.5])
    with pytest.warns(InputWarning, match="no exit state"):
        assert_allclose(to_hmmlearn(HMM.from_arrays(arrays)).transmat_, [[0.5, 0.5], [0, 1]])


def test_exits_that_happen_to_be_equal_are_kept_and_scored():
    model = HMM.from_arrays(
        HmmArrays(START, 0.7 * STICKY, ONE, 0 * ONE[..., None], ONE[..., None], np.full(3, 0.3))
    )
    assert_allclose(model.exits_, 0.3, rtol=1e-9)
    expected = -25 * np.log(2 * np.pi) + 49 * np.log(0.7) + np.log(0.3)
    assert_allclose(model.score(np.zeros(50)), expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["tol", "variance_floor", "n_jobs"])
def test_a_parameter_of_the_wrong_type_is_named(name):
    with pytest.raises(InputError, match=name):
        HMM(**{name: "auto"}).fit(np.arange(9.0))
