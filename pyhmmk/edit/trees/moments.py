"""What a tree knows of its items: the sums over frames that their Gaussians imply.

Moments have the shape (..., n_states, 1 + 2 * size): for each state of an item, its occupancy, the
sum of its frames and the sum of their squares. Pooling items is adding their moments.
"""

from __future__ import annotations

import math

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.model_set import ABSENT, ModelSet

LEAST_VARIANCE = LEAST_FRAMES = 1e-30  # keep logarithms and quotients finite
LOG_2_PI_E = math.log(2 * math.pi * math.e)


def state_gaussians(models: ModelSet, states: Indices) -> tuple[Doubles, Doubles]:
    """Means and variances, with the streams end to end."""
    mixtures = states[..., None] * models.n_streams + np.arange(models.n_streams)
    starts = models.mixture_start[mixtures]
    if models.is_discrete:
        raise InputError("trees need Gaussian states, but these models are discrete")
    if (most := (models.mixture_start[mixtures + 1] - starts).max()) > 1:
        raise InputError(
            f"trees need one Gaussian a state, but a clustered state has {most}; "
            "tie the states before adding mixture components"
        )
    gaussians = models.component_gaussian[starts]
    if (models.gaussian_variance[gaussians] == ABSENT).any():
        raise InputError("trees need diagonal covariances, but a clustered state has a full one")
    inside = np.arange(models.means.shape[1]) < np.array(models.stream_widths)[:, None]
    means = models.means[models.gaussian_mean[gaussians]][..., inside]
    variances = models.variances[models.gaussian_variance[gaussians]][..., inside]
    return means.astype(np.float64), variances.astype(np.float64)


def moments_of(means: Doubles, variances: Doubles, occupancy: Doubles) -> Doubles:
    """Items lie along the first axis. Sums are about their average, which spares precision."""
    centred, frames = means - means.mean(axis=0), occupancy[..., None]
    return np.concatenate([frames, frames * centred, frames * (variances + centred**2)], axis=-1)


def pooled_gaussian(moments: Doubles) -> tuple[Doubles, Doubles]:
    """The mean, about the items' average, and the variance."""
    frames, size = moments[..., :1], moments.shape[-1] // 2
    scale = 1 / np.maximum(frames, LEAST_FRAMES)
    means, variances = moments[..., 1 : 1 + size] * scale, moments[..., 1 + size :] * scale
    variances -= means * means
    return means, np.maximum(variances, LEAST_VARIANCE, out=variances)


def log_likelihood(moments: Doubles) -> Doubles:
    """Of the frames under their own Gaussian: -n/2 times the sum of 1 + log(2 pi variance)."""
    variances = pooled_gaussian(moments)[1]
    per_frame = np.log(variances).sum(axis=-1) + variances.shape[-1] * LOG_2_PI_E
    return np.asarray(-0.5 * (moments[..., 0] * per_frame).sum(axis=-1))


def merging_costs(moments: Doubles, others: Doubles) -> Doubles:
    """The log likelihood lost by pooling one cluster with each of the others."""
    return log_likelihood(moments) + log_likelihood(others) - log_likelihood(moments + others)
