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
PART_ITERATIONS, PART_TOLERANCE = 100, 1e-5
N_PLAIN_STEPS, STRIDE_GROWTH, LONGEST_STRIDE = 4, 1.5, 30
LEAST_START_SHARE = 0.01


class Outcome(NamedTuple):
    models: HmmArrays
    history: list[float]  # the log likelihood before each iteration
    has_converged: bool


class _Gatherer:
    def __init__(
        self, models: HmmArrays, series: Series, update: DenseUpdate, workers: Workers
    ) -> None:
        n_scores = models.start.size * (1 if models.means is None else models.weights.shape[2])
        self._runs = series.runs(update.outputs, n_scores, is_reused=True)
        self._outputs, self._workers = update.outputs, workers
        lengths = list(map(len, series.sequences))
        self.n_frames = sum(lengths) if series.weights is None else float(series.weights @ lengths)

    def __call__(self, models: HmmArrays) -> Sums:
        return reduce(
            Sums.add, ordered_map(Passes(models, self._outputs).sums, self._runs, self._workers)
        )


def baum_welch(
    model: HmmArrays,
    series: Series,
    update: DenseUpdate,
    max_iterations: int,
    tolerance: float,
    workers: Workers = 1,
) -> Outcome:
    """Until an iteration gains less than `tolerance` a frame.

    EM crawls near an optimum, so its steps are lengthened for as long as that raises the likelihood
    (Salakhutdinov and Roweis, 2003).
    """
    gather, history, stride = _Gatherer(model, series, update, workers), list[float](), 1.0
    used = sums = gather(model)
    least_gain = tolerance * gather.n_frames
    while True:
        history.append(float(sums.log_likelihoods[0]))
        plain = update(model, sums)
        has_converged = len(history) > 1 and abs(history[-1] - history[-2]) < least_gain
        if has_converged or len(history) == max_iterations:
            return Outcome(plain, history, has_converged)
        stride = min(stride * STRIDE_GROWTH, LONGEST_STRIDE) if len(history) > N_PLAIN_STEPS else 1
        if stride > 1:
            bold = update(model, used := _beyond(sums, used, stride, model.means is not None))
            if (tried := gather(bold)).log_likelihoods[0] > history[-1] + least_gain:
                model, sums = bold, tried
                continue
        model, used, sums, stride = plain, sums, gather(plain), 1


def _beyond(new: Sums, old: Sums, stride: float, has_densities: bool) -> Sums:
    """No count may fall to less than half."""
    moves, terms = (b + stride * (a - b) for a, b in zip(new[1:], old[1:], strict=True))
    counts = slice(1) if has_densities else slice(None)
    terms = np.where(terms[:, counts] > new.terms[:, counts] / 2, terms, new.terms)
    return Sums(new.log_likelihoods, np.maximum(moves, new.moves / 2), terms)


def _race(
    models: HmmArrays, series: Series, update: DenseUpdate, n_iterations: int, n_kept: int
) -> HmmArrays:
    """The likeliest few; or one, if they have all reached the same optimum."""
    gather, scores = _Gatherer(models, series, update, 1), np.array(-np.inf)
    tolerance = TRIAL_TOLERANCE * gather.n_frames
    for _ in range(n_iterations):
        models = update(models, sums := gather(models))
        gains, scores = abs(sums.log_likelihoods - scores), sums.log_likelihoods
        order = np.argsort(-scores, kind="stable")[:n_kept]
        is_settled, gaps = gains < tolerance, scores.max() - scores
        is_agreed = n_kept > 1 and is_settled[order].all() and gaps[order].max() < tolerance
        if is_agreed and (is_settled | (gaps > gains / 2)).all():
            return chosen(models, order[:1])
        if is_settled.all():
            break
    return chosen(models, order)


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
    is_guessed = len(models.start) > 1
    for n_iterations, multiple, n_kept in ROUNDS:
        if len(models.start) > n_kept:
            models = _race(
                models, series.thinned(multiple * n_frames), update, n_iterations, n_kept
            )
    if is_guessed and series.n_frames > 8 * n_frames:  # most of the way needs no more data
        part = series.thinned(2 * n_frames)
        models = baum_welch(models, part, update, PART_ITERATIONS, PART_TOLERANCE).models
    return models


def chosen(models: HmmArrays, index: Any) -> HmmArrays:
    """Along the first axis. An index of None adds one."""
    arrays: Sequence[Any] = [None if array is None else array[index] for array in models[:5]]
    return HmmArrays(*arrays)


def with_any_start(start: Doubles) -> Doubles:
    """One long sequence shows only one first state, but the next may begin in any."""
    start = np.maximum(start, LEAST_START_SHARE / len(start)) * (start > 0)
    return start / start.sum()
