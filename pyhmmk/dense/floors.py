"""The update that suits some data: its centre, and the floors on variances and probabilities."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np

from pyhmmk.corpus.moments import Moments
from pyhmmk.dense.outputs import DiagonalGaussians, FullGaussians, Outputs, Poissons, Symbols
from pyhmmk.dense.series import Series, joined
from pyhmmk.dense.update import DenseUpdate, Spread
from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles
from pyhmmk.train.floors import LEAST_TRANSITION

# Far regimes and outliers make the data's variance much larger than any state's, so the floor is
# also held below the usual step from one frame to the next. Under the least, sums lose digits.
VARIANCE_FLOOR, STEP_FLOOR, LEAST_FLOOR = 1e-5, 1e-2, 1e-12
SAMPLE_FRAMES = 2000


def update_for(
    series: Series,
    n_states: int,
    family: Spread | int | None,
    fraction: float | None,
    has_gaps: bool,
    fixed: Collection[str],
) -> DenseUpdate:
    """`family` is the Gaussians' spread, the number of symbols, or None for Poisson counts."""
    # The more data, the rarer the events that it can show.
    rare = min(0.1 / (series.n_frames * n_states), LEAST_TRANSITION)
    ones = np.ones(series.sequences[0].shape[1])
    if not isinstance(family, str):
        outputs: Outputs = Symbols(family) if family else Poissons(0 * ones, has_gaps)
        return DenseUpdate(outputs, "diag", ones, ones, min(rare, 0.01 / (family or 1)), fixed)
    sample = joined(series.thinned(SAMPLE_FRAMES).sequences).T.astype(np.float64)
    ordered = np.sort(sample)
    moments = _moments(series, np.nan_to_num(ordered[:, 0]), has_gaps)
    is_varied = moments.variance > 1e-28 * (1 + moments.mean**2)
    variances = np.where(is_varied, moments.variance, moments.safe_variance)
    if fraction is None:
        floors = np.minimum(VARIANCE_FLOOR * variances, STEP_FLOOR * _usual_steps(sample) ** 2)
        floors = np.maximum(floors, _grid_floors(ordered))
    else:
        floors = fraction * variances
    floors = np.maximum(floors, LEAST_FLOOR * variances)
    gaussians = FullGaussians if family in ("full", "tied") else DiagonalGaussians
    outputs = gaussians(moments.mean, has_gaps)
    return DenseUpdate(outputs, family, variances, floors, rare, fixed)


def _moments(series: Series, near: Doubles, has_gaps: bool) -> Moments:
    powers = DiagonalGaussians(near, has_gaps)
    sums = sum(x.terms(powers).values.sum(axis=1) for run in series.runs(powers, 0) for x in run)
    counts, first, second = (x[0, 0] for x in powers.powers(np.reshape(sums, (1, -1, 1))))
    if not counts.all():
        raise InputError(f"column {counts.argmin()} has no values at all")
    means = first / counts
    return Moments(series.n_frames, near + means, np.maximum(second / counts - means**2, 0))


def _usual_steps(sample: Doubles) -> Doubles:
    """Each row's median step that is not 0; infinite if it has none."""
    steps = abs(np.diff(sample, append=sample[:, -1:]))
    steps = np.sort(np.where(steps > 0, steps, np.inf))
    return steps[np.arange(len(steps)), np.isfinite(steps).sum(axis=1) // 2]


def _grid_floors(ordered: Doubles) -> Doubles:
    """Counts and rounded values lie on a grid, onto one point of which a Gaussian would collapse.

    At this variance its peak gives one cell a probability of 1. Each row is a sorted column.
    """
    gaps = ordered[:, 1:] - ordered[:, :-1]
    is_step = gaps > 1e-9 * abs(ordered[:, 1:])
    steps, n_steps = gaps.min(axis=1, where=is_step, initial=np.inf), is_step.sum(axis=1)
    is_grid = (n_steps > 1) & (n_steps < gaps.shape[1] / 2) | (steps == 1) & (n_steps == 1)
    return np.where(is_grid, steps**2 / (2 * math.pi), 0)
