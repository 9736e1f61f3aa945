"""Drawing sequences from an HMM."""

from __future__ import annotations

from bisect import bisect_right

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Offsets
from pyhmmk.model.hmm_arrays import HmmArrays

MOST_FRAMES = 10_000_000  # for a walk that waits for its exit


def sample(
    hmm: HmmArrays, n_frames: int | None, rng: np.random.Generator
) -> tuple[Doubles | Offsets, Offsets]:
    """Frames, or symbols from 0, and their states. Without `n_frames`, walk until the exit."""
    states = _walk(hmm, n_frames, rng)
    choices = np.empty(len(states), np.int64)
    for state, weights in enumerate(hmm.weights):
        here = states == state
        choices[here] = rng.choice(len(weights), int(here.sum()), p=weights / weights.sum())
    if hmm.means is None:
        return choices, states
    if hmm.covariances is None:
        return rng.poisson(hmm.means[states, choices]), states
    noise = rng.standard_normal((len(states), hmm.means.shape[2]))
    for state, choice in np.ndindex(hmm.weights.shape):
        here, spread = (states == state) & (choices == choice), hmm.covariances[state, choice]
        if spread.ndim == 1:
            noise[here] *= np.sqrt(spread)
        else:
            noise[here] = noise[here] @ np.linalg.cholesky(spread).T
    return hmm.means[states, choices] + noise, states


def endless_transitions(hmm: HmmArrays) -> Doubles:
    """The transitions given that no exit is taken. A state that could only leave now stays."""
    moves = hmm.transitions + np.diag(hmm.transitions.sum(axis=1) == 0)
    return moves / moves.sum(axis=1, keepdims=True)


def _walk(hmm: HmmArrays, n_frames: int | None, rng: np.random.Generator) -> Offsets:
    n_states = len(hmm.start)
    if n_frames is not None:
        if not isinstance(n_frames, int | np.integer) or n_frames < 1:
            raise InputError(f"n_frames must be a whole number from 1, not {n_frames!r}")
        rows = np.vstack([endless_transitions(hmm), hmm.start])
    elif hmm.exits is None:
        raise InputError("this model may end anywhere, so say how many frames to draw")
    else:
        rows = np.vstack([np.column_stack([hmm.transitions, hmm.exits]), [*hmm.start, 0]])
    totals = rows.cumsum(axis=1)
    bounds = (totals / totals[:, -1:]).tolist()
    states, state = [], -1  # the last row is the entry's
    for _ in range(n_frames or MOST_FRAMES):
        if (state := bisect_right(bounds[state], rng.random())) == n_states:
            break
        states.append(state)
    if n_frames is None and state != n_states:
        raise InputError(f"the model did not exit in {MOST_FRAMES:,} frames; give n_frames")
    return np.array(states, np.int64)
