"""Sha and Saul's large-margin output model: each component is one positive semidefinite matrix.

With z = [whitened x, 1], a component's distance is z' Phi z, and a state scores
log sum exp(-distance) over its components.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.kernels.scoring import GaussianScorer
from pyhmmk.model.arrays import Doubles, Floats, Indices
from pyhmmk.model.model_set import ModelSet

RIDGE = 1e-6  # of a matrix's mean diagonal: it gives a singular one a centre


class Ellipsoids(NamedTuple):
    matrices: Doubles  # (n_components, width + 1, width + 1)
    state_start: Indices  # (n_states + 1,) ranges of components
    mean: Doubles
    whitening: Doubles  # (width, width): whitened x = whitening @ (x - mean)

    @classmethod
    def from_gaussians(cls, models: ModelSet, mean: Doubles, covariance: Doubles) -> Ellipsoids:
        """Scores equal the Gaussians', less one constant that makes every matrix semidefinite."""
        if models.is_discrete or models.n_streams > 1:
            raise InputError("large-margin training needs Gaussian models with one stream")
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        spreads = models.gaussian_spreads()[models.component_gaussian]
        spreads = spreads if spreads.ndim == 3 else spreads[:, None] * np.eye(len(mean))
        spreads = whitening @ spreads @ whitening.T
        centres = (
            models.means[models.gaussian_mean[models.component_gaussian]] - mean
        ) @ whitening.T
        offsets = np.linalg.slogdet(spreads)[1] / 2 - np.log(
            np.maximum(models.component_weight, 1e-30)
        )
        lifted = np.concatenate(
            [np.broadcast_to(np.eye(len(mean)), spreads.shape), -centres[..., None]], 2
        )
        matrices = lifted.mT @ np.linalg.inv(spreads) @ lifted / 2
        matrices[:, -1, -1] += offsets - offsets.min() + 1  # 1 more, so that each has full rank
        return cls(matrices, models.mixture_start, mean, whitening)

    def augmented(self, frames: Floats) -> Floats:
        z = np.ones((len(frames), len(self.mean) + 1), np.float32)
        z[:, :-1] = (frames - self.mean) @ self.whitening.T
        return z

    def scorer(self) -> GaussianScorer:
        """Completing the square makes each matrix an unnormalised Gaussian over the frames."""
        width = len(self.mean)
        curvature, slope = self.matrices[:, :-1, :-1], self.matrices[:, :-1, -1:]
        ridges = RIDGE * np.einsum("kii->k", curvature) / width + 1e-12
        curvature = curvature + ridges[:, None, None] * np.eye(width)
        centres = -np.linalg.solve(curvature, slope)
        lowest = self.matrices[:, -1, -1] + (slope * centres).sum(axis=(1, 2))
        precisions = 2 * self.whitening.T @ curvature @ self.whitening
        return GaussianScorer(
            [width],
            self.state_start,
            np.ones((len(self.state_start) - 1, 1)),
            -lowest,
            np.arange(len(lowest)),
            self.mean + np.linalg.solve(self.whitening, centres)[..., 0],
            np.linalg.cholesky(precisions, upper=True),
        )
