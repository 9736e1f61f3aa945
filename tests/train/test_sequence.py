from dataclasses import replace

import numpy as np
import pytest
from engine_support import blank_models, random_frames, random_models, state_scores
from numpy.testing import assert_allclose
from path_support import bigram_paths
from scipy.special import logsumexp, softmax

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.decode.forced import transcribed
from pyhmmk.formats.labels import Label
from pyhmmk.graph.denominator import PhoneBigram, state_phones
from pyhmmk.graph.engine import make_topologies
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.train.discriminative.occupancy import Occupier
from pyhmmk.train.discriminative.sequence import (
    Rivalry,
    SequenceCriterion,
    sequence_statistics,
)

TRANSCRIPTS = [("a", "b"), ("b", "a", "c"), ("c", "b", "b"), ("a",)]
N_FRAMES = 6
EXACT = {"scale": 0.4, "beam": np.inf, "least_posterior": 1e-12}
CRITERIA = [
    SequenceCriterion("mmi", **EXACT),
    SequenceCriterion("mmi", boost=0.3, **EXACT),
    SequenceCriterion("mmi", 0.1, 0.3, beam=35, least_posterior=1e-12),  # with no logs
    SequenceCriterion("mpe", **EXACT),
    SequenceCriterion("mpfe", **EXACT),
]


class Problem:
    def __init__(self, rng, family):
        self.models = models = random_models(rng, family, {"a": (2, 2), "b": (1, 2), "c": (2, 1)})
        self.sequences = [random_frames(rng, models, N_FRAMES) for _ in TRANSCRIPTS]
        self.paths = bigram_paths(models, TRANSCRIPTS, N_FRAMES)
        corpus = Corpus.from_arrays(self.sequences, kind=models.kind)
        self.data = transcribed(models, corpus, [list(map(Label, own)) for own in TRANSCRIPTS])

    def contrast(self, criterion):
        rivalry = Rivalry.of_phones(self.data, self.models)
        return sequence_statistics(self.models, self.data, rivalry, criterion)

    def objective(self, criterion, **changes):
        """By listing the paths, in float64."""
        models, total = replace(self.models, **changes), 0
        phone_of = np.array([0, 0, 1, 2, 2])
        states = np.array([path.states for path in self.paths])
        moves = np.array([path.log_moves(models) for path in self.paths])
        language = np.array([path.language for path in self.paths])
        for frames, reference in zip(self.sequences, self.data.references, strict=True):
            acoustic = state_scores(models, frames)[np.arange(N_FRAMES), states].sum(axis=1)
            scores = criterion.scale * (acoustic + moves) + language
            is_right = phone_of[states] == phone_of[reference.states]
            if criterion.name == "mmi":
                is_own = [list(path.labels) == reference.labels for path in self.paths]
                total += logsumexp(scores[is_own])
                total -= logsumexp(scores - criterion.boost * is_right.sum(axis=1))
            elif criterion.name == "mpfe":
                total += softmax(scores) @ is_right.sum(axis=1)
            else:
                n_phones = np.array([len(path.labels) for path in self.paths])
                overlap = (is_right / reference.phone_lengths).sum(axis=1)
                total += softmax(scores) @ (2 * overlap - n_phones)
        return total


def test_references_are_the_best_paths_through_the_transcripts(rng):
    problem = Problem(rng, "diag")
    for frames, reference in zip(problem.sequences, problem.data.references, strict=True):
        table = state_scores(problem.models, frames)
        best = max(
            (path for path in problem.paths if list(path.labels) == reference.labels),
            key=lambda p: table[np.arange(N_FRAMES), p.states].sum() + p.log_moves(problem.models),
        )
        assert reference.states.tolist() == best.states
        assert (1 / reference.phone_lengths).sum() == pytest.approx(len(reference.labels))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("family", ["diag", "full", "discrete"])
def test_objectives_equal_sums_over_listed_paths(rng, family, criterion):
    problem = Problem(rng, family)
    got = problem.contrast(criterion).performance.objective * N_FRAMES * len(TRANSCRIPTS)
    assert got == pytest.approx(problem.objective(criterion), abs=1e-4)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_statistics_equal_finite_differences(rng, criterion):
    problem = Problem(rng, "diag")
    models, result = problem.models, problem.contrast(criterion)
    for_, against = result.numerator.statistics, result.denominator.statistics
    sums = for_.gaussian_sums(models) - against.gaussian_sums(models)

    def transitions(move):
        parts = np.split(np.exp(move), models.transition_start[1 : len(models.transitions)])
        return tuple(m * p.reshape(m.shape) for m, p in zip(models.transitions, parts, strict=True))

    kinds = {
        "means": (sums.first / models.variances, lambda move: models.means + move),
        "variances": (
            (sums.second / models.variances - sums.counts[:, None]) / 2,
            lambda move: models.variances * np.exp(move),
        ),
        "component_weight": (
            for_.component_counts - against.component_counts,
            lambda move: models.component_weight * np.exp(move),
        ),
        "transitions": (for_.transition_counts - against.transition_counts, transitions),
    }
    for name, (gradient, moved) in kinds.items():
        move = 1e-3 * rng.normal(size=gradient.shape)
        up, down = (problem.objective(criterion, **{name: moved(m)}) for m in (move, -move))
        assert_allclose(criterion.scale * (gradient * move).sum(), (up - down) / 2, 5e-3, 1e-7)


