"""One block of a transform, from the quadratic that the data gives each of its rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.kernels.adaptation import raised_rows, weighted_products
from pyhmmk.kernels.scoring import padded_size
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.transforms import Linear

LEAST_EIGENVALUE = 1e-9  # of the inputs' correlations; below it they do not settle a row


class Quadratics(NamedTuple):
    """Row i, with its bias last, should raise w . k[i] - w G[i] w / 2."""

    G: Doubles  # (n, n + 1, n + 1)
    k: Doubles

    @classmethod
    def of(cls, inputs: Floats | Doubles, precisions: Doubles, targets: Doubles) -> Quadratics:
        """Each has a row for each point, and `targets` is multiplied by the precisions."""
        n = inputs.shape[1]
        points = np.zeros((len(inputs), padded_size(n + 1)))
        points[:, :n], points[:, n] = inputs, 1
        G = weighted_products(points, precisions)[:, : n + 1, : n + 1]
        return cls(
            np.where(np.tri(n + 1, dtype=bool), G.swapaxes(1, 2), G),
            (targets.T @ points)[:, : n + 1],
        )

    def plus(self, other: Quadratics) -> Quadratics:
        return Quadratics(self.G + other.G, self.k + other.k)

    def solved(self, has_bias: bool, count: float, n_sweeps: int) -> Doubles:
        """With a `count`, that many frames' log Jacobian is part of the objective.

        What the data cannot settle backs off to a diagonal matrix, and then to the identity.
        """
        n = len(self.k)
        rows, free = np.eye(n, n + 1), slice(n + has_bias)
        G, k = self.G[:, free, free], self.k[:, free]
        if _is_settled(G):
            if count:
                rows[:, free] = raised_rows(rows[:, free], np.linalg.inv(G), k, count, n_sweeps)
            else:
                rows[:, free] = np.linalg.solve(G, k[..., None])[..., 0]
        elif n > 1:
            for row in range(n):
                pair = np.array([row, n])
                alone = Quadratics(self.G[row][pair][:, pair][None], self.k[row, pair][None])
                rows[row, pair] = alone.solved(has_bias, count, 1)
        elif has_bias and G[0, 1, 1] > 0:
            rows[0, 1] = (k[0, 1] - G[0, 0, 1]) / G[0, 1, 1]
        return rows


def with_ones(vectors: Floats | Doubles) -> Doubles:
    return np.column_stack([vectors, np.ones(len(vectors))])


def block_slices(blocks: Sequence[int]) -> list[slice]:
    ends = np.cumsum(blocks).tolist()
    return [slice(end - size, end) for end, size in zip(ends, blocks, strict=True)]


def assembled(parts: Sequence[Doubles], has_bias: bool, has_jacobian: bool) -> Linear:
    """From each block's rows, with their biases last."""
    blocks = tuple(map(len, parts))
    matrix = np.zeros((sum(blocks),) * 2)
    for block, rows in zip(block_slices(blocks), parts, strict=True):
        matrix[block, block] = rows[:, :-1]
    bias = np.concatenate([rows[:, -1] for rows in parts]) if has_bias else None
    return Linear(matrix, blocks, bias, 2 * np.linalg.slogdet(matrix)[1] if has_jacobian else None)


def _is_settled(G: Doubles) -> bool:
    """All rows weigh the same points, so one matrix tells for all."""
    pooled = G.sum(axis=0)
    if not (np.isfinite(pooled).all() and (pooled.diagonal() > 0).all()):
        return False
    scales = pooled.diagonal() ** -0.5
    return bool(np.linalg.eigvalsh(pooled * scales * scales[:, None])[0] > LEAST_EIGENVALUE)
