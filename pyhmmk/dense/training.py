"""Baum-Welch for dense models, and the race between several starts.

It finds only the optimum nearest its start, so the starts are trained briefly on part of the data
and the likeliest is kept.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.dense.guesses import first_estimates
from pyhmmk.dense.passes import Passes, Sums
from pyhmmk.dense.series import Series
from pyhmmk.dense.update import DenseUpdate
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.hmm_arrays import HmmArrays
from pyhmmk.parallel.workers import Workers, ordered_map

# Each round's most iterations, its data as a multiple of the first's, and the starts that it keeps.
ROUNDS = ((10, 1, 3), (30, 2, 1))
TRIAL_TOLERANCE = 2e-4  # in the log likelihood a frame
TRIAL_FRAMES_A_STATE, TRIAL_SHARE, TRIAL_FRAMES = 500, 1 / 12, (2500, 30_000)
LEAST_START_SHARE = 0.01


class Outcome(NamedTuple):
    models: HmmArrays
    history: list[Doubles]  # each model's log likelihood before each iteration
    has_converged: bool


def baum_welch(
    models: HmmArrays,
    series: Series,
    update: DenseUpdate,
    max_iterations: int,
    tolerance: float,
    workers: Workers = 1,
    n_watched: int = 1,
) -> Outcome:
    """Until the likeliest `n_watched` models each gain less than `tolerance` a frame."""
    n_scores = models.start.size * (1 if models.means is None else models.weights.shape[2])
    runs, history = series.runs(update.outputs, n_scores, is_reused=True), list[Doubles]()
    lengths = list(map(len, series.sequences))
    tolerance *= sum(lengths) if series.weights is None else float(series.weights @ lengths)
    while len(history) < max_iterations:
        sums = reduce(Sums.add, ordered_map(Passes(models, update.outputs).sums, runs, workers))
        models = update(models, sums)
        history.append(latest := sums.log_likelihoods)
        if len(history) > 1:
            moves = abs(latest - history[-2])
            if moves[latest.argsort()[-n_watched:]].max() < tolerance:
                return Outcome(models, history, True)
    return Outcome(models, history, False)


def best_start(
    series: Series,
    update: DenseUpdate,
    shape: tuple[int, int],
    given: Mapping[str, Doubles],
    n_starts: int,
    rng: np.random.Generator,
) -> HmmArrays:
    """`shape` is that of one model's weights. Parameters that are given start as they are."""
    wanted = max(TRIAL_FRAMES_A_STATE * shape[0], int(TRIAL_SHARE * series.n_frames))
    n_frames = min(max(wanted, TRIAL_FRAMES[0]), TRIAL_FRAMES[1])
    models = first_estimates(series.thinned(n_frames), update, shape, given, n_starts, rng)
    for n_iterations, multiple, n_kept in ROUNDS:
        if (n_models := len(models.start)) > n_kept:
            part = series.thinned(multiple * n_frames)
            models, history, _ = baum_welch(
                models, part, update, n_iterations, TRIAL_TOLERANCE, n_watched=n_models
            )
            models = chosen(models, np.argsort(-history[-1], kind="stable")[:n_kept])
    return models


def chosen(models: HmmArrays, index: Any) -> HmmArrays:
    """Along the first axis. An index of None adds one."""
    arrays: Sequence[Any] = [None if array is None else array[index] for array in models[:5]]
    return HmmArrays(*arrays)


def with_any_start(start: Doubles) -> Doubles:
    """One long sequence shows only one first state, but the next may begin in any."""
    start = np.maximum(start, LEAST_START_SHARE / len(start)) * (start > 0)
    return start / start.sum()
