"""Extended Baum-Welch updates: the default rule, and the rule of Mutsam's thesis.

Both add D frames' worth of the current Gaussian to the numerator less the denominator, and
estimate from the result as ML does. They differ in how they choose D, and in how they move
probabilities.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyhmmk.decode.classify import Classifier
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import GaussianSums
from pyhmmk.train.discriminative.criteria import ConditionalLikelihood, Criterion
from pyhmmk.train.discriminative.statistics import EbwStatistics, Side
from pyhmmk.train.floors import Floors
from pyhmmk.train.ml.distributions import (
    Rows,
    prior_rows,
    ratio,
    transition_rows,
    weight_rows,
    with_transitions,
)
from pyhmmk.train.ml.gaussian_update import update_gaussians

ALL_PARAMETERS = "ptmvw"  # priors, transitions, means, variances, weights and discrete outputs
LEAST_PRIOR = 1e-6
N_FIXED_POINT_STEPS = 30


class Counted(NamedTuple):
    """Probabilities with their counts on each side."""

    rows: Rows
    numerator: Doubles
    denominator: Doubles
    floor: float

    def floored(self, counts: Doubles) -> Doubles:
        # Never above the old value: a step must be able to be as small as the retries make it.
        return self.rows.proportional(counts, np.minimum(self.floor, self.rows.probabilities))


class DefaultUpdate(NamedTuple):
    """One D for each Gaussian and each row of probabilities, all multiplied by `damping`."""

    floors: Floors
    flags: str = ALL_PARAMETERS
    e: float = 2.0
    tau: float = 20.0

    def __call__(
        self,
        classifier: Classifier,
        numerator: Side,
        denominator: Side,
        damping: float,
        prior: GaussianSums | None = None,
    ) -> Classifier:
        """`prior` joins each Gaussian's numerator, to smooth it towards another estimate."""

        def move(counted: Counted) -> Doubles:
            """Woodland and Povey's iteration, with D counts of the old row on both sides."""
            rows, old = counted.rows, counted.rows.probabilities
            smoothing = damping * (self.e * rows.sums(counted.denominator) + self.tau)
            pull = ratio(counted.denominator, old)
            slack, new = rows.maxima(pull) - pull, old
            slack[~rows.is_free] = 0
            for _ in range(N_FIXED_POINT_STEPS):
                counts = counted.numerator + smoothing * old + slack * new
                new = rows.proportional(counts)
            return counted.floored(counts)

        models = classifier.models
        tables = _counted(classifier, numerator, denominator, self)
        moved = {letter: move(counted) for letter, counted in tables.items()}
        if not models.is_discrete:
            against = denominator.statistics.gaussian_sums(models)
            sums = numerator.statistics.gaussian_sums(models) - against
            sums = sums if prior is None else sums + prior
            spreads = models.gaussian_spreads()
            smoothing = np.maximum(2 * least_smoothing(sums, spreads), self.e * against.counts)
            smoothed = _smoothed(sums, spreads, damping * (smoothing + self.tau))
            models = update_gaussians(models, smoothed, self.flags, self.floors)
        return _assembled(classifier, models, moved)


class ThesisUpdate(NamedTuple):
    """One D for the whole set, multiplied by F, with the thesis's approximate gradients."""

    floors: Floors
    flags: str
    criterion: Criterion

    def __call__(self, classifier: Classifier, statistics: EbwStatistics, f: float) -> Classifier:
        models = classifier.models
        numerator, denominator = statistics.numerator, statistics.denominator
        is_cll = isinstance(self.criterion, ConditionalLikelihood)
        unit = 1.0 if is_cll else self.criterion.slope  # the thesis's weights s include lambda
        tables = _counted(classifier, numerator, denominator, self)
        if statistics.slopes is None:  # equation 3.29
            slopes = {
                letter: rows.is_free
                * (ratio(for_, rows.sums(for_)) - ratio(against, rows.sums(against)))
                for letter, (rows, for_, against, _) in tables.items()
            }
        else:
            ends = np.cumsum([len(classifier.priors), len(models.flat_transitions)])
            slopes = dict(zip("ptw", np.split(unit * statistics.slopes, ends), strict=True))
        d = 1 + max((abs(slopes[letter].min()) for letter in tables), default=0)
        if not models.is_discrete:
            sums = numerator.statistics.gaussian_sums(models)
            sums -= denominator.statistics.gaussian_sums(models)
            spreads = models.gaussian_spreads()
            least = unit * least_smoothing(sums, spreads).max()
            while d <= least:
                d *= 2
            smoothed = _smoothed(sums, spreads, np.full(len(spreads), d * f / unit))
            models = update_gaussians(models, smoothed, self.flags, self.floors)
        moved = {
            letter: counted.floored(counted.rows.probabilities * (slopes[letter] + d * f))
            for letter, counted in tables.items()
        }
        return _assembled(classifier, models, moved)


def least_smoothing(sums: GaussianSums, spreads: Doubles) -> Doubles:
    """For each Gaussian, the D above which its count and its variances are positive.

    With variance v, (second + D v)(count + D) - first^2 is a quadratic in D. A full covariance
    starts from its diagonal's D, and doubles it until the matrix is positive definite.
    """
    is_full = spreads.ndim == 3
    variances = np.einsum("gii->gi", spreads) if is_full else spreads
    second = sums.squares / variances
    counts = sums.counts[:, None]
    roots = np.sqrt((second - counts) ** 2 + 4 * sums.first**2 / variances) - second - counts
    least = np.maximum(roots.max(axis=1) / 2, 0)
    if not is_full:
        return least
    scales = np.sqrt(variances)
    first = sums.first / scales
    units = scales[:, :, None] * scales[:, None]
    least = np.maximum(least, 1e-3)
    unsure = np.arange(len(least))
    while len(unsure):
        d = least[unsure, None, None]
        matrices = (sums.second[unsure] + d * spreads[unsure]) / units[unsure]
        matrices *= sums.counts[unsure, None, None] + d
        matrices -= first[unsure, :, None] * first[unsure, None]
        unsure = unsure[(np.linalg.eigvalsh(matrices)[:, 0] <= 0) & np.isfinite(least[unsure])]
        least[unsure] *= 2
    return least


def _smoothed(sums: GaussianSums, spreads: Doubles, d: Doubles) -> GaussianSums:
    return GaussianSums(sums.counts + d, sums.first, sums.second + (spreads.T * d).T)


def _counted(
    classifier: Classifier, numerator: Side, denominator: Side, update: DefaultUpdate | ThesisUpdate
) -> dict[str, Counted]:
    """The kinds of probability that are to be updated, by their letters."""
    models, floors = classifier.models, update.floors
    for_, against = numerator.statistics, denominator.statistics
    priors, weights = prior_rows(classifier.priors), weight_rows(models)
    moves = transition_rows(models, keep_free_ending=True)
    tables = {
        "p": Counted(priors, numerator.class_counts, denominator.class_counts, LEAST_PRIOR),
        "t": Counted(moves, for_.transition_counts, against.transition_counts, floors.transition),
        "w": Counted(weights, for_.component_counts, against.component_counts, floors.weight),
    }
    return {letter: table for letter, table in tables.items() if letter in update.flags}


def _assembled(classifier: Classifier, models: ModelSet, moved: dict[str, Doubles]) -> Classifier:
    if "w" in moved:
        models = replace(models, component_weight=moved["w"])
    if "t" in moved:
        models = with_transitions(models, moved["t"])
    return classifier._replace(models=models, priors=moved.get("p", classifier.priors))
