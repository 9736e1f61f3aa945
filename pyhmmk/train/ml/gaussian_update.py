"""Means and covariances from sums. EBW differs from ML only in the sums that it passes here."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pyhmmk.model.arrays import Doubles, Indices, Mask
from pyhmmk.model.model_set import ABSENT, ModelSet
from pyhmmk.model.statistics import GaussianSums
from pyhmmk.train.floors import Floors

LEAST_COUNT = 1e-4  # frames; with fewer, a parameter is starved and keeps its value


def update_gaussians(models: ModelSet, sums: GaussianSums, flags: str, floors: Floors) -> ModelSet:
    """Update means if `flags` has m, and variances and precisions if it has v."""
    shifts = np.zeros(models.means.shape)
    if "m" in flags:
        is_fed, averages = pool_averages(models.gaussian_mean, len(shifts), sums.counts, sums.first)
        shifts[is_fed] = averages
        models = replace(models, means=(models.means + shifts).astype(np.float32))
    if "v" not in flags:
        return models

    # A tied variance stays centred on the old means, as in HTK. That is a valid EM step too.
    is_full = models.gaussian_precision != ABSENT
    spread = np.where(is_full, len(models.variances) + models.gaussian_precision, 0)
    spread = np.where(is_full, spread, models.gaussian_variance)
    shift = shifts[models.gaussian_mean] * (np.bincount(spread)[spread] == 1)[:, None]
    moved = sums.first - 0.5 * sums.counts[:, None] * shift
    streams = models.gaussian_stream

    entry = models.gaussian_variance[~is_full]
    squares = (sums.squares - 2 * shift * moved)[~is_full]
    variances = models.variances.copy()
    is_fed, averages = pool_averages(entry, len(variances), sums.counts[~is_full], squares)
    variances[is_fed] = floors.on_variances(averages, _streams(entry, streams[~is_full], is_fed))
    models = replace(models, variances=variances)
    if not is_full.any():
        return models

    entry = models.gaussian_precision[is_full]
    cross = shift[is_full, :, None] * moved[is_full, None]
    products = sums.second[is_full] - cross - cross.transpose(0, 2, 1)
    precisions = models.precisions.copy()
    is_fed, averages = pool_averages(entry, len(precisions), sums.counts[is_full], products)
    floored = floors.on_covariances(averages, _streams(entry, streams[is_full], is_fed))
    inverses = np.linalg.inv(floored)
    precisions[is_fed] = (inverses + inverses.transpose(0, 2, 1)) / 2
    return replace(models, precisions=precisions)


def with_floored_variances(models: ModelSet, floors: Floors) -> ModelSet:
    spreads = models.gaussian_spreads()
    unmoved = GaussianSums(np.ones(len(spreads)), np.zeros(spreads.shape[:2]), spreads)
    return update_gaussians(models, unmoved, "v", floors) if len(spreads) else models


def pool_averages(
    entry: Indices, n_entries: int, counts: Doubles, sums: Doubles
) -> tuple[Mask, Doubles]:
    """Which pool entries have data, and their averages over the Gaussians that share them."""
    totals = np.zeros((n_entries, *sums.shape[1:]))
    if np.bincount(entry).max(initial=0) > 1:
        np.add.at(totals, entry, sums)
    else:
        totals[entry] = sums  # many times faster
    pooled_counts = np.bincount(entry, counts, n_entries)
    is_fed = pooled_counts > LEAST_COUNT
    return is_fed, (totals[is_fed].T / pooled_counts[is_fed]).T


def _streams(entry: Indices, gaussian_stream: Indices, chosen: Mask) -> Indices:
    streams = np.zeros(len(chosen), np.int32)
    streams[entry] = gaussian_stream
    return streams[chosen]
