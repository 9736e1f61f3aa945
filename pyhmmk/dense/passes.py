"""Scores, paths, posteriors and expected counts, block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from pyhmmk.dense.outputs import Outputs, Terms
from pyhmmk.dense.series import Block, Run, Series, joined
from pyhmmk.errors import InputError
from pyhmmk.graph.scorer import log
from pyhmmk.kernels.dense import Viterbi, smooth
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.hmm_arrays import HmmArrays
from pyhmmk.parallel.workers import ordered_map

Wanted = Literal["scores", "filtered", "posteriors", "counts"]
Result = TypeVar("Result")


class Sums(NamedTuple):
    """Each has a first axis over the models."""

    log_likelihoods: Doubles
    moves: Doubles  # with a last row for the first states
    terms: Doubles

    def add(self, other: Sums) -> Sums:
        return Sums(*map(np.add, self, other))


class Step(NamedTuple):
    block: Block
    terms: Terms
    totals: Doubles  # each sequence's log likelihood
    posteriors: Doubles  # of the states; for counts, of their components
    moves: Doubles
    ahead: Doubles
    later: Doubles


class _UnsafeError(Exception):
    """Scaled probabilities have underflowed."""


class Passes:
    """Of models with a first axis. Except for `sums`, the results are the first model's."""

    def __init__(self, models: HmmArrays, outputs: Outputs) -> None:
        self.models, self.outputs = models, outputs
        self.coefficients, self.log_starts = outputs.coefficients(models), log(models.start)

    def runs(self, series: Series) -> list[Run]:
        return series.runs(self.outputs, self.coefficients.shape[2])

    def scores(self, series: Series, n_threads: int | None) -> Doubles:
        runs = self.runs(series)
        return joined(list(ordered_map(self._scores, runs, n_threads if len(runs) > 1 else 1)))

    def probabilities(self, series: Series, wanted: Literal["filtered", "posteriors"]) -> Doubles:
        table, end = np.empty((series.n_frames, self.log_starts.shape[1])), 0
        for run in self.runs(series):
            first, end = end, end + sum(len(x) for block in run for x in block.pieces)
            self._fill(run, wanted, table[first:end])
        return table

    def _scores(self, run: Run) -> Doubles:
        def totals(is_exact: bool) -> Doubles:
            return reduce(np.add, (x.totals[0] for x in self._forward(run, "scores", is_exact)))

        return _safely(totals)

    def _fill(self, run: Run, wanted: Literal["filtered", "posteriors"], out: Doubles) -> None:
        def fill(is_exact: bool) -> None:
            filters = wanted == "filtered"
            steps = (self._forward if filters else self._backward)(run, wanted, is_exact)
            at = 0 if filters else len(out)
            for step in steps:
                size = step.posteriors.shape[1]
                first, at = (at, at + size) if filters else (at - size, at - size)
                out[first : first + size] = step.posteriors[0]

        _safely(fill)

    def sums(self, run: Run) -> Sums:
        def total(is_exact: bool) -> Sums:
            result = None
            for block, terms, totals, posteriors, moves, *_ in self._backward(
                run, "counts", is_exact
            ):
                if block is not run[0]:
                    moves[:, -1] = 0
                score = totals.sum(axis=1) if block.weights is None else totals @ block.weights
                sums = Sums(score, moves, self.outputs.sums(terms, posteriors, self.models))
                result = result.add(sums) if result else sums
            assert result
            return result

        return _safely(total)

    def best_paths(self, series: Series) -> tuple[Indices, Doubles]:
        lengths = list(map(len, series.sequences))
        viterbi = Viterbi(self.log_starts[0], log(self.models.transitions[0]), lengths)
        constants: list[Any] = []
        for run in self.runs(series):
            parts = []
            for block in run:
                terms = block.terms(self.outputs)
                scores, rows, _ = self._state_scores(block, terms)
                viterbi.advance(scores[0], rows)
                parts.append(_constants(block, terms))
            constants.append(sum(parts, np.zeros(len(run[0].lengths))))
        return viterbi.paths, viterbi.totals + joined(constants)

    def _forward(self, run: Run, wanted: Wanted, is_exact: bool) -> Iterator[Step]:
        starts = self.log_starts
        for block in run:
            yield (step := self._step(block, starts, None, wanted, is_exact))
            starts = step.ahead

    def _backward(self, run: Run, wanted: Wanted, is_exact: bool) -> Iterator[Step]:
        """From the last block to the first. The forward pass is redone, rather than stored."""
        starts = [self.log_starts, *(x.ahead for x in self._forward(run[:-1], "scores", is_exact))]
        later = None
        for block in reversed(run):
            yield (step := self._step(block, starts.pop(), later, wanted, is_exact))
            later = step.later

    def _step(
        self, block: Block, starts: Doubles, later: Doubles | None, wanted: Wanted, is_exact: bool
    ) -> Step:
        terms = block.terms(self.outputs)
        scores, rows, shares = self._state_scores(block, terms)
        chain = starts, self.models.transitions, later
        totals, posteriors, *rest = smooth(
            scores, rows, block.lengths, block.weights, *chain, wanted, is_exact
        )
        if not totals.min() > -np.inf:
            raise _UnsafeError
        if shares is not None and wanted == "counts":
            shares *= posteriors[:, :, None]
            posteriors = shares.swapaxes(2, 3).reshape(*posteriors.shape[:2], -1)
        return Step(block, terms, totals + _constants(block, terms), posteriors, *rest)

    def _state_scores(
        self, block: Block, terms: Terms
    ) -> tuple[Doubles, Indices | None, Doubles | None]:
        """Also each frame's row of them, and the shares of each state's components."""
        scores, rows = self.outputs.scores(terms, self.coefficients, self.models), terms.rows
        n_states, shares = self.log_starts.shape[1], None
        if rows is not None and (block.states or scores.shape[1] > len(rows)):
            scores, rows = scores.take(rows, axis=1), None
        if scores.shape[2] > n_states:
            parts = list(np.moveaxis(scores.reshape(*scores.shape[:2], n_states, -1), 3, 0))
            peaks = np.maximum.reduce(parts)
            shares = np.exp(np.maximum(parts - peaks, -200))
            totals = shares.sum(axis=0)
            scores, shares = peaks + np.log(totals), np.moveaxis(shares / totals, 0, 2)
        if block.states:
            known = joined(block.states)[:, None]
            scores[:, (known >= 0) & (known != np.arange(n_states))] = -np.inf
        return scores, rows, shares


def _constants(block: Block, terms: Terms) -> Doubles | float:
    if terms.constants is None:
        return 0.0
    return np.add.reduceat(terms.constants, block.lengths.cumsum() - block.lengths)


def _safely(work: Callable[[bool], Result]) -> Result:
    for is_exact in (False, True):
        try:
            return work(is_exact)
        except _UnsafeError:
            continue
    raise InputError("the known states take a start or a transition that has no probability")
