"""Which state of one HMM produced each frame.

A sequence shorter than the model has frames repeated, as in training, and still gets one answer
for each of its own frames.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.graph.engine import Engine
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Doubles, Floats, Indices, Offsets
from pyhmmk.model.model_set import ModelSet

STATE, POSITION = 2, 3  # columns of `Graph.arc_table`, where position 0 is the entry state


def state_path(models: ModelSet | Engine, hmm: int, frames: Floats) -> tuple[float, Indices]:
    """The best path's log likelihood, and each frame's state as a position in the HMM, from 0.

    Pass an `Engine` to decode many sequences without compiling the models for each.
    """
    score, frame, position, _ = _occupancy(_engine(models), hmm, frames, viterbi=True)
    n_repeats = np.bincount(frame)
    return score, position[np.cumsum(n_repeats) - 1 - n_repeats // 2]


def state_paths(models: ModelSet, hmm: int, sequences: Sequence[Floats]) -> list[Indices]:
    """`state_path` for many sequences, which an HMM with loops always fits."""
    engine = Engine(models)
    graph, trellis = engine.chain([hmm]), Trellis(engine.scorer, viterbi=True)
    _, _, states, positions, _, _ = graph.arc_table().T
    positions, least = np.where(states >= 0, positions - 1, -1), graph.min_frames or 0

    def path(frames: Floats) -> Indices:
        if len(frames) < least:
            return state_path(engine, hmm, frames)[1]
        steps = positions[trellis.trace(graph, engine.arranged(frames))[2]]
        return steps[steps >= 0]

    return list(map(path, sequences))


def state_posteriors(models: ModelSet | Engine, hmm: int, frames: Floats) -> tuple[float, Doubles]:
    """The log likelihood over all paths, and (n_frames, n_states) probabilities."""
    engine = _engine(models)
    score, frame, position, posterior = _occupancy(engine, hmm, frames, viterbi=False)
    table = np.zeros((len(frames), len(engine.models.hmms[hmm].states)))
    np.add.at(table, (frame, position), posterior)
    return score, table / table.sum(axis=1, keepdims=True)


def _engine(models: ModelSet | Engine) -> Engine:
    return models if isinstance(models, Engine) else Engine(models)


def _occupancy(
    engine: Engine, hmm: int, frames: Floats, viterbi: bool
) -> tuple[float, Offsets, Indices, Doubles]:
    """The score; then the frame, state position and posterior of each arc that takes a frame."""
    graph = engine.chain([hmm])
    n_steps = max(graph.min_frames or 0, len(frames))
    trellis = Trellis(engine.scorer, viterbi=viterbi, min_frames=n_steps)
    arranged = engine.arranged(np.asarray(frames, np.float32))
    score, n_consumed, arcs, posteriors, _ = trellis.trace(graph, arranged)
    if score == -np.inf:
        name = engine.models.hmms[hmm].name
        raise InputError(f"no path through {name} takes {len(frames)} frames; check its loops")
    table = graph.arc_table()
    emits = table[arcs, STATE] >= 0
    frame = (n_consumed[emits].astype(np.int64) - 1) * len(frames) // n_steps
    return score, frame, table[arcs[emits], POSITION] - 1, posteriors[emits]
