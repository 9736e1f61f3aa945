"""Splitting and merging the components of mixtures."""

from __future__ import annotations

from dataclasses import replace
from heapq import heappop, heappush
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.edit.pools import (
    components_of,
    copied,
    indices,
    mixtures_of,
    spans,
    with_diagonal_gaussians,
)
from pyhmmk.errors import InputError
from pyhmmk.formats.models.keywords import LARGEST_COUNT
from pyhmmk.model.arrays import Doubles, Indices, Mask, starts_of
from pyhmmk.model.builder import MOST_POOL_VALUES
from pyhmmk.model.model_set import ABSENT, MIN_WEIGHT, ModelSet
from pyhmmk.model.selection import used_by

SHIFT = 0.2  # of each half's mean, in standard deviations
# HTK's manual (MU) spares a Gaussian whose gConst is so many deviations below the set's mean.
# HHEd is seen to split it all the same if its mixture has no other.
NARROW = 4
MOST_MERGED = 2048  # components of a mixture; the table of costs is square


def live_counts(models: ModelSet) -> Indices:
    """How many components of each mixture are not defunct."""
    is_live = models.component_weight > MIN_WEIGHT
    return indices(np.bincount(models.component_mixture, is_live))


def split_mixtures(
    models: ModelSet, n_components: ArrayLike, mixtures: ArrayLike | None = None
) -> ModelSet:
    """MU: bring mixtures (default: all) up to a number of live components, or one number each.

    Of the components split least often, the heaviest is halved and its means moved apart. The
    second half takes a defunct component's place, or a new one. Both halves are untied; tied
    states stay tied.
    """
    chosen, targets = _targets(models, n_components, mixtures)
    if not (n_live := live_counts(models)[chosen]).all():
        raise InputError(f"a mixture has no component with a weight above {MIN_WEIGHT:g}")
    n_splits = targets - n_live
    chosen, targets, n_splits = (values[n_splits > 0] for values in (chosen, targets, n_splits))
    if not len(chosen):
        return models
    if int(targets.sum()) * max(models.stream_widths) > MOST_POOL_VALUES:
        raise InputError(f"the models would need over {MOST_POOL_VALUES:,} values of one kind")
    are_narrow = _is_narrow(models)
    models = resized(models, chosen, np.maximum(np.diff(models.mixture_start)[chosen], targets))
    weights, gaussians = models.component_weight, models.component_gaussian  # the copy's own
    counts = [0] * len(weights)
    shifts = np.zeros(len(weights))
    is_new = np.zeros(len(weights), bool)

    def rank(component: int) -> tuple[bool, float, int]:  # in float32, which decides HTK's ties
        turn = float(np.float32(counts[component]) - np.float32(weights[component]))
        return bool(are_narrow[gaussians[component]]), turn, component

    for mixture, n_wanted in zip(chosen.tolist(), n_splits.tolist(), strict=True):
        components = range(*models.mixture_start[mixture : mixture + 2])
        live = sorted(rank(at) for at in components if weights[at] > MIN_WEIGHT)
        for second in [at for at in components if weights[at] <= MIN_WEIGHT][:n_wanted]:
            first = heappop(live)[-1]
            weights[first] = weights[second] = weights[first] / 2
            counts[first] = counts[second] = counts[first] + 1
            shifts[first], shifts[second] = shifts[first] + SHIFT, shifts[first] - SHIFT
            gaussians[second] = gaussians[first]
            is_new[first] = is_new[second] = True
            heappush(live, rank(first))
            heappush(live, rank(second))
    models, gaussians[is_new] = shifted_copies(models, gaussians[is_new], shifts[is_new])
    return models


def shifted_copies(models: ModelSet, gaussians: Indices, by: Doubles) -> tuple[ModelSet, Indices]:
    """Add wholly untied copies of Gaussians, with means moved by so many standard deviations."""
    macros = models.macros
    models, made = copied(replace(models, macros=()), "m", gaussians)
    is_full = models.gaussian_variance[made] == ABSENT
    variances = np.empty((len(made), models.means.shape[1]), np.float32)
    variances[~is_full] = models.variances[models.gaussian_variance[made[~is_full]]]
    precisions = models.precisions[models.gaussian_precision[made[is_full]]].astype(np.float64)
    variances[is_full] = np.linalg.inv(precisions).diagonal(axis1=1, axis2=2)
    means = models.gaussian_mean[made]
    is_inside = np.arange(variances.shape[1]) < models.mean_widths[means, None]
    models.means[means] += by[:, None] * np.sqrt(variances) * is_inside
    return replace(models, macros=macros), made


def resized(models: ModelSet, mixtures: Indices, new_sizes: Indices) -> ModelSet:
    """Cut mixtures short, or pad them with components of weight 0 that are yet to be filled."""
    old = np.diff(models.mixture_start)
    sizes = old.copy()
    sizes[mixtures] = new_sizes
    starts, n_kept = starts_of(sizes), np.minimum(old, sizes)
    before, after = spans(models.mixture_start[:-1], n_kept), spans(starts[:-1], n_kept)
    weights, gaussians = np.zeros(starts[-1]), np.full(starts[-1], ABSENT, np.int32)
    weights[after] = models.component_weight[before]
    gaussians[after] = models.component_gaussian[before]
    return replace(
        models, mixture_start=starts, component_weight=weights, component_gaussian=gaussians
    )