def test_triphones_meet_only_where_their_contexts_agree():
    transcripts = [
        ["sil", "sil-a+b", "a-b+a", "b-a+sil", "sil"],
        ["sil", "sil-b+a", "b-a+b", "a-b+sil", "sil"],
    ]
    names = sorted({name for own in transcripts for name in own})
    models = blank_models("diag", dict.fromkeys(names, (1, 1)), [1])
    graph = PhoneBigram(transcripts, models).network().graph(make_topologies(models))
    assert len(set(state_phones(models))) == 3

    def is_allowed(labels):
        table = np.full((len(labels), len(names)), -np.inf, np.float32)
        table[np.arange(len(labels)), [names.index(label) for label in labels]] = 0
        return Occupier(Scorer(len(names)), np.inf)(graph, table)[0] > -np.inf

    assert all(map(is_allowed, transcripts))
    assert is_allowed(["sil", "sil-a+b", "a-b+sil", "sil"])
    assert not is_allowed(["sil", "sil-a+b", "b-a+sil", "sil"])
    assert not is_allowed(["sil", "sil-a+b", "sil"])


def phone_loop(rng):
    names = [str(number) for number in range(12)]
    models = random_models(rng, sizes=dict.fromkeys(names, (2, 1)), topology="linear")
    transcripts = [rng.choice(names, 40).tolist() for _ in range(20)]
    network = PhoneBigram(transcripts, models).network()
    graph = network._replace(log_weights=0 * network.log_weights).graph(make_topologies(models))
    return graph, models.n_states


@pytest.mark.parametrize("is_loop", [False, True])
def test_a_beam_loses_no_posterior_where_only_a_sum_of_paths_survives(rng, is_loop):
    graph, n_states = phone_loop(rng)
    occupier = Occupier(Scorer(n_states), beam=1.0, is_loop=is_loop)
    for table in rng.normal(size=(30, 50, n_states)).astype(np.float32):
        assert_allclose(occupier(graph, table)[1].table(table.shape).sum(axis=1), 1, atol=1e-5)
        expected = occupier.latest.expect([0] * n_states, [0] * 50, np.ones(50), 0.0)[0]
        assert expected == pytest.approx(50)


@pytest.mark.parametrize("spread", [0.5, 3, 30, 300])
@pytest.mark.parametrize("n_frames", [1, 2, 32, 77])
def test_scaled_probabilities_give_what_logs_do_even_where_they_underflow(rng, spread, n_frames):
    graph, n_states = phone_loop(rng)
    scaled, in_logs = (Occupier(Scorer(n_states), 30, is_loop=way) for way in (True, False))
    for table in rng.normal(-50, spread, (10, n_frames, n_states)).astype(np.float32):
        (score, cells, moves), expected = scaled(graph, table), in_logs(graph, table)
        assert score == pytest.approx(expected[0], abs=1e-3)
        assert_allclose(cells.table(table.shape), expected[1].table(table.shape), atol=1e-4)
        assert_allclose(moves, expected[2], atol=1e-3)


def test_a_lattice_keeps_the_likely_paths_and_is_left_when_it_loses_a_known_one(rng):
    graph, n_states = phone_loop(rng)
    occupier = Occupier(Scorer(n_states), 30, 1e-4, is_loop=True)
    table, other = np.zeros((2, 100, n_states), np.float32)
    for scores, pairs in (table, [0, 1, 0, 1]), (other, [5, 6, 7, 8]):
        scores[np.arange(100), np.repeat(2 * np.array(pairs), 25) + np.arange(100) % 25 // 13] = 9
    score, cells, _ = occupier(graph, table)
    lattice = occupier.latest.visited()
    assert len(lattice) < 0.8 * 4 * graph.n_nodes
    again, same, _ = occupier(graph, table, score, lattice)
    assert not occupier.was_whole and again == pytest.approx(score, abs=100 * 1e-4)
    assert_allclose(same.table(table.shape), cells.table(table.shape), atol=100 * 1e-4)
    whole = occupier(graph, other)[0]
    assert occupier(graph, other, within=lattice)[0] < whole - 10
    assert occupier(graph, other, whole, lattice)[0] == whole and occupier.was_whole
