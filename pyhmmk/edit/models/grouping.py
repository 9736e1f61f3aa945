"""Tying by similarity: clusters of states (TC, NC) and pools of components (TI on mixtures)."""

from __future__ import annotations

import heapq
import math
from dataclasses import replace
from itertools import count

import numpy as np

from pyhmmk.edit.models.items import Items
from pyhmmk.edit.models.mixtures import SHIFT, resized, shifted_copies
from pyhmmk.edit.models.tying import tie, with_macros
from pyhmmk.edit.pools import components_of, distinct, indices, mixtures_of, pointers
from pyhmmk.errors import InputError
from pyhmmk.formats.models.keywords import TIED_MIXTURES
from pyhmmk.graph.scorer import make_scorer
from pyhmmk.model.arrays import Doubles, Indices, starts_of
from pyhmmk.model.model_set import ABSENT, Macro, ModelSet
from pyhmmk.model.selection import used_by

MOST_CLUSTERED = 20_000  # the table of distances is square


def cluster_states(
    models: ModelSet,
    stem: str,
    items: Items,
    *,
    n_clusters: int = 1,
    threshold: float = math.inf,
    occupancy: Doubles | None = None,
    min_occupancy: float = 0.0,
) -> ModelSet:
    """NC and TC: furthest-neighbour clustering, with the clusters tied as stem1, stem2, ...

    Merging stops at `n_clusters`, or at a distance of `threshold`. Then each cluster with less
    than `min_occupancy` joins its nearest.
    """
    listed = pointers(models, "s")[items.owners]
    states = distinct(listed)
    if len(states) > MOST_CLUSTERED:
        raise InputError(f"at most {MOST_CLUSTERED:,} states can be clustered at once")
    distances = state_distances(models, states)
    np.fill_diagonal(distances, np.inf)
    nearest, everyone = distances.argmin(axis=1), np.arange(len(states))
    clusters = {number: [state] for number, state in enumerate(states.tolist())}

    def merge(a: int, b: int) -> None:
        clusters[a] += clusters.pop(b)
        distances[a] = distances[:, a] = np.maximum(distances[a], distances[b])
        distances[b] = distances[:, b] = np.inf
        stale = (nearest == a) | (nearest == b)  # other distances have not changed
        nearest[stale] = distances[stale].argmin(axis=1)
        nearest[b] = -1

    while len(clusters) > n_clusters:
        a = int(distances[everyone, nearest].argmin())
        if distances[a, nearest[a]] >= threshold:
            break
        merge(a, int(nearest[a]))
    while occupancy is not None and len(clusters) > 1:
        frames, a = min((occupancy[members].sum(), a) for a, members in clusters.items())
        if frames >= min_occupancy:
            break
        merge(a, int(nearest[a]))
    groups = (items.owners[np.isin(listed, members)][::-1] for members in clusters.values())
    return tie(models, [(f"{stem}{n}", Items("s", slots)) for n, slots in enumerate(groups, 1)])


def state_distances(models: ModelSet, states: Indices) -> Doubles:
    """The three measures of HTK's manual, averaged over streams."""
    distances = np.zeros((len(states), len(states)))
    for mixtures in mixtures_of(models, states).reshape(len(states), -1).T:
        components, sizes = components_of(models, mixtures), np.diff(models.mixture_start)[mixtures]
        gaussians = models.component_gaussian[components]
        if models.is_discrete or TIED_MIXTURES in models.file_options:
            weights = models.component_weight[components].reshape(len(states), -1)
            for row, state_weights in zip(distances, weights, strict=True):
                row += np.sqrt(((weights - state_weights) ** 2).mean(axis=1))
        elif sizes.max() == 1 and (models.gaussian_variance[gaussians] != ABSENT).all():
            width = models.stream_widths[mixtures[0] % models.n_streams]
            means = models.means[models.gaussian_mean[gaussians], :width].astype(np.float64)
            scales = models.variances[models.gaussian_variance[gaussians], :width] ** -0.5
            for row, mean, scale in zip(distances, means, scales, strict=True):
                row += np.sqrt(((means - mean) ** 2 * scales) @ scale / width)
        else:
            scores = _scores_at_means(models, mixtures, gaussians)
            averages = np.add.reduceat(scores, starts_of(sizes)[:-1]) / sizes[:, None]
            distances -= averages + averages.T
    return distances / models.n_streams


