"""First estimates: cut every sequence evenly among its model's states, and cluster each state."""

from __future__ import annotations

import numpy as np

from pyhmmk.corpus.corpus import Batch, Corpus
from pyhmmk.graph.engine import columns_by_stream
from pyhmmk.model.arrays import Floats, Indices
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import Statistics
from pyhmmk.parallel.workers import ordered_map
from pyhmmk.train.clustering import cluster
from pyhmmk.train.ml.update import MlUpdate

# More Viterbi iterations than this change neither the likelihood nor the errors after Baum-Welch.
N_VITERBI_ITERATIONS = 4
MOST_FRAMES_HELD = 1_000_000  # a larger corpus is thinned: the passes that follow use all of it


def initialise(models: ModelSet, corpus: Corpus, hmms: Indices, update: MlUpdate) -> ModelSet:
    """`hmms` has each sequence's model. Transitions stay as they are."""
    frames_of = _frames_by_state(models, corpus, hmms)
    statistics = Statistics.zeros(models)
    streams = columns_by_stream(models)

    def split(mixture: int) -> list[Floats]:
        state, stream = divmod(mixture, models.n_streams)
        frames = frames_of[state]
        if models.n_streams > 1:
            frames = np.ascontiguousarray(frames[:, streams[stream]])
        n_components = models.mixture_start[mixture + 1] - models.mixture_start[mixture]
        if models.is_discrete:
            return [frames[frames[:, 0] == symbol + 1] for symbol in range(n_components)]
        if n_components == 1:
            return [frames]
        # The floor is a fixed fraction of the data's variance, so no feature's unit matters.
        scale = update.floors.relative[stream, : frames.shape[1]] ** -0.5
        nearest = cluster(frames, int(n_components), scale=scale)
        return [frames[nearest == number] for number in range(n_components)]

    mixtures = [s * models.n_streams + n for s in frames_of for n in range(models.n_streams)]
    n_threads = corpus.workers if isinstance(corpus.workers, int) else None  # the frames are here
    for mixture, groups in zip(mixtures, ordered_map(split, mixtures, n_threads), strict=True):
        for component, frames in enumerate(groups, models.mixture_start[mixture]):
            # An empty cluster starts as a light copy of the largest, not as the prototype's.
            weight = 1.0 if len(frames) or models.is_discrete else 1e-3
            frames = frames if weight == 1 else max(groups, key=len)
            _add_frames(statistics, models, component, frames, weight)
    return update._replace(flags=update.flags.replace("t", ""))(models, statistics)


def _frames_by_state(models: ModelSet, corpus: Corpus, hmms: Indices) -> dict[int, Floats]:
    sizes = np.array([len(hmm.states) for hmm in models.hmms])
    first_state = np.cumsum(sizes) - sizes
    states = np.concatenate([hmm.states for hmm in models.hmms])
    n_frames = np.bincount(hmms, corpus.lengths, len(sizes))
    share = MOST_FRAMES_HELD / np.count_nonzero(n_frames)
    strides = np.ones(models.n_states, int)
    np.maximum.at(strides, states, np.repeat(np.ceil(n_frames / share).astype(int), sizes))

    def cut(batch: Batch, hmm: Indices) -> dict[int, Floats]:
        lengths = np.maximum(batch.lengths, sizes[hmm])  # short sequences repeat frames
        sequence = np.repeat(np.arange(len(lengths)), lengths)
        time = np.arange(len(sequence)) - (np.cumsum(lengths) - lengths)[sequence]
        # In float32, which puts the boundaries where HTK has them.
        frames_per_state = lengths.astype(np.float32) / sizes[hmm].astype(np.float32)
        position = (time.astype(np.float32) / frames_per_state[sequence]).astype(int)
        state = states[
            (first_state[hmm][sequence] + np.minimum(position, sizes[hmm][sequence] - 1))
        ]
        rows = batch.starts[sequence] + time * batch.lengths[sequence] // lengths[sequence]
        present = np.flatnonzero(np.bincount(state)).tolist()
        return {s: batch.frames[rows[state == s][:: strides[s]]] for s in present}

    pieces: dict[int, list[Floats]] = {}
    for by_state in corpus.map(cut, hmms):
        for state, frames in by_state.items():
            pieces.setdefault(state, []).append(frames)
    return {state: np.concatenate(pieces.pop(state)) for state in sorted(pieces)}


def _add_frames(
    statistics: Statistics, models: ModelSet, component: int, frames: Floats, weight: float
) -> None:
    statistics.component_counts[component] += weight * len(frames)
    if models.is_discrete:
        return
    gaussian, width = models.component_gaussian[component], frames.shape[1]
    gaps = frames - models.means[models.gaussian_mean[gaussian], :width].astype(np.float64)
    statistics.first[gaussian, :width] += weight * gaps.sum(axis=0)
    if statistics.second.shape == statistics.first.shape:
        statistics.second[gaussian, :width] += weight * np.einsum("ti,ti->i", gaps, gaps)
    else:
        square = statistics.second[gaussian].reshape(statistics.first.shape[1], -1)
        square[:width, :width] += weight * gaps.T @ gaps
