"""Known transforms are recovered, each estimate raises the likelihood, and files round-trip."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from engine_support import random_models
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import norm

from pyhmmk import InputError
from pyhmmk.adapt.applying import adapted
from pyhmmk.adapt.classes import Classes
from pyhmmk.adapt.estimation import Method, SpeakerSums
from pyhmmk.adapt.posteriors import Posteriors
from pyhmmk.adapt.priors import map_update
from pyhmmk.adapt.projections import Scatters, hlda, semi_tied
from pyhmmk.features.views import View
from pyhmmk.formats.models.reader import find_definition
from pyhmmk.formats.models.transforms import TransformWriter
from pyhmmk.graph.engine import Engine
from pyhmmk.model.statistics import Statistics
from pyhmmk.model.transforms import Linear, RegressionTree, Transform
from pyhmmk.train.floors import default_floors

A = np.array([[1.2, 0.3, 0.0], [-0.2, 0.8, 0.1], [0.1, 0.0, 1.1]])
B = np.array([1.0, -2.0, 0.5])
KINDS = ["MLLRMEAN", "CMLLR", "MLLRCOV"]


@pytest.fixture
def models(rng):
    models = random_models(rng, sizes={"a": (3, 2), "b": (3, 2)})
    return replace(models, means=3 * models.means)


def drawn(rng, models, n_frames, kind="", matrix=A):
    """Frames of known Gaussians, as a speaker whose right transform is (A, B) would say them."""
    gaussians = rng.integers(models.n_gaussians, size=n_frames).astype(np.int32)
    means = models.means[gaussians]
    noise = rng.normal(size=means.shape) * np.sqrt(models.variances[gaussians])
    frames = {
        "MLLRMEAN": means @ A.T + B + noise * [1, 2, 0.5],
        "CMLLR": (means + noise - B) @ np.linalg.inv(A).T,
        "MLLRCOV": means + noise @ np.linalg.inv(A).T,
        "": (means + noise) @ matrix.T,
    }[kind].astype(np.float32)
    return Posteriors(frames, np.arange(n_frames, dtype=np.int32), gaussians, np.ones(n_frames))


def log_likelihood(models, data):
    frames, maps, own = data.frames.astype(float), models.maps, data.gaussians
    if maps:
        views = maps.of_gaussian[own]
        frames = np.einsum("tij,tj->ti", maps.matrices[views], frames) + maps.biases[views]
    means, variances = models.means[models.gaussian_mean], models.gaussian_spreads()
    logs = norm.logpdf(frames, means[own], np.sqrt(variances[own])).sum(axis=1)
    return (logs + (maps.log_jacobians[own] if maps else 0)).mean()


def summed(models, data, method, classes=None):
    sums = SpeakerSums(models, classes or Classes.single(models), method)
    sums.add(data)
    return sums


@pytest.mark.parametrize("kind", KINDS)
def test_a_known_transform_is_recovered(rng, models, kind):
    method = Method(kind, n_sweeps=300, scales_variances=True)
    transform = summed(models, drawn(rng, models, 60_000, kind), method).transform()
    if kind == "MLLRMEAN":
        assert_allclose(transform.linears[0].matrix.diagonal(), [1, 4, 0.25], rtol=0.03)
        transform = transform.parent
    assert_allclose(transform.linears[0].matrix, A, atol=0.05)
    assert kind == "MLLRCOV" or np.allclose(transform.linears[0].bias, B, atol=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_each_freedom_and_each_sweep_raises_the_likelihood(rng, models, kind):
    data, halves = drawn(rng, models, 3000, kind), Classes("two", np.arange(12) // 6, 2)
    methods = [Method(kind, blocks, n_sweeps=30) for blocks in ((1, 1, 1), (2, 1), (3,))]
    each = [summed(models, data, method) for method in methods]
    each.append(summed(models, data, methods[-1], halves))
    scores = [log_likelihood(x, data) for x in (models, *(sums.adapted_models() for sums in each))]
    assert (np.diff(scores) > 0).all()
    swept = (summed(models, data, Method(kind, n_sweeps=n)).adapted_models() for n in (1, 2, 3))
    assert (np.diff([log_likelihood(x, data) for x in swept]) >= 0).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_frames", [1, 2, 3, 5])
def test_scant_or_constant_data_backs_off(rng, models, kind, n_frames):
    data = drawn(rng, models, n_frames, kind)
    assert not summed(models, data, Method(kind)).transform().linears
    for frames in (data.frames, 0 * data.frames):
        own = data._replace(frames=frames)
        new = summed(models, own, Method(kind, least_frames=0, scales_variances=True))
        assert log_likelihood(models, own) - 1e-4 <= log_likelihood(new.adapted_models(), own) < 1e3


@pytest.mark.parametrize("kind", ["MLLRMEAN", "CMLLR"])
def test_a_prior_holds_the_transform_near_the_identity(rng, models, kind):
    sums = summed(models, drawn(rng, models, 2000, kind), Method(kind, prior_frames=1e8))
    assert_allclose(sums.transform().linears[0].apply(np.eye(3)), np.eye(3), atol=1e-3)


def test_a_class_takes_the_lowest_node_with_enough_frames():
    tree = RegressionTree("", {1: (2, 3), 3: (4, 5)}, {2: (0,), 4: (1,), 5: (2,)})
    classes = Classes("", np.arange(3), 3, tree)
    assert classes.groups(np.array([5, 20, 5]), 10) == [([1], [1]), ([1, 2], [2]), ([0, 1, 2], [0])]
    assert classes.groups(np.array([3, 3, 3]), 10) == []


def test_gaussians_of_one_state_are_scored_through_their_own_maps(rng, models):
    linears, classes = (Linear(A, (3,), B), Linear(A.T, (3,), -B)), np.arange(12) % 3
    once = adapted(models, Transform("CMLLR", "", linears, {0: 0, 2: 1}), classes)
    engine = Engine(adapted(once, Transform("CMLLR", "", linears, {0: 1}), 0 * classes))
    frames = rng.normal(size=(70, 3)).astype(np.float32)
    views = linears[1].apply(np.array([linears[0].apply(frames), frames, linears[1].apply(frames)]))
    logs = norm.logpdf(views[classes], models.means[:, None], np.sqrt(models.variances[:, None]))
    logs = logs.sum(axis=2).T + np.log(np.linalg.det(A)) * np.array([2, 1, 2])[classes]
    expected = logsumexp((logs + np.log(models.component_weight)).reshape(70, 6, 2), axis=2)
    assert_allclose(engine.scorer.scores(engine.arranged(frames)), expected, rtol=1e-5)


def statistics_of(models, data, is_full=False):
    statistics = Statistics.zeros(models)
    statistics.second = np.zeros((12, statistics.first.shape[1] ** (1 + is_full)))
    statistics.component_counts += np.bincount(data.gaussians, minlength=12)
    data.add_to(statistics.first, statistics.second, models)
    return statistics


def test_map_means_lie_between_the_old_ones_and_the_data(rng, models):
    data = drawn(rng, models, 100, "MLLRMEAN")
    new = map_update(models, statistics_of(models, data), default_floors(models, np.ones(3)), tau=7)
    for gaussian, old in enumerate(models.means):
        points = np.vstack([data.frames[data.gaussians == gaussian], [old] * 7])
        assert_allclose(new.means[gaussian], points.mean(axis=0), atol=1e-5)


def test_a_semi_tied_transform_undoes_a_shared_correlation(rng, models):
    models = replace(models, variances=models.variances**3)
    data, single = drawn(rng, models, 60_000), Classes.single(models)
    scatters, scores = Scatters.of(models, statistics_of(models, data, True)), []
    for n_rounds in (1, 2, 20):
        new, transform = semi_tied(models, scatters, single, Method("SEMIT"), n_rounds)
        scores.append(log_likelihood(adapted(new, transform, single.of_gaussian), data))
    product = transform.linears[0].matrix @ A
    assert_allclose(product / product.diagonal()[:, None], np.eye(3), atol=0.03)
    assert scores[0] < scores[1] < scores[2]


def test_hlda_drops_the_direction_in_which_all_gaussians_are_alike(rng, models):
    models.means[:, 1], models.variances[:, 1] = 0, 9
    data = drawn(rng, models, 60_000)
    scatters = Scatters.of(models, statistics_of(models, data, True))
    new = hlda(models, scatters, Method("SEMIT"), 1, 30)
    assert new.vector_size == 2
    assert_allclose((new.input_transform.linear.matrix @ A)[:, 1], 0, atol=0.02)


def test_lda_of_spliced_frames_finds_what_only_neighbours_show(rng):
    states = rng.integers(2, size=4000)
    frames = np.c_[np.roll(states, 1) + rng.normal(0, 0.2, 4000), rng.normal(size=4000)]
    view = View(2, stack=(-1, 0, 1)).telling_apart([frames], states, 1)
    assert abs(np.corrcoef(view.apply([frames])[0][:, 0], states)[0, 1]) > 0.9


@pytest.mark.parametrize("binary", [False, True])
def test_a_cascade_survives_its_file_and_a_cut_one_is_refused(rng, models, tmp_path, binary):
    method = Method(blocks=(2, 1), scales_variances=True)
    transform = summed(models, drawn(rng, models, 2000, "MLLRMEAN"), method).transform("first")
    Path(tmp_path, "x").write_bytes(data := TransformWriter(binary).file({("a", "x"): transform}))
    read = find_definition("a", "x", [str(tmp_path)])
    assert TransformWriter(binary).file({("a", "x"): read}) == data
    assert read.parent.parent == "first"
    assert_allclose(read.parent.linears[0].matrix, transform.parent.linears[0].matrix, atol=1e-6)
    for size in range(0, len(data) - 1, 7):
        Path(tmp_path, "x").write_bytes(data[:size])
        with pytest.raises(InputError):
            find_definition("a", "x", [str(tmp_path)])
