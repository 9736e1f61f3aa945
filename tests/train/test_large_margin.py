from itertools import product

import numpy as np
import pytest
from engine_support import random_frames, random_models, state_scores
from numpy.testing import assert_allclose
from path_support import bigram_paths
from scipy.special import logsumexp

from pyhmmk.graph.denominator import PhoneBigram
from pyhmmk.graph.engine import make_topologies
from pyhmmk.model.ellipsoids import Ellipsoids
from pyhmmk.train.discriminative.occupancy import Occupier
from pyhmmk.train.large_margin import objectives
from pyhmmk.train.large_margin.hmms import UtteranceMargin
from pyhmmk.train.large_margin.objectives import (
    frame_margin,
    labelled,
    loss_and_gradient,
    train_large_margin,
)

TRANSCRIPTS = ["abc", "bac", "cab", "cba", "ca"]
REFERENCES = ["aabc", "bacc", "cabb", "ccba", "caaa"]


class Problem:
    def __init__(self, rng, n_mix, objective, width=2):
        self.models = models = random_models(rng, "full", dict.fromkeys("abc", (1, n_mix)), [width])
        self.start = Ellipsoids.from_gaussians(models, np.zeros(width), np.eye(width))
        states = np.array([["abc".index(phone) for phone in own] for own in REFERENCES], np.int32)
        self.is_frame = objective == "frame"
        graph = PhoneBigram(TRANSCRIPTS, models).network().graph(make_topologies(models))
        margin = frame_margin if self.is_frame else UtteranceMargin(graph, 3, np.inf)
        self.examples = [
            labelled(self.start, random_frames(rng, models, 4), own, margin) for own in states
        ]
        self.paths = bigram_paths(models, TRANSCRIPTS, 4)

    def states(self, example):
        return self.models.component_mixture[example.components]

    def rivals(self, example):
        """Each rival's states, and its Hamming distance plus its transitions' lead."""
        states = np.array([path.states for path in self.paths])
        moves = np.array([path.language + path.log_moves(self.models) for path in self.paths])
        distances = (states != self.states(example)).sum(axis=1)
        is_rival = distances > 0
        return states[is_rival], (distances + moves - logsumexp(moves[~is_rival]))[is_rival]

    def plain_loss(self, matrices, example):
        distances = np.einsum("ti,kij,tj->tk", example.z, matrices, example.z)
        scores = logsumexp(-distances.reshape(4, 3, -1), axis=2)
        own = -distances[range(4), example.components]
        if self.is_frame:
            is_other = np.arange(3) != self.states(example)[:, None]
            return np.maximum(1 + scores - own[:, None], 0)[is_other].sum()
        states, leads = self.rivals(example)
        return max(logsumexp(scores[range(4), states].sum(axis=1) + leads) - own.sum(), 0)


@pytest.mark.parametrize("family", ["diag", "full"])
def test_the_start_is_semidefinite_and_ranks_states_as_the_gaussians_do(rng, family):
    models = random_models(rng, family)
    frames = 2 + 3 * random_frames(rng, models, 30)
    start = Ellipsoids.from_gaussians(models, frames.mean(axis=0), np.cov(frames.T))
    assert np.linalg.eigvalsh(start.matrices).min() > 0
    shifts = start.scorer().scores(frames) - state_scores(models, frames)
    assert np.ptp(shifts) < 2e-3


@pytest.mark.parametrize("objective, n_mix", list(product(["frame", "utterance"], [1, 2])))
def test_losses_equal_listed_paths_and_gradients_finite_differences(rng, objective, n_mix):
    problem = Problem(rng, n_mix, objective)
    matrices = problem.start.matrices
    for example in problem.examples:
        value, gradient = loss_and_gradient(
            matrices.astype(np.float32), problem.start.state_start, example
        )
        assert value > 0
        assert value == pytest.approx(problem.plain_loss(matrices, example), rel=1e-5)
        move = 1e-6 * rng.normal(size=matrices.shape)
        up, down = (problem.plain_loss(matrices + sign * move, example) for sign in (1, -1))
        assert_allclose((gradient * move).sum(), (up - down) / 2, rtol=1e-3)


@pytest.mark.parametrize("objective", ["frame", "utterance"])
@pytest.mark.parametrize("weight, tolerance", [(0, 0.005), (0.5, 0.03)])
def test_training_reaches_a_convex_solvers_optimum(rng, objective, weight, tolerance):
    """Smaller traces need ever larger offsets, so that optimum is only approached."""
    problem = Problem(rng, 1, objective, width=1)
    cvxpy = pytest.importorskip("cvxpy")
    unknowns = [cvxpy.Variable((2, 2), PSD=True) for _ in range(3)]
    total = weight * sum(matrix[0, 0] for matrix in unknowns)
    for example in problem.examples:
        scores = cvxpy.bmat([[-(z @ m @ z) for m in unknowns] for z in example.z.astype(float)])
        own = scores[np.arange(4), example.components]
        if problem.is_frame:
            for t, state in product(range(4), range(3)):
                if state != problem.states(example)[t]:
                    total += cvxpy.pos(1 + scores[t, state] - own[t])
        else:
            states, leads = problem.rivals(example)
            paths = sum(scores[t, states[:, t]] for t in range(4)) + leads
            total += cvxpy.pos(cvxpy.log_sum_exp(paths) - cvxpy.sum(own))
    optimum = cvxpy.Problem(cvxpy.Minimize(total)).solve("CLARABEL")

    def objective_of(matrices):
        losses = sum(problem.plain_loss(matrices, example) for example in problem.examples)
        return losses + weight * matrices[:, 0, 0].sum()

    *_, last = train_large_margin(problem.start, problem.examples, 600, 0.3, weight)
    assert objective_of(problem.start.matrices) > 1.2 * optimum
    assert objective_of(last.ellipsoids.matrices) == pytest.approx(optimum, rel=tolerance)
    assert np.linalg.eigvalsh(last.ellipsoids.matrices).min() > -1e-6


def test_a_reference_is_searched_for_once_however_many_passes_there_are(rng, monkeypatch):
    searches, along = [], Occupier.along
    monkeypatch.setattr(Occupier, "along", lambda *given: searches.append(1) or along(*given))
    problem = Problem(rng, 1, "utterance")
    assert len(list(train_large_margin(problem.start, problem.examples, 3, 0.1))) == 4
    assert len(searches) == len(REFERENCES)


def test_a_large_corpus_is_shuffled_a_few_batches_at_a_time(rng, monkeypatch):
    monkeypatch.setattr(objectives, "HELD_BATCHES", 4)
    batches = [slice(first, first + 5) for first in range(0, 60, 5)]
    order = np.array(list(objectives._shuffled(60, batches, rng)))
    assert sorted(order) == list(range(60))
    assert [len(set(part // 5)) for part in order.reshape(3, 20)] == [4, 4, 4]
    assert len(set(order[:5] // 5)) > 1
