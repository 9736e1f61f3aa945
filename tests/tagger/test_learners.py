"""The learners against enumerated paths, a general QP solver and plain NumPy."""

import math
import tracemalloc
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag

from pyhmmk.errors import InputError, InputWarning
from pyhmmk.kernels.tagging import Tokens, decode
from pyhmmk.kernels.tagging_learner import Learner
from pyhmmk.kernels.tagging_weights import SparseWeights
from pyhmmk.tagger import model
from pyhmmk.tagger.model import Kernel, Patterns
from pyhmmk.tagger.training import TYPE_LIKENESS, TaggerSettings, train_tagger

N_TAGS = 3
EXACT = {"tolerance": 1e-7, "max_passes": 20000}


def sparse_rows(matrix):
    rows, columns = np.nonzero(matrix)
    starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return Tokens(starts, columns, matrix[rows, columns], matrix.shape[1])


def joint(frames, path, n_tags=N_TAGS):
    emissions, arcs = np.zeros((frames.shape[1], n_tags)), np.zeros((n_tags + 1, n_tags + 1))
    for frame, tag in zip(frames, path, strict=True):
        emissions[:, tag] += frame
    for arc in pairwise([n_tags, *path, n_tags]):
        arcs[arc] += 1
    return np.append(emissions, arcs)


def loss(path, right, margin):
    n_wrong = sum(a != b for a, b in zip(path, right, strict=True))
    return {"hamming": n_wrong, "unit": min(n_wrong, 1), None: 0}[margin]


def problem(rng, width):
    paths = [[0, 1, 2], [2], [1, 1, 0], [2, 0], [0, 2, 1]]
    frames = [rng.integers(-4, 5, (len(path), width)) / 4 for path in paths]
    return frames, paths


def as_input(frames, paths, names="012"):
    sentences = [[{f"f{k}": v for k, v in enumerate(row)} for row in own] for own in frames]
    return sentences, [[names[tag] for tag in path] for path in paths]


