"""Sha and Saul's convex objectives, minimised by Adam over Phi = L L'.

Each reference frame's component is fixed at the start, which is what makes them convex in Phi.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Floats, Indices, Integers
from pyhmmk.model.ellipsoids import Ellipsoids

FIRST_SCALES = 2.0 ** -np.arange(7)
N_SCALE_BATCHES = 12
HELD_BATCHES = 64  # about three hours of speech
MOMENTUM, SQUARE_MOMENTUM = 0.9, 0.999

# From (frames, states) scores, and the scores of the reference's own components alone:
# the loss, and its gradient with respect to each.
Loss = Callable[[Floats, Floats], tuple[float, Floats, Floats]]
LossMaker = Callable[[Integers], Loss]  # gives the loss against a reference's states


def frame_margin(states: Integers) -> Loss:
    """Every other state must score at least 1 less, or pay the difference as slack."""
    return partial(_frame_loss, states)


def _frame_loss(states: Integers, scores: Floats, right: Floats) -> tuple[float, Floats, Floats]:
    slack = 1 + scores - right[:, None]
    slack[np.arange(len(states)), states] = 0
    is_active = (slack > 0).astype(np.float32)
    return float((slack * is_active).sum(dtype=np.float64)), is_active, -is_active.sum(axis=1)


class Example(NamedTuple):
    """An utterance, or a batch of separate vectors."""

    z: Floats  # augmented frames
    components: Indices  # the reference's
    loss: Loss


class MarginPass(NamedTuple):
    number: int  # 0 is the start
    objective: float  # per frame, as it was met along the way; at the start, in a sample
    ellipsoids: Ellipsoids  # the average over the pass


def labelled(
    ellipsoids: Ellipsoids, frames: Floats, states: Integers, margin: LossMaker
) -> Example:
    """Fix each frame's component: the nearest of its state's."""
    z, starts = ellipsoids.augmented(frames), ellipsoids.state_start
    components = starts[states]
    for state in np.unique(states[starts[states + 1] - components > 1]).tolist():
        rows = z[states == state]
        matrices = ellipsoids.matrices[starts[state] : starts[state + 1]]
        components[states == state] += (rows @ matrices * rows).sum(axis=2).argmin(axis=0)
    return Example(z, components, margin(states))


def loss_and_gradient(
    matrices: Floats, state_start: Indices, example: Example
) -> tuple[float, Floats]:
    """The gradient is with respect to the matrices. Both directions are one matrix product."""
    z, size = np.ascontiguousarray(example.z.T), matrices.shape[1]
    rows, columns = np.triu_indices(size)
    products = z[rows] * z[columns]
    distances = (
        matrices[:, rows, columns] * np.where(rows == columns, 1, 2).astype(z.dtype)
    ) @ products
    owner = np.repeat(np.arange(len(state_start) - 1), np.diff(state_start))
    nearest = np.minimum.reduceat(distances, state_start[:-1])
    shares = np.exp(np.maximum(nearest[owner] - distances, -30))
    totals = np.add.reduceat(shares, state_start[:-1])
    at = example.components, np.arange(len(example.z))
    scores = np.ascontiguousarray((np.log(totals) - nearest).T)
    value, by_score, by_reference = example.loss(scores, -distances[at])
    shares *= (-by_score.T / totals)[owner]
    shares[at] -= by_reference
    gradient = np.empty_like(matrices)
    gradient[:, rows, columns] = gradient[:, columns, rows] = shares @ products.T
    return value, gradient


def _shuffled(n_examples: int, batches: Sequence[slice], rng: np.random.Generator) -> Iterator[int]:
    rows = np.arange(n_examples)
    if len(batches) <= HELD_BATCHES:
        return iter(rng.permutation(rows))
    groups = np.array_split(rng.permutation(len(batches)), -(-len(batches) // HELD_BATCHES))
    joined = (np.concatenate([rows[batches[n]] for n in group]) for group in groups)
    return chain.from_iterable(map(rng.permutation, joined))


def train_large_margin(
    start: Ellipsoids,
    examples: Sequence[Example],
    n_passes: int,
    rate: float,
    regulariser: float = 0.0,
    batches: Sequence[slice] = (),
) -> Iterator[MarginPass]:
    """Minimise the summed loss plus `regulariser` times the traces of the precision blocks.

    If the examples are read in `batches`, it uses only HELD_BATCHES of those at a time.
    """
    n_frames, size = sum(len(item.z) for item in examples), start.matrices.shape[1]
    spacing = max(len(examples) // N_SCALE_BATCHES, 1)
    sample = [examples[index] for index in range(0, len(examples), spacing)]
    trace = (regulariser / n_frames * np.diag(np.arange(size) < size - 1)).astype(np.float32)

    def sampled_objective(scale: float) -> float:
        scaled = (scale * start.matrices).astype(np.float32)
        slack = sum(loss_and_gradient(scaled, start.state_start, item)[0] for item in sample)
        return slack / sum(len(item.z) for item in sample) + float((trace * scaled).sum())

    # Log likelihoods differ by far more than the margin, so first shrink them all alike.
    objective, scale = min((sampled_objective(scale), scale) for scale in FIRST_SCALES.tolist())
    yield MarginPass(0, objective, start._replace(matrices=scale * start.matrices))
    roots = np.linalg.cholesky(scale * start.matrices).astype(np.float32)
    first, second, n_steps = np.zeros_like(roots), np.zeros_like(roots), 0
    order = np.random.default_rng(0)
    for number in range(1, n_passes + 1):
        average: Doubles = np.zeros(roots.shape)
        total = 0.0
        for example in (examples[index] for index in _shuffled(len(examples), batches, order)):
            matrices = roots @ roots.mT
            average += matrices
            value, gradient = loss_and_gradient(matrices, start.state_start, example)
            total += value + len(example.z) * float(np.einsum("ii,kii->", trace, matrices))
            gradient = (gradient + len(example.z) * trace) @ roots
            n_steps += 1
            first += (1 - MOMENTUM) * (gradient - first)
            second += (1 - SQUARE_MOMENTUM) * (gradient * gradient - second)
            unbiased = (1 - SQUARE_MOMENTUM**n_steps) ** 0.5 / (1 - MOMENTUM**n_steps)
            step = rate * (scale / number) ** 0.5 * unbiased
            roots -= step * first / (np.sqrt(second) + 1e-8)
        if not np.isfinite(average).all():
            raise InputError(f"training has diverged at the rate {rate:g}; lower it")
        yield MarginPass(number, total / n_frames, start._replace(matrices=average / len(examples)))
