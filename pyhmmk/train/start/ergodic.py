"""A first estimate of an ergodic HMM, whose states have no order in time.

Baum-Welch finds only the optimum nearest its start, so several starts are trained briefly and the
likeliest is kept. Most come from clustering: of frames, which finds states that differ in level,
and of averages over windows, which finds lasting states that differ in spread or symbol frequency.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.model.arrays import Doubles, Floats, Indices
from pyhmmk.model.model_set import Hmm, ModelSet
from pyhmmk.model.topology import with_free_ending
from pyhmmk.train.clustering import cluster
from pyhmmk.train.ml.reestimate import expectation
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.initialise import initialise

WINDOWS = (5, 21)
N_RANDOM_STARTS = 6
ROUNDS = ((10, 3), (30, 1))  # iterations, and the starts that are kept after them
PIECE_FRAMES, MOST_FRAMES = 250, 50_000  # the trials use evenly spaced pieces of larger data
MOST_SYMBOL_AXES = 32
LEAST_START_SHARE = 0.01


def initialise_ergodic(
    models: ModelSet, sequences: Sequence[Floats], update: MlUpdate, n_threads: int | None = None
) -> ModelSet:
    """`models` holds one untied HMM with one stream."""
    sequences = _thinned(sequences)
    corpus = Corpus.from_arrays(sequences, kind=models.kind, workers=n_threads)
    hmms, frames = np.zeros(len(corpus), np.int32), np.concatenate(sequences)

    def trained(start: ModelSet, n_iterations: int) -> tuple[float, ModelSet]:
        for _ in range(n_iterations):
            statistics, scores = expectation(start, corpus, hmms)
            start = update(start, statistics)
        return float(scores.sum()), start

    starts = [_from_states(models, frames, guess, update) for guess in _guesses(models, frames)]
    for n_iterations, n_kept in ROUNDS:
        trials = sorted((trained(start, n_iterations) for start in starts), key=lambda t: -t[0])
        starts = [start for _, start in trials[:n_kept]]
    return with_any_start(starts[0])


def with_any_start(models: ModelSet) -> ModelSet:
    """One long sequence shows only one first state, but the next may begin in any."""
    matrix = models.transitions[0].copy()
    start = np.maximum(matrix[0, 1:-1], LEAST_START_SHARE / models.n_states)
    matrix[0, 1:-1] = start / start.sum()
    return replace(models, transitions=(matrix,))


def _thinned(sequences: Sequence[Floats]) -> Sequence[Floats]:
    if (stride := -(-sum(map(len, sequences)) // MOST_FRAMES)) == 1:
        return sequences
    pieces = [s[at : at + PIECE_FRAMES] for s in sequences for at in range(0, len(s), PIECE_FRAMES)]
    return pieces[::stride]


def _guesses(models: ModelSet, frames: Floats) -> Iterator[Indices]:
    """Ways of giving each frame a state."""
    rng, n_states = np.random.default_rng(0), models.n_states
    if models.is_discrete:
        n_symbols, symbols = int(models.mixture_start[1]), frames[:, 0].astype(int) - 1
        is_few = n_symbols <= MOST_SYMBOL_AXES
        axes = np.eye(n_symbols) if is_few else rng.normal(size=(n_symbols, MOST_SYMBOL_AXES))
        points = traits = axes[symbols]
    else:
        points = _standardised(frames.astype(np.float64))
        traits = np.hstack([points, _standardised(abs(points))])
    for view in (points, *(uniform_filter1d(traits, size, axis=0) for size in WINDOWS)):
        yield cluster(view.astype(np.float32), n_states, max_iterations=30, tolerance=1e-3)
    for _ in range(N_RANDOM_STARTS if n_states > 1 else 0):
        centres = points[rng.integers(len(points), size=n_states)]
        centres = centres + rng.normal(0, 0.3, centres.shape)  # so that no two are the same
        nearness = points @ centres.T - 0.5 * np.square(centres).sum(axis=1)
        nearness += rng.gumbel(0, 0.3, nearness.shape)
        yield nearness.argmax(axis=1).astype(np.int32)


def _standardised(values: Doubles) -> Doubles:
    deviations = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(deviations > 0, deviations, 1)


def _from_states(models: ModelSet, frames: Floats, states: Indices, update: MlUpdate) -> ModelSet:
    n = models.n_states
    groups = [frames[states == state] for state in range(n)]
    groups = [group if len(group) else frames for group in groups]
    apart = replace(models, hmms=tuple(Hmm("", (state,), 0) for state in range(n)))
    start = initialise(apart, Corpus.from_arrays(groups), np.arange(n, dtype=np.int32), update)
    if models.is_discrete:  # Baum-Welch hardly moves a probability that starts near 0
        weights = start.component_weight.reshape(n, -1)
        start = replace(start, component_weight=(0.8 * weights + 0.2 * weights.mean(0)).ravel())
    counts = np.ones((n, n))
    np.add.at(counts, (states[:-1], states[1:]), 1)
    matrix = models.transitions[0].copy()
    matrix[1:-1, 1:-1] = 0.9 * counts / counts.sum(axis=1, keepdims=True) + 0.1 / n
    return with_free_ending(replace(start, hmms=models.hmms, transitions=(matrix,)))