@given(
    st.integers(1, 5),
    st.integers(2, 3),
    st.sampled_from([None, "hamming", "unit"]),
    st.integers(0, 9999),
)
def test_the_trellis_finds_the_best_of_all_paths(n, n_tags, margin, seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(-2, 3, (n, n_tags)).astype(float)  # with ties
    arcs, right = rng.integers(-2, 3, (n_tags + 1,) * 2), tuple(rng.integers(0, n_tags, n))
    scores[np.arange(n), right] += seed % 4

    def value(path):
        return joint(np.eye(n), path, n_tags) @ np.append(scores, arcs) + loss(path, right, margin)

    paths = [p for p in product(range(n_tags), repeat=n) if margin != "unit" or p != right]
    found, violation = decode(scores, arcs, [0, n], right if margin else None, margin)
    assert tuple(found) in paths
    assert value(found) == max(map(value, paths))
    assert not margin or violation[0] == value(found) - value(right)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("margin", ["unit", "hamming"])
@pytest.mark.parametrize("C", [0.3, math.inf])
@pytest.mark.parametrize("are_entities", [False, True])
def test_the_optimum_is_that_of_a_qp_with_every_constraint(rng, kernel, margin, C, are_entities):
    cvxpy = pytest.importorskip("cvxpy")
    frames, paths = problem(rng, 12 if math.inf == C else 3)
    flat = np.concatenate(frames)
    gram = {
        "linear": flat @ flat.T,
        "poly": (0.5 * flat @ flat.T + 1) ** 2,
        "rbf": np.exp(-0.5 * ((flat[:, None] - flat) ** 2).sum(axis=2)),
    }[kernel]
    values, vectors = np.linalg.eigh(gram)
    mapped = np.split(vectors * np.sqrt(values.clip(min=0)), np.cumsum([*map(len, paths)])[:-1])
    # A tag's weights are a sum of parts; B-X and I-X each have one of their own, and share a third.
    own, shared = math.sqrt(1 - TYPE_LIKENESS), math.sqrt(TYPE_LIKENESS)
    parts = [[own, 0, shared, 0], [0, own, shared, 0], [0, 0, 0, 1]] if are_entities else np.eye(3)
    expansion = block_diag(*[parts] * len(flat), np.eye(16))
    w, slack = cvxpy.Variable(expansion.shape[1]), cvxpy.Variable(len(paths), nonneg=True)
    constraints = [slack == 0] if math.inf == C else []
    for s, (own, right) in enumerate(zip(mapped, paths, strict=True)):
        rivals = list(product(range(N_TAGS), repeat=len(right)))
        rows = np.array([joint(own, right) - joint(own, path) for path in rivals])
        constraints.append(
            rows @ expansion @ w >= np.array([loss(p, right, margin) for p in rivals]) - slack[s]
        )
    cost = cvxpy.sum_squares(w) / 2 + (0 if math.inf == C else C * cvxpy.sum(slack))
    optimum = cvxpy.Problem(cvxpy.Minimize(cost), constraints).solve(solver="CLARABEL")

    settings = TaggerSettings(
        C=C, margin=margin, kernel=kernel, gamma=0.5, mark_ends=False, **EXACT
    )
    data = as_input(frames, paths, ["B-X", "I-X", "O"] if are_entities else "012")
    tagger, outcome = train_tagger(*data, settings)
    np.testing.assert_allclose(outcome.objective, [optimum, optimum], rtol=1e-5)
    np.testing.assert_allclose(tagger.transitions.ravel(), w.value[-16:], atol=3e-3)
    if math.inf > C:
        _, early = train_tagger(*data, settings._replace(max_passes=2))
        assert early.objective.dual < optimum < early.objective.primal


@pytest.mark.parametrize("learner", ["svm", "perceptron"])
@pytest.mark.parametrize("cache_mb", [0, 2e-4, 1])
def test_primal_and_dual_linear_models_agree(rng, learner, cache_mb):
    data = as_input(*problem(rng, 3))
    settings = TaggerSettings(
        learner, C=0.5, cache_mb=cache_mb, **(EXACT if learner == "svm" else {})
    )
    primal, _ = train_tagger(*data, settings)
    dual, _ = train_tagger(*data, settings._replace(kernel="poly", degree=1, gamma=1, coef0=0))
    scores = [own.scores(own.encoder.encode(data[0])) for own in (primal, dual)]
    assert dual.support and scores[0].any()
    np.testing.assert_allclose(*scores, atol=2e-3)
    np.testing.assert_allclose(primal.transitions, dual.transitions, atol=2e-3)


def test_the_perceptron_averages_its_weights_over_all_visits(rng):
    frames, paths = problem(rng, 3)
    bounds, order = np.cumsum([0, *map(len, paths)]), rng.integers(0, len(paths), 30)
    learner = Learner(
        sparse_rows(np.concatenate(frames)), bounds, np.concatenate(paths), N_TAGS, None, 1
    )
    learner.sweep(order)
    history = [np.zeros(25)]
    for s in order:
        w = history[-1]
        found, _ = decode(frames[s] @ w[:9].reshape(3, 3), w[9:].reshape(4, 4), [0, len(paths[s])])
        history.append(w + joint(frames[s], paths[s]) - joint(frames[s], found))
    weights, transitions = learner.averaged()
    averages = np.append(weights.dense(range(3)), transitions)
    np.testing.assert_allclose(averages, np.mean(history[1:], 0), atol=1e-12)


@pytest.mark.parametrize("n_tags", [1, 5, 17, 70])
def test_weights_are_a_matrix_whether_their_rows_are_lists_or_dense(rng, n_tags):
    matrix = rng.integers(-9, 9, (900, n_tags)) * (
        rng.random((900, n_tags)) < rng.random((900, 1)) ** 3
    )
    features = rng.integers(1, 4, (30, 900)) * (rng.random((30, 900)) < 0.1)
    weights, tokens = SparseWeights.of(sparse_rows(matrix)), sparse_rows(features)
    metric, factors = rng.random((n_tags, n_tags)), rng.random((3, 4))
    assert (weights.dense(range(900)) == matrix).all()
    assert (weights.scores(tokens, 2, 29) == features[2:29] @ matrix).all()
    assert (tokens.times(weights.sparse(), 2, 29) == features[2:29] @ matrix).all()
    np.testing.assert_allclose(weights.combined([7, 0, 7], factors), factors.T @ matrix[[7, 0, 7]])
    assert weights.squared_norm() == (matrix**2).sum()
    assert weights.squared_norm(metric) == pytest.approx((matrix @ metric * matrix).sum())


def test_the_perceptron_averages_rows_that_outgrow_their_lists(rng):
    features, tags = rng.random((300, 40)) < np.geomspace(0.01, 1, 40), rng.integers(0, 60, 300)
    learner = Learner(sparse_rows(features), range(301), tags, 60, None, 1)
    learner.sweep(range(300))
    w, total = np.zeros(40 * 60 + 61**2), 0
    for row, tag in zip(features[:, None], tags, strict=True):
        found, _ = decode(row @ w[:2400].reshape(40, 60), w[2400:].reshape(61, 61), [0, 1])
        w = w + joint(row, [tag], 60) - joint(row, found, 60)
        total += w[:2400]
    np.testing.assert_allclose(
        learner.averaged()[0].dense(range(40)).ravel(), total / 300, atol=1e-12
    )


@pytest.mark.parametrize("learner", ["svm", "perceptron", "hmm"])
def test_memory_follows_the_weights_in_use(learner):
    words = [[f"w{n}", f"w{n + 1}"] for n in range(0, 10_000, 2)]
    tags = [[f"T{int(word[1:]) % 400}" for word in own] for own in words]
    tracemalloc.start()
    settings = TaggerSettings(learner, max_passes=2, features="word word[1] word[-1]")
    found = train_tagger(words, tags, settings)[0].tag(words)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (np.array(found) == tags).mean() > 0.9
    assert peak < 10_000 * 400 * 8  # one table of the words, or of the tokens, against the tags


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_scoring_in_blocks_changes_nothing(rng, monkeypatch, kernel):
    data = as_input(*problem(rng, 3))
    whole, expected = train_tagger(*data, TaggerSettings(kernel=kernel), data)
    tags = whole.tag([[], *data[0], []])
    monkeypatch.setattr(model, "BLOCK_SCORES", 13)
    tagger, outcome = train_tagger(*data, TaggerSettings(kernel=kernel), data)
    assert outcome == expected and tagger.tag([[], *data[0], []]) == tags


@pytest.mark.parametrize("learner", ["svm", "perceptron"])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_only_a_kernel_learns_exclusive_or(rng, learner, kernel):
    frames = rng.choice([-1.0, 1.0], (60, 6, 2)) + rng.normal(0, 0.1, (60, 6, 2))
    tags = np.where(frames.prod(axis=2) > 0, "same", "different")
    tagger, _ = train_tagger(
        frames[:30], tags[:30].tolist(), TaggerSettings(learner, kernel=kernel)
    )
    accuracy = (np.array(tagger.tag(frames[30:])) == tags[30:]).mean()
    assert accuracy < 0.8 if kernel == "linear" else accuracy == 1


@pytest.mark.parametrize("share_types", [True, False])
def test_a_word_that_ends_an_entity_counts_for_its_type_elsewhere(share_types):
    words = [["Ana", "Ruiz"], ["San", "Juan"], ["Eva"], ["Lima"]]
    tags = [["B-PER", "I-PER"], ["B-LOC", "I-LOC"], ["B-PER"], ["B-LOC"]]
    tagger, _ = train_tagger(words, tags, TaggerSettings(features="word", share_types=share_types))
    scores = tagger.scores(tagger.encoder.encode([["Ruiz"]]))[0]
    is_person = np.char.endswith(tagger.tags, "PER")
    assert (scores[is_person] > 0).all() == share_types


def test_a_hard_margin_that_does_not_exist_is_reported():
    with pytest.raises(InputError, match="no hard margin exists"):
        tags = [["a", "a", "b", "a"]] * 3
        train_tagger([[["x"]] * 4] * 3, tags, TaggerSettings(C=math.inf, max_passes=200))
    with pytest.warns(InputWarning, match="no hard margin was reached"):
        train_tagger([[["x"]], [["x"]]], [["a"], ["b"]], TaggerSettings(C=math.inf))


def test_kernel_values_across_blocks(rng):
    rows = rng.integers(-1, 2, (70, 9)).astype(float)
    patterns = Patterns.of(sparse_rows(rows))
    found = patterns.against(Kernel("rbf", 1, 0.1, 0), np.arange(5), patterns, 1, 70)
    np.testing.assert_allclose(
        found, np.exp(-0.1 * ((rows[:5, None] - rows[1:]) ** 2).sum(2)), rtol=1e-12
    )


def test_kernels_refuse_indices_out_of_range():
    tokens = Tokens([0, 1, 2], [0, 1], None, 2)
    for call in (
        lambda: Tokens([0, 3], [0], None, 1),
        lambda: Tokens([0, 1], [1], None, 1),
        lambda: SparseWeights(1, 2).scores(tokens, 0, 2),
        lambda: SparseWeights(2, 2).scores(tokens, 0, 3),
        lambda: SparseWeights(2, 2).dense([2]),
        lambda: tokens.inner_products([2], tokens, 0, 1),
        lambda: decode(np.zeros((2, 2)), np.zeros((3, 3)), [0, 2], [0, 2], "unit"),
        lambda: Learner(tokens, [0, 2], [0, 2], 2, None, 1),
        lambda: Learner(tokens, [0, 2], [0, 1], 2, None, 1, np.eye(1)),
        lambda: Learner(tokens, [0, 2], [0, 1], 2, None, 1).sweep([1]),
    ):
        with pytest.raises(ValueError):
            call()