def tie_mixtures(
    models: ModelSet, stem: str, mixtures: Indices, size: int, min_weight: float
) -> ModelSet:
    """TI on mixtures: all come to share `size` Gaussians, named stem1, stem2, ...

    These are their heaviest, split if there are too few. A Gaussian's weight follows the
    likelihood of its mean under the old mixture.
    """
    if models.is_discrete:
        raise InputError("discrete models have no Gaussians to tie")
    if len({models.stream_widths[s] for s in set((mixtures % models.n_streams).tolist())}) > 1:
        raise InputError("the mixtures are in streams of different widths")
    if size * min_weight >= 1:
        raise InputError(f"{size} weights of at least {min_weight:g} cannot add up to 1")
    # Equal weights, as HHEd's output shows: a newcomer to a full pool must be strictly heavier
    # than the lightest, of which the oldest leaves. The pool then lists the newest first.
    components, kept = components_of(models, mixtures), list[tuple[float, int]]()
    for at, weight in enumerate(models.component_weight[components].tolist()):
        if len(kept) < size:
            heapq.heappush(kept, (weight, at))
        elif weight > kept[0][0]:
            heapq.heapreplace(kept, (weight, at))
    gaussians = models.component_gaussian[components]
    pool = sorted((-weight, len(components) - at, gaussians[at], 0.0) for weight, at in kept)
    ranks = count(-1, -1)
    while len(pool) < size:
        weight, _, gaussian, shift = heapq.heappop(pool)
        for step in (SHIFT, -SHIFT):  # as in HTK, a half goes before others of its weight
            heapq.heappush(pool, (weight / 2, next(ranks), gaussian, shift + step))
    _, _, originals, shifts = zip(*sorted(pool), strict=True)
    models, shared = shifted_copies(models, indices(originals), np.array(shifts))
    scores = _scores_at_means(models, mixtures, shared).T
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights = _floored(weights / weights.sum(axis=1, keepdims=True), min_weight)
    models = resized(models, mixtures, np.full(len(mixtures), size, np.int32))
    places = components_of(models, mixtures).reshape(len(mixtures), size)
    models.component_weight[places], models.component_gaussian[places] = weights, shared
    macros = [Macro("m", f"{stem}{n}", g, "") for n, g in enumerate(shared.tolist(), 1)]
    return with_macros(models, macros)


def as_tied_mixtures(models: ModelSet) -> ModelSet:
    """HK TIEDHS: name each stream's one pool as HTK does, and save the set with <TMIX>."""
    states = indices(np.flatnonzero(used_by(models, range(len(models.hmms)))["s"]))
    macros = [macro for macro in models.macros if macro.type != "m"]
    for stream, mixtures in enumerate(mixtures_of(models, states).reshape(len(states), -1).T, 1):
        pool = models.component_gaussian[components_of(models, mixtures[:1])]
        every = models.component_gaussian[components_of(models, mixtures)]
        if models.is_discrete or not np.array_equal(every, np.tile(pool, len(states))):
            raise InputError(f"stream {stream} has no one pool of Gaussians; use JO and TI first")
        macros += (Macro("m", f"TM_{stream}_{n}", g, "") for n, g in enumerate(pool.tolist(), 1))
    options = models.file_options | {TIED_MIXTURES: "T"}
    return replace(models, macros=tuple(macros), file_options=options)


def _floored(weights: Doubles, least: float) -> Doubles:
    is_low = weights <= least
    room = 1 - least * is_low.sum(axis=1, keepdims=True)
    return np.where(is_low, least, weights * room / (weights * ~is_low).sum(axis=1, keepdims=True))


def _scores_at_means(models: ModelSet, mixtures: Indices, gaussians: Indices) -> Doubles:
    """(n_gaussians, n_mixtures) log likelihoods, from a set in which each mixture is a state."""
    components = components_of(models, mixtures)
    members, width = models.component_gaussian[components], models.means.shape[1]
    alone = replace(
        models,
        stream_widths=(width,),  # the padding adds nothing to a score
        gaussian_mean=models.gaussian_mean[members],
        gaussian_variance=models.gaussian_variance[members],
        gaussian_precision=models.gaussian_precision[members],
        component_gaussian=indices(np.arange(len(members))),
        component_weight=models.component_weight[components],
        mixture_start=starts_of(np.diff(models.mixture_start)[mixtures]),
        stream_weights=np.ones((0, 1), np.float32),
        state_stream_weights=np.full(len(mixtures), ABSENT, np.int32),
    )
    frames = models.means[models.gaussian_mean[gaussians]]
    return make_scorer(alone).scores(frames).astype(np.float64)
