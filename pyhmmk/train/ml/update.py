"""The maximum-likelihood update."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from pyhmmk.errors import listing, warn
from pyhmmk.formats.models.keywords import DPROB_SCALE
from pyhmmk.graph.scorer import log
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.model_set import MIN_WEIGHT, ModelSet
from pyhmmk.model.statistics import Statistics
from pyhmmk.train.floors import Floors
from pyhmmk.train.ml.distributions import transition_rows, weight_rows, with_transitions
from pyhmmk.train.ml.gaussian_update import LEAST_COUNT, update_gaussians


class MlUpdate(NamedTuple):
    floors: Floors
    flags: str = "tmvw"  # transitions, means, variances, weights (and discrete outputs)
    keep_free_ending: bool = True
    # HTK keeps discrete outputs as truncated logs throughout, and HInit floors without rescaling.
    symbols: Literal["exact", "truncated", "truncated, unscaled"] = "exact"

    def __call__(
        self, models: ModelSet, statistics: Statistics, weight_counts: Doubles | None = None
    ) -> ModelSet:
        """The weights follow `weight_counts`, if given, and the Gaussians still their own."""
        if not models.is_discrete:
            sums = statistics.gaussian_sums(models)
            models = update_gaussians(models, sums, self.flags, self.floors)
        if "w" in self.flags:
            rows = weight_rows(models)
            rows = rows._replace(is_free=np.ones_like(rows.is_free))  # a floor revives a zero
            counts = statistics.component_counts if weight_counts is None else weight_counts
            shares = rows.proportional(counts)
            counts = np.where(shares > MIN_WEIGHT, counts, 0)
            if self.symbols == "exact" or not models.is_discrete:
                weights = rows.proportional(counts, self.floors.weight)
            else:
                weights = _truncated(np.maximum(shares * (shares > MIN_WEIGHT), self.floors.weight))
                if self.symbols == "truncated" and self.floors.weight:
                    weights = _truncated(rows.proportional(weights))
            models = replace(models, component_weight=weights)
        if "t" in self.flags:
            rows = transition_rows(models, self.keep_free_ending)
            flat = rows.proportional(statistics.transition_counts, self.floors.transition)
            models = with_transitions(models, flat)
        return models


def _truncated(probabilities: Doubles) -> Doubles:
    return np.exp(np.trunc(DPROB_SCALE * log(probabilities) - 1e-9) / DPROB_SCALE)


def report_starved(models: ModelSet, statistics: Statistics, hmms: Iterable[int]) -> None:
    """Warn of the states and components of these HMMs that got no data."""
    is_starved = statistics.component_counts <= LEAST_COUNT
    if not is_starved.any():
        return
    starts = models.mixture_start[:: models.n_streams]
    n_starved = np.add.reduceat(is_starved.astype(int), starts[:-1])
    is_empty = n_starved == np.diff(starts)
    places = [
        f"{hmm.name} state {number}"
        + ("" if is_empty[state] else f" ({n_starved[state]} of its Gaussians)")
        for hmm in (models.hmms[index] for index in hmms)
        for number, state in enumerate(hmm.states, 2)
        if is_empty[state] or (n_starved[state] and not models.is_discrete)
    ]
    if places:
        warn(f"no frames reached these, so they keep their parameters: {listing(places)}")
