from collections import Counter

import numpy as np
import pytest
from engine_support import hmm_score, random_frames, random_models, state_scores
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from pyhmmk.graph.engine import Engine, chain_graph, make_topologies
from pyhmmk.kernels.graph import SilentCycleError
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.kernels.trellis import Trellis


def enumerate_paths(models, n_junctions, links, scores):
    """Every (score, [(frames consumed, link, parameter)]), straight from the HMMs' matrices."""

    def from_junction(junction, t, score, steps):
        if junction == n_junctions - 1 and t == len(scores):
            yield score, steps
        for link, (source, target, hmm, weight) in enumerate(links):
            if source == junction and hmm < 0:
                yield from from_junction(target, t, score + weight, [*steps, (t, link, -1)])
            elif source == junction:
                yield from from_state(link, 0, t, score + weight, steps)

    def from_state(link, state, t, score, steps):
        _, target, hmm, _ = links[link]
        matrix = models.transitions[hmm]
        for to in np.flatnonzero(matrix[state]):
            moved = score + np.log(matrix[state, to])
            parameter = models.transition_start[hmm] + state * len(matrix) + to
            if to == len(matrix) - 1:
                yield from from_junction(target, t, moved, [*steps, (t, link, parameter)])
            elif t < len(scores):
                moved += scores[t, models.hmms[hmm].states[to - 1]]
                yield from from_state(link, to, t + 1, moved, [*steps, (t + 1, link, parameter)])

    return list(from_junction(0, 0, 0.0, []))


@settings(max_examples=100)
@given(st.integers(0, 10**6), st.sampled_from(["linear", "left-right", "ergodic"]))
def test_networks_with_loops_and_tees_equal_enumerated_paths(seed, topology):
    rng = np.random.default_rng(seed)
    models = random_models(rng, sizes={"a": (2, 1), "b": (3, 1), "tee": (1, 1)}, topology=topology)
    models.transitions[2][0, 1:] = 0.6, 0.4
    n_junctions, rank = 4, rng.permutation(4)
    links = []
    for source, target in [(0, 1), (2, 3), *rng.integers(0, 4, (4, 2)).tolist()]:
        may_be_silent = rank[source] < rank[target]
        hmm = rng.choice([-1, 0, 1, 2] if may_be_silent else [0, 1])
        links.append((source, target, hmm, rng.normal()))
    graph = make_topologies(models).expand(n_junctions, *zip(*links, strict=True))
    scores = rng.normal(size=(rng.integers(1, 5), models.n_states)).astype(np.float32)
    paths = enumerate_paths(models, n_junctions, links, scores.astype(float))
    table = graph.arc_table()

    total, times, arcs, posteriors, _ = Trellis(Scorer(models.n_states)).trace(graph, scores)
    best, *path = Trellis(Scorer(models.n_states), viterbi=True).trace(graph, scores)
    if not paths:
        assert total == best == -np.inf
        return
    assert graph.min_frames <= len(scores)
    assert_allclose(total, logsumexp([score for score, _ in paths]), rtol=0, atol=1e-7)
    difference = Counter()
    for score, steps in paths:
        for step in steps:
            difference[step] += np.exp(score - total)
    for time, arc, posterior in zip(times, arcs, posteriors, strict=True):
        difference[time, table[arc, 4], table[arc, 5]] -= posterior
    assert max(map(abs, difference.values())) < 2e-5

    assert_allclose(best, max(score for score, _ in paths), rtol=0, atol=1e-9)
    found = [(time, table[arc, 4], table[arc, 5]) for time, arc in zip(*path[:2], strict=True)]
    assert found in [steps for score, steps in paths if score > best - 1e-9]
    assert path[3][-1] == best


@pytest.mark.parametrize("viterbi", [False, True])
def test_long_sequences_side_by_side_equal_the_dense_recursion(rng, viterbi):
    models = random_models(rng, topology="ergodic")
    engine, frames = Engine(models), random_frames(rng, models, 700)
    jobs = [(0, 600, 0), (0, 600, 1), (600, 100, 1), (0, 17, 0)]
    got = Trellis(engine.scorer, viterbi=viterbi).run(
        [engine.chain([0]), engine.chain([1])], frames, *zip(*jobs, strict=True)
    )
    scores = state_scores(models, frames)
    expected = [hmm_score(models, hmm, scores[at : at + n], viterbi) for at, n, hmm in jobs]
    assert_allclose(got, expected, rtol=1e-6)


def test_a_transcript_that_ends_in_unspoken_states_does_not_underflow(rng):
    models = random_models(rng, sizes={"a": (1, 1), "b": (30, 1)}, topology="linear")
    scores = np.full((60, 31), -500, np.float32)
    scores[:, 0] = 0
    graph = chain_graph(make_topologies(models), [0, 1])
    assert Trellis(Scorer(31), beam=100).trace(graph, scores)[0] == -np.inf
    for beam in (np.inf, 20_000):
        total, _, arcs, posteriors, _ = Trellis(Scorer(31), beam=beam).trace(graph, scores)
        assert -15_200 < total < -15_000
        assert_allclose(posteriors[graph.arc_table()[arcs, 2] >= 0].sum(), 60, rtol=1e-6)


def test_short_sequences_are_stretched_by_repeating_frames(rng):
    models = random_models(rng, sizes={"a": (5, 1)}, topology="linear")
    engine, frames = Engine(models), random_frames(rng, models, 2)
    graph = engine.chain([0])
    assert Trellis(engine.scorer).trace(graph, frames)[0] == -np.inf
    stretched = Trellis(engine.scorer, min_frames=graph.min_frames).trace(graph, frames)[0]
    assert stretched == Trellis(engine.scorer).trace(graph, frames[[0, 0, 0, 1, 1]])[0]


def test_a_silent_cycle_is_refused(rng):
    topologies = make_topologies(random_models(rng))
    with pytest.raises(SilentCycleError):
        topologies.expand(3, [0, 1, 2], [1, 2, 1], [0, -1, -1], [0, 0, 0])


@pytest.mark.parametrize("job", [(-1, 2, 0), (4, 2, 0), (0, 0, 0), (0, 2, 1), (2**62, 2, 0)])
def test_jobs_out_of_range_are_refused(rng, job):
    engine = Engine(random_models(rng))
    with pytest.raises(ValueError):
        Trellis(engine.scorer).run([engine.chain([0])], np.zeros((5, 3), "f"), *zip(job))
