"""Deleted interpolation of discrete outputs and tied mixtures' weights with their monophones'."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.graph.contexts import split_name
from pyhmmk.model.arrays import Doubles, Indices, Offsets, group_sums
from pyhmmk.model.model_set import ModelSet
from pyhmmk.train.ml.distributions import ratio


class Smoothed(NamedTuple):
    weights: Doubles  # of each component; 0 throughout a mixture whose monophone has no counts
    own_share: Doubles  # (n_states, n_streams): lambda, the rest being the monophone's


def check_smoothable(models: ModelSet) -> None:
    """Counts can be pooled only if a stream's mixtures all have the same components."""
    sizes = np.diff(models.mixture_start).reshape(-1, models.n_streams)
    gaussians = models.component_gaussian
    if (sizes != sizes[0]).any() or np.ptp(gaussians.reshape(len(sizes), -1), axis=0).any():
        raise InputError(
            "only discrete and tied-mixture models, with one codebook for each stream, can be "
            "smoothed; update others with HERest -p 0"
        )


def deleted_interpolation(
    models: ModelSet, blocks: Sequence[Doubles], max_steps: int = 16, epsilon: float = 1e-4
) -> Smoothed:
    """`blocks` are the component counts of separate parts of the data.

    Each mixture gets the blend that best predicts every block from the others.
    """
    check_smoothable(models)
    if len(blocks) < 2:
        raise InputError("deleted interpolation needs the counts of at least two parts of the data")
    mixture, n_mixtures = models.component_mixture, models.n_states * models.n_streams
    width = len(mixture) // models.n_states
    slot = (_monophone_states(models)[:, None] * width + np.arange(width)).ravel()

    def estimates(counts: Doubles) -> tuple[Doubles, Doubles]:
        pooled = group_sums(slot, counts)[slot]
        own, shared = (ratio(c, group_sums(mixture, c)[mixture]) for c in (counts, pooled))
        return own, shared

    total: Doubles = sum(blocks[1:], blocks[0])
    terms = []
    for number, held_out in enumerate(blocks):
        # Subtracting from the total would lose small counts, which decide the slope at the ends.
        others = (block for other, block in enumerate(blocks) if other != number)
        own, shared = estimates(sum(others, np.zeros_like(total)))
        seen = np.flatnonzero(held_out)
        terms.append((mixture[seen], held_out[seen], own[seen], shared[seen]))
    held = _HeldOut(*map(np.concatenate, zip(*terms, strict=True)))
    share = _best_shares(held, n_mixtures, max_steps, epsilon)
    own, shared = estimates(total)
    weights = share[mixture] * own + (1 - share[mixture]) * shared
    return Smoothed(weights, share.reshape(-1, models.n_streams))


def _monophone_states(models: ModelSet) -> Offsets:
    """A number for each state's phone and place. A tied state goes with its first model."""
    numbers: dict[tuple[str, int, int], int] = {}
    found: dict[int, int] = {}
    for entry in models.logical.values():
        name, states, _ = models.hmms[entry]
        for place, state in enumerate(states):
            key = split_name(name)[1], len(states), place
            found.setdefault(state, numbers.setdefault(key, len(numbers)))
    return np.array([found.get(state, len(numbers)) for state in range(models.n_states)])


class _HeldOut(NamedTuple):
    """Each count in a deleted block, with the two weights that the other blocks give it."""

    mixture: Indices
    counts: Doubles
    own: Doubles
    shared: Doubles

    def slopes(self, share: Doubles) -> Doubles:
        """Of each mixture's log likelihood. As in HTK, a count of probability 0 is left out."""
        part = share[self.mixture]
        blend = part * self.own + (1 - part) * self.shared
        terms = ratio(self.counts * (self.own - self.shared), blend)
        return group_sums(self.mixture, terms, len(share))


def _best_shares(held: _HeldOut, n_mixtures: int, max_steps: int, epsilon: float) -> Doubles:
    """Bisects all the mixtures' slopes at once."""
    rises = held.slopes(np.zeros(n_mixtures)) > 0
    is_open = rises & (held.slopes(np.ones(n_mixtures)) < 0)
    share, move = rises.astype(np.float64), np.full(n_mixtures, -0.5)
    kept = is_open[held.mixture]
    held = _HeldOut._make(column[kept] for column in held)
    for _ in range(max_steps):
        if not is_open.any():
            break
        share[is_open] += move[is_open]
        slopes = held.slopes(share)
        is_open &= np.abs(slopes) >= epsilon
        move = np.copysign(move / 2, slopes)
    return share
