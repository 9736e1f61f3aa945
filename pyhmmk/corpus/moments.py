"""The mean and spread of all frames of a corpus."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.model.arrays import Doubles, Floats


class Moments(NamedTuple):
    n_frames: int
    mean: Doubles
    variance: Doubles
    covariance: Doubles | None = None

    @property
    def safe_variance(self) -> Doubles:
        """The variance, with a stand-in for constant features so that floors stay positive."""
        is_constant = self.variance <= np.maximum(1e-15 * self.mean**2, 1e-28)
        return np.where(is_constant, np.maximum(1.0, self.mean**2), self.variance)

    @property
    def safe_covariance(self) -> Doubles:
        """Positive definite, even where features are constant or dependent."""
        covariance = np.diag(self.variance) if self.covariance is None else self.covariance
        return covariance + np.diag(self.safe_variance * (1 + 1e-4) - self.variance)


def moments(corpus: Corpus, full: bool = False) -> Moments:
    return corpus.map_reduce(lambda batch: frame_moments(batch.used_frames(), full), pooled)


def frame_moments(frames: Floats | Doubles, full: bool = False) -> Moments:
    gaps = frames.astype(np.float64)
    mean = gaps.mean(axis=0)
    gaps -= mean
    variance = np.einsum("ti,ti->i", gaps, gaps) / len(gaps)
    return Moments(len(gaps), mean, variance, gaps.T @ gaps / len(gaps) if full else None)


def pooled(a: Moments, b: Moments) -> Moments:
    """Combine central moments, which unlike raw sums keep their digits far from the origin."""
    n_frames = a.n_frames + b.n_frames
    share_a, share_b = a.n_frames / n_frames, b.n_frames / n_frames
    gap = b.mean - a.mean
    variance = share_a * a.variance + share_b * b.variance + share_a * share_b * gap**2
    covariance = None
    if a.covariance is not None and b.covariance is not None:
        between = share_a * share_b * np.outer(gap, gap)
        covariance = share_a * a.covariance + share_b * b.covariance + between
    return Moments(n_frames, a.mean + share_b * gap, variance, covariance)
