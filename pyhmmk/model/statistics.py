"""Posterior-weighted sums over frames: all that an update needs to know about the data."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from pyhmmk.kernels.scoring import padded_size
from pyhmmk.model.arrays import Doubles, Offsets, group_sums
from pyhmmk.model.model_set import ModelSet


@dataclass(eq=False)
class Statistics:
    transition_counts: Doubles  # laid out as `ModelSet.flat_transitions`
    component_counts: Doubles
    first: Doubles  # (n_gaussians, padded width): sums of frame - current mean
    second: Doubles  # sums of its squares or, for full covariances, of its outer products

    @classmethod
    def zeros(cls, models: ModelSet) -> Statistics:
        padded = padded_size(max(models.stream_widths))
        return cls(
            np.zeros(sum(matrix.size for matrix in models.transitions)),
            np.zeros(len(models.component_weight)),
            np.zeros((models.n_gaussians, padded)),
            np.zeros((models.n_gaussians, padded**2 if models.has_full_covariances else padded)),
        )

    def add(self, other: Statistics) -> Statistics:
        """Add in place."""
        for field in fields(self):
            getattr(self, field.name).__iadd__(getattr(other, field.name))
        return self

    def gaussian_sums(self, models: ModelSet) -> GaussianSums:
        n_gaussians, padded = self.first.shape
        width = max(models.stream_widths)
        if self.second.shape[1] > padded:
            upper = np.triu(self.second.reshape(n_gaussians, padded, padded)[:, :width, :width])
            second = upper + np.triu(upper, 1).transpose(0, 2, 1)
        else:
            second = self.second[:, :width]
        first = self.first[:, :width]
        if min(models.stream_widths) < width:  # the padding has summed the next stream's values
            inside = np.arange(width) < models.mean_widths[models.gaussian_mean, None]
            first = first * inside
            second = second * (inside if second.ndim == 2 else inside[:, None] & inside[..., None])
        counts = group_sums(models.component_gaussian, self.component_counts, n_gaussians)
        return GaussianSums(counts, first, second)


@dataclass(frozen=True, eq=False)
class GaussianSums:
    """Each Gaussian's sums about its current mean, without padding."""

    counts: Doubles  # (n_gaussians,)
    first: Doubles  # (n_gaussians, width)
    second: Doubles  # the same shape, or (n_gaussians, width, width) if any covariance is full

    @property
    def squares(self) -> Doubles:
        """`second`, or the diagonals of its matrices."""
        return np.einsum("gii->gi", self.second) if self.second.ndim == 3 else self.second

    def __add__(self, other: GaussianSums) -> GaussianSums:
        return GaussianSums(
            self.counts + other.counts, self.first + other.first, self.second + other.second
        )

    def with_count(self, count: float) -> GaussianSums:
        """Each Gaussian's sums, scaled as if they came from so many frames."""
        scales = count / np.maximum(self.counts, 1)
        return GaussianSums(
            self.counts * scales, (self.first.T * scales).T, (self.second.T * scales).T
        )

    def __sub__(self, other: GaussianSums) -> GaussianSums:
        return GaussianSums(
            self.counts - other.counts, self.first - other.first, self.second - other.second
        )


@dataclass(eq=False)
class PassTotals:
    """What one pass of embedded training has gathered."""

    statistics: Statistics
    n_examples: Offsets  # of each HMM
    log_likelihood: float = 0.0
    n_frames: int = 0

    @classmethod
    def zeros(cls, models: ModelSet) -> PassTotals:
        return cls(Statistics.zeros(models), np.zeros(len(models.hmms), np.int64))

    def add(self, other: PassTotals) -> PassTotals:
        """Add in place."""
        self.statistics.add(other.statistics)
        self.n_examples += other.n_examples
        self.log_likelihood += other.log_likelihood
        self.n_frames += other.n_frames
        return self

    def state_occupancy(self, models: ModelSet) -> Doubles:
        by_mixture = np.add.reduceat(self.statistics.component_counts, models.mixture_start[:-1])
        return by_mixture[:: models.n_streams]
