"""MAP adaptation: the old parameters count as some frames of data (Gauvain and Lee, 1994)."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import GaussianSums, Statistics
from pyhmmk.train.floors import Floors
from pyhmmk.train.ml.distributions import weight_rows
from pyhmmk.train.ml.gaussian_update import update_gaussians

USUAL_TAU = 20.0  # what HTK uses, though its manual says 10


def map_update(
    models: ModelSet,
    statistics: Statistics,
    floors: Floors,
    flags: str = "m",
    tau: float = USUAL_TAU,
) -> ModelSet:
    """As in HTK, a variance takes no account of how far its mean has moved."""
    if models.is_discrete or models.has_full_covariances:
        raise InputError("MAP adaptation needs diagonal Gaussians")
    sums, owners = statistics.gaussian_sums(models), models.gaussian_variance
    counts = sums.counts + tau
    has_own_centre = (np.bincount(owners)[owners] == 1) & (counts > 0) & ("m" in flags)
    shifts = sums.first / np.where(has_own_centre, counts, np.inf)[:, None]
    second = sums.second + tau * (models.gaussian_spreads() - shifts**2)
    new = update_gaussians(models, GaussianSums(counts, sums.first, second), flags, floors)
    if "w" not in flags:
        return new
    widths = models.mean_widths[models.gaussian_mean[models.component_gaussian]]
    priors = np.maximum(tau * widths * models.component_weight - 1, 0)
    weights = weight_rows(models).proportional(priors + statistics.component_counts, floors.weight)
    return replace(new, component_weight=weights)
