"""Sha and Saul's convex objectives, minimised by Adam over Phi = L L'.

Each reference frame's component is fixed at the start, which is what makes them convex in Phi.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.kernels.graph import Graph
from pyhmmk.model.arrays import Doubles, Floats, Indices, Integers
from pyhmmk.model.ellipsoids import Ellipsoids
from pyhmmk.train.sequence import Occupier

FIRST_SCALES = 2.0 ** -np.arange(7)
N_SCALE_BATCHES = 12
MOMENTUM, SQUARE_MOMENTUM = 0.9, 0.999

# From (frames, states) scores, the reference states, and the scores of their own components alone:
# the loss, and its gradients with respect to the first and the last.
Loss = Callable[[Floats, Integers, Floats], tuple[float, Floats, Floats]]


def frame_loss(scores: Floats, states: Integers, own: Floats) -> tuple[float, Floats, Floats]:
    """Every other state must score at least 1 less, or pay the difference as slack."""
    slack = 1 + scores - own[:, None]
    slack[np.arange(len(states)), states] = 0
    is_active = (slack > 0).astype(np.float32)
    return float((slack * is_active).sum(dtype=np.float64)), is_active, -is_active.sum(axis=1)


class UtteranceLoss:
    """The reference must beat the softmax of all other paths, each by its Hamming distance."""

    def __init__(self, graph: Graph, n_states: int, beam: float = 25.0) -> None:
        self.graph, self.occupier = graph, Occupier(n_states, beam, 1e-5 if beam < np.inf else 0)

    def __call__(
        self, scores: Floats, states: Integers, own: Floats
    ) -> tuple[float, Floats, Floats]:
        at = np.arange(len(states)), states
        moves = self.occupier.along(self.graph, states)
        table = scores - scores[at][:, None] + 1
        table[at] = 0
        everything, occupancy, _ = self.occupier(self.graph, table, moves)
        reference_share = np.exp(moves - everything) if moves > -np.inf else 1.0
        if reference_share < 1 - 1e-6:
            rivals = everything + np.log1p(-reference_share)
            if (slack := rivals - moves + float((scores[at] - own).sum(dtype=np.float64))) > 0:
                occupancy[at] -= reference_share
                return slack, occupancy / np.float32(1 - reference_share), np.full_like(own, -1)
        return 0.0, np.zeros_like(scores), np.zeros_like(own)


class Example(NamedTuple):
    """An utterance, or a batch of separate vectors."""

    z: Floats  # augmented frames
    states: Integers
    components: Indices


class Epoch(NamedTuple):
    number: int  # 0 is the start
    objective: float  # per frame, as it was met along the way; at the start, in a sample
    ellipsoids: Ellipsoids  # the average over the epoch


def labelled(ellipsoids: Ellipsoids, frames: Floats, states: Integers) -> Example:
    """Fix each frame's component: the nearest of its state's."""
    z, starts = ellipsoids.augmented(frames), ellipsoids.state_start
    components = starts[states]
    for state in np.unique(states[starts[states + 1] - components > 1]).tolist():
        own, matrices = z[states == state], ellipsoids.matrices[starts[state] : starts[state + 1]]
        components[states == state] += (own @ matrices * own).sum(axis=2).argmin(axis=0)
    return Example(z, states, components)


def loss_and_gradient(
    matrices: Floats, state_start: Indices, example: Example, loss: Loss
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
    at = example.components, np.arange(len(example.states))
    scores = np.ascontiguousarray((np.log(totals) - nearest).T)
    value, by_score, by_own = loss(scores, example.states, -distances[at])
    shares *= (-by_score.T / totals)[owner]
    shares[at] -= by_own
    gradient = np.empty_like(matrices)
    gradient[:, rows, columns] = gradient[:, columns, rows] = shares @ products.T
    return value, gradient


def train_large_margin(
    start: Ellipsoids,
    examples: Sequence[Example],
    loss: Loss,
    n_epochs: int,
    rate: float,
    regulariser: float = 0.0,
) -> Iterator[Epoch]:
    """Minimise the summed loss plus `regulariser` times the traces of the precision blocks."""
    n_frames, size = sum(len(own.states) for own in examples), start.matrices.shape[1]
    sample = examples[:: max(len(examples) // N_SCALE_BATCHES, 1)]

    trace = (regulariser / n_frames * np.diag(np.arange(size) < size - 1)).astype(np.float32)

    def sampled_objective(scale: float) -> float:
        scaled = (scale * start.matrices).astype(np.float32)
        slack = sum(loss_and_gradient(scaled, start.state_start, own, loss)[0] for own in sample)
        return slack / sum(len(own.states) for own in sample) + float((trace * scaled).sum())

    # Log likelihoods differ by far more than the margin, so first shrink them all alike.
    objective, scale = min((sampled_objective(scale), scale) for scale in FIRST_SCALES.tolist())
    yield Epoch(0, objective, start._replace(matrices=scale * start.matrices))
    roots = np.linalg.cholesky(scale * start.matrices).astype(np.float32)
    first, second, n_steps = np.zeros_like(roots), np.zeros_like(roots), 0
    order = np.random.default_rng(0)
    for number in range(1, n_epochs + 1):
        average: Doubles = np.zeros(roots.shape)
        total = 0.0
        for example in (examples[index] for index in order.permutation(len(examples))):
            matrices = roots @ roots.mT
            average += matrices
            value, gradient = loss_and_gradient(matrices, start.state_start, example, loss)
            total += value + len(example.states) * float(np.einsum("ii,kii->", trace, matrices))
            gradient = (gradient + len(example.states) * trace) @ roots
            n_steps += 1
            first += (1 - MOMENTUM) * (gradient - first)
            second += (1 - SQUARE_MOMENTUM) * (gradient * gradient - second)
            unbiased = (1 - SQUARE_MOMENTUM**n_steps) ** 0.5 / (1 - MOMENTUM**n_steps)
            step = rate * (scale / number) ** 0.5 * unbiased
            roots -= step * first / (np.sqrt(second) + 1e-8)
        yield Epoch(number, total / n_frames, start._replace(matrices=average / len(examples)))
