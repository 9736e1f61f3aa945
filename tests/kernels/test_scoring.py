from dataclasses import replace

import numpy as np
import pytest
from engine_support import FAMILIES, component_scores, random_frames, random_models, state_scores
from numpy.testing import assert_allclose
from scipy.special import softmax

from pyhmmk.errors import InputError
from pyhmmk.graph.engine import Engine
from pyhmmk.graph.scorer import make_scorer
from pyhmmk.kernels.scoring import GaussianScorer, Scorer, instruction_set, instruction_sets
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.statistics import Statistics


@pytest.fixture(params=instruction_sets(), autouse=True)
def variant(request, monkeypatch):
    monkeypatch.setenv("PYHMMK_SIMD", request.param)
    assert instruction_set() == request.param


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("widths", [(1,), (3,), (8,), (39,), (5, 12, 2)])
def test_scores_equal_numpy(rng, family, widths):
    sizes = {f"m{n}": (1, n) for n in (1, 2, 3, 4, 7, 15)}  # every size of register block
    models = random_models(rng, family, sizes, widths)
    models = replace(
        models,
        stream_weights=rng.uniform(0, 2, (1, len(widths))).astype(np.float32),
        state_stream_weights=np.array([0, -1] * 3, np.int32),
    )
    frames = random_frames(rng, models, 37)
    expected = state_scores(models, frames)
    assert_allclose(make_scorer(models).scores(frames), expected, rtol=2e-6, atol=2e-6)


@pytest.mark.parametrize("best_component", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("widths", [(1,), (39,), (5, 12, 2)])
def test_statistics_equal_numpy(rng, family, widths, best_component):
    models = random_models(rng, family, {"a": (1, 3)}, widths)
    frames, engine = random_frames(rng, models, 41), Engine(models)
    statistics = Statistics.zeros(models)
    accumulator = engine.accumulator(statistics, best_component)
    Trellis(engine.scorer).run([engine.chain([0])], frames, [0], [41], [0], accumulator, [0.5])
    for stream, width in enumerate(models.stream_widths):
        scores = component_scores(models, frames, stream)
        shares = scores == scores.max(axis=1)[:, None] if best_component else softmax(scores, 1)
        for component, weights in enumerate(0.5 * shares.T, models.mixture_start[stream]):
            assert_allclose(statistics.component_counts[component], weights.sum(), atol=1e-4)
            if family == "discrete":
                continue
            sums = statistics.gaussian_sums(models)
            gaps = frames[:, sum(widths[:stream]) :][:, :width] - models.means[component, :width]
            products = (gaps.T * weights) @ gaps
            assert_allclose(sums.first[component, :width], weights @ gaps, atol=1e-3)
            assert not sums.first[component, width:].any()
            if family == "full":
                assert_allclose(sums.second[component, :width, :width], products, atol=1e-3)
            else:
                assert_allclose(sums.second[component, :width], np.diag(products), atol=1e-3)


def test_scores_keep_their_digits_far_from_the_origin(rng):
    models = random_models(rng, widths=(39,))
    models = replace(models, means=models.means + 1000)
    frames = random_frames(rng, models, 20) + 1000
    assert_allclose(make_scorer(models).scores(frames), state_scores(models, frames), atol=5e-3)


@pytest.mark.parametrize("family", ["diag", "full"])
def test_absurd_frames_get_finite_scores(rng, family):
    scores = make_scorer(random_models(rng, family)).scores(np.full((2, 3), 3e38, np.float32))
    assert np.isfinite(scores).all()
    assert (scores < -1e29).all()


def test_wrong_arguments_are_refused(monkeypatch):
    good = [[2], [0, 1], [[1]], [0], [0], [[0, 0]], [[1, 1]]]
    assert GaussianScorer(*good).n_states == 1
    for place, bad in enumerate([[3], [0, 2], [[1], [1]], [0, 0], [1], [[0]], [[1]]]):
        with pytest.raises(ValueError):
            GaussianScorer(*good[:place], bad, *good[place + 1 :])
    with pytest.raises(ValueError, match="2 values"):
        Scorer(2).scores(np.zeros((1, 3), np.float32))
    monkeypatch.setenv("PYHMMK_SIMD", "mmx")
    with pytest.raises(InputError, match="baseline"):
        Scorer(2)