def merge_mixtures(
    models: ModelSet, n_components: ArrayLike, mixtures: ArrayLike | None = None
) -> ModelSet:
    """MD: drop defunct components, then merge the cheapest pair until so many are left."""
    chosen, targets = _targets(models, n_components, mixtures)
    is_large = np.diff(models.mixture_start)[chosen] > targets
    chosen, targets = chosen[is_large], targets[is_large]
    components = components_of(models, chosen)
    if (models.gaussian_variance[models.component_gaussian[components]] == ABSENT).any():
        raise InputError("only components with diagonal covariances can be merged")
    if not len(chosen):
        return models
    merged = [_merged(models, m, n) for m, n in zip(chosen.tolist(), targets.tolist(), strict=True)]
    weights, gaussians, means, variances = map(np.concatenate, zip(*merged, strict=True))
    sizes = indices([len(mixture[0]) for mixture in merged])
    is_new = gaussians == ABSENT
    widths = np.repeat(np.take(models.stream_widths, chosen % models.n_streams), sizes)[is_new]
    models, gaussians[is_new] = with_diagonal_gaussians(
        resized(models, chosen, sizes), means[is_new], variances[is_new], widths
    )
    components = components_of(models, chosen)
    models.component_weight[components], models.component_gaussian[components] = weights, gaussians
    return models


def _merged(
    models: ModelSet, mixture: int, target: int
) -> tuple[Doubles, Indices, Doubles, Doubles]:
    """Weights, Gaussians (ABSENT for a merged one), means and variances."""
    components = np.arange(*models.mixture_start[mixture : mixture + 2])
    components = components[models.component_weight[components] > MIN_WEIGHT]
    weights, gaussians = models.component_weight[components], models.component_gaussian[components]
    means = models.means[models.gaussian_mean[gaussians]].astype(np.float64)
    variances = models.variances[models.gaussian_variance[gaussians]].astype(np.float64)

    def pooled(a: int, others: slice) -> tuple[Doubles, Doubles]:
        share = (weights[others] / (weights[a] + weights[others]))[:, None]
        gap = means[others] - means[a]
        spread = variances[a] + share * (variances[others] - variances[a] + (1 - share) * gap**2)
        return means[a] + share * gap, spread

    def costs_with(a: int) -> Doubles:
        """The log likelihood lost by merging `a` with each component."""
        alone = weights * np.log(variances).sum(axis=1)
        joint = (weights[a] + weights) * np.log(pooled(a, slice(None))[1]).sum(axis=1)
        return np.where(np.arange(len(weights)) == a, np.inf, joint - alone - alone[a])

    n = len(weights)
    if n > MOST_MERGED:
        raise InputError(f"a mixture to merge has {n} components, and the limit is {MOST_MERGED}")
    costs = np.array([costs_with(a) for a in range(n)])
    bounds = costs.min(axis=1, initial=np.inf) if n else costs  # no row has a lower cost
    while n > target:
        while (least := costs[a := int(bounds[:n].argmin()), :n].min()) > bounds[a]:
            bounds[a] = least
        a, b = sorted((a, int(costs[a, :n].argmin())))
        (means[a],), (variances[a],) = pooled(a, slice(b, b + 1))
        weights[a], gaussians[a] = weights[a] + weights[b], ABSENT
        n -= 1
        for values in (weights, gaussians, means, variances, bounds, costs, costs.T):
            values[b] = values[n]
        costs[a] = costs[:, a] = costs_with(a)
        bounds = np.minimum(bounds, costs[a])
        bounds[a] = -np.inf
    return weights[:n], gaussians[:n], means[:n], variances[:n]


def resize_by_occupancy(
    models: ModelSet, occupancy: Doubles, average: float, power: float, n_steps: int = 1
) -> ModelSet:
    """PS: make each state's components proportional to a power of its occupancy.

    Mixtures that grow go one of `n_steps` geometric steps towards their size.
    """
    states = indices(np.flatnonzero(used_by(models, models.logical.values())["s"]))
    if not occupancy[states].any():
        raise InputError("no state has any occupancy")
    shares = (occupancy[states] / occupancy[states].max()) ** power
    wanted = np.maximum(np.floor(average * shares / shares.mean() + 0.5), 1)
    mixtures = mixtures_of(models, states)
    wanted, now = wanted.repeat(models.n_streams), live_counts(models)[mixtures]
    step = np.maximum(np.floor(now * (wanted / now) ** (1 / n_steps) + 0.5), now + 1)
    targets = np.where(wanted > now, step, wanted)
    return split_mixtures(merge_mixtures(models, targets, mixtures), targets, mixtures)


def _targets(
    models: ModelSet, n_components: ArrayLike, mixtures: ArrayLike | None
) -> tuple[Indices, Indices]:
    if models.is_discrete:
        raise InputError("discrete models have no Gaussians to split or merge")
    n_mixtures = len(models.mixture_start) - 1
    listed = np.arange(n_mixtures) if mixtures is None else np.asarray(mixtures)
    if listed.ndim != 1 or not _are_whole(listed, 0, n_mixtures - 1):
        raise InputError(f"the mixtures must be a list of numbers from 0 to {n_mixtures - 1}")
    if (counts := np.asarray(n_components)).shape not in ((), (1,), listed.shape):
        raise InputError(
            f"give one number of components, or one for each of {len(listed)} mixtures"
        )
    if not _are_whole(counts, 1, LARGEST_COUNT):
        raise InputError(f"a mixture has from 1 to {LARGEST_COUNT} components")
    chosen, targets = indices(listed), np.broadcast_to(counts, listed.shape)
    chosen, firsts = np.unique(chosen, return_index=True)
    return chosen, indices(targets[firsts])


def _are_whole(values: NDArray[Any], least: int, most: int) -> bool:
    if values.dtype.kind not in "iuf":
        return False
    return bool(((least <= values) & (values <= most) & (values == np.floor(values))).all())


def _is_narrow(models: ModelSet) -> Mask:
    constants = models.gaussian_constants()
    used = constants[used_by(models, range(len(models.hmms)))["m"]]
    return np.asarray(constants < used.mean() - NARROW * used.std() - 1e-6)
