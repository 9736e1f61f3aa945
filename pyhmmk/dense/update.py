"""The maximum-likelihood update of dense models, several at once."""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np

from pyhmmk.dense.outputs import Columns, FullGaussians, Outputs
from pyhmmk.dense.passes import Sums
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.hmm_arrays import HmmArrays
from pyhmmk.train.floors import LEAST_LIVE_WEIGHT, floored_covariances
from pyhmmk.train.ml.gaussian_update import LEAST_COUNT

Spread = Literal["diag", "full", "tied", "spherical"]
LEAST_RATE = 1e-10


class DenseUpdate(NamedTuple):
    """A probability of 0 stays 0, and a component with no frames keeps its parameters."""

    outputs: Outputs
    spread: Spread
    variances: Doubles  # of the data
    variance_floors: Doubles
    least_probability: float  # of a move or a symbol
    fixed: Collection[str] = ()

    def __call__(self, old: HmmArrays, sums: Sums) -> HmmArrays:
        chain = np.concatenate([old.transitions, old.start[:, None]], axis=1)
        chain = _proportional(sums.moves, chain, self.least_probability)
        new = HmmArrays(chain[:, -1].copy(), chain[:, :-1].copy(), old.weights)
        if old.means is None:
            counts = sums.terms[:, 1:].transpose(0, 2, 1)
            new = new._replace(weights=_proportional(counts, old.weights, self.least_probability))
        else:
            if old.weights.shape[2] > 1:
                counts = sums.terms[:, 0].reshape(old.weights.shape)
                new = new._replace(weights=_proportional(counts, old.weights, LEAST_LIVE_WEIGHT))
            new = HmmArrays(*new[:3], *self._densities(old.means, old.covariances, sums.terms))
        return (
            new._replace(**{name: getattr(old, name) for name in self.fixed}) if self.fixed else new
        )

    def _densities(
        self, means: Doubles, covariances: Doubles | None, sums: Doubles
    ) -> tuple[Doubles, Doubles | None]:
        outputs, shape = self.outputs, means.shape
        assert isinstance(outputs, Columns | FullGaussians)
        if isinstance(outputs, Columns):
            counts, first, *second = outputs.powers(sums)
        else:
            products = sums.transpose(0, 2, 1)[..., outputs.places]
            counts, first = products[..., 0, :1], products[..., 0, 1:]
            second = [products[..., 1:, 1:]]
        is_fed, counts = counts > LEAST_COUNT, np.maximum(counts, LEAST_COUNT)
        averages, centres = first / counts, means.reshape(first.shape) - outputs.centre
        centres = centres if "means" in self.fixed else np.where(is_fed, averages, centres)
        means = (centres + outputs.centre).reshape(shape)
        if covariances is None:
            return np.maximum(means, LEAST_RATE), None
        old, gaps = covariances.reshape(second[0].shape), averages - centres
        if isinstance(outputs, Columns):
            spreads = self._variances(second[0] / counts - averages**2 + gaps**2, counts)
        else:
            counts, is_fed = counts[..., None], is_fed[..., None]
            spreads = self._matrices(second[0] / counts - _outer(averages) + _outer(gaps), counts)
        is_fed = is_fed | (self.spread == "tied")
        return means, np.where(is_fed, spreads, old).reshape(covariances.shape)

    def _variances(self, variances: Doubles, counts: Doubles) -> Doubles:
        if self.spread != "spherical":
            return np.maximum(variances, self.variance_floors)
        counts = np.broadcast_to(counts, variances.shape)
        pooled = np.average(variances, axis=2, weights=counts, keepdims=True)
        return np.maximum(pooled, self.variance_floors.mean())

    def _matrices(self, matrices: Doubles, counts: Doubles) -> Doubles:
        if self.spread == "tied":
            matrices = (matrices * counts).sum(1, keepdims=True) / counts.sum(1, keepdims=True)
        return floored_covariances(matrices, self.variance_floors)


def _outer(vectors: Doubles) -> Doubles:
    return vectors[..., None] * vectors[..., None, :]


def _proportional(counts: Doubles, old: Doubles, least: float) -> Doubles:
    """Along the last axis."""
    counts = counts + 1e-12 * old  # which decides a row with no counts
    shares = np.maximum(counts / counts.sum(axis=2, keepdims=True), least) * (old > 0)
    return shares / shares.sum(axis=2, keepdims=True)
