"""What a state emits. Each family's log density is linear in some terms of the frame.

So scoring is one matrix product, and the sums for an update are another. Parameters are
`HmmArrays` with a first axis over several models, which are trained side by side.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyhmmk.kernels.dense import sum_by_row
from pyhmmk.model.arrays import Doubles, Indices, Mask, Offsets
from pyhmmk.model.hmm_arrays import HmmArrays

Values = NDArray[Any]  # (n_frames, width)
LOG_2_PI = math.log(2 * math.pi)
LEAST_PROBABILITY = 1e-30  # of a symbol, and the least rate: no frame is impossible
TABLED_COUNTS = 1024


class Terms(NamedTuple):
    values: Doubles  # (n_terms, n_frames)
    rows: Indices | None = None  # symbols, in place of values
    constants: Doubles | None = None  # of each frame's log density, whatever the state
    gappy: tuple[Offsets, Doubles] | None = None  # frames left out of `values`, and where they are


class Outputs:
    n_terms: int
    centre: Doubles  # taken off each frame, so that its powers keep their digits

    def terms(self, frames: Values) -> Terms:
        raise NotImplementedError

    def coefficients(self, models: HmmArrays) -> Doubles:
        """(n_models, n_terms, n_states x n_mix)"""
        raise NotImplementedError

    def scores(self, terms: Terms, coefficients: Doubles, models: HmmArrays) -> Doubles:
        return terms.values.T @ coefficients

    def sums(self, terms: Terms, posteriors: Doubles, models: HmmArrays | None) -> Doubles:
        """Of the terms, in the shape of the coefficients."""
        return terms.values @ posteriors


class Symbols(Outputs):
    """Numbered from 1. Number 0 is a missing one."""

    n_terms = 1

    def __init__(self, n_symbols: int) -> None:
        self.n_symbols = n_symbols

    def terms(self, frames: Values) -> Terms:
        return Terms(np.empty(0), np.ascontiguousarray(frames[:, 0], np.int32))

    def coefficients(self, models: HmmArrays) -> Doubles:
        table = np.zeros((len(models.start), self.n_symbols + 1, models.start.shape[1]))
        np.log(np.maximum(models.weights, LEAST_PROBABILITY).transpose(0, 2, 1), out=table[:, 1:])
        return table

    def scores(self, terms: Terms, coefficients: Doubles, models: HmmArrays) -> Doubles:
        return coefficients

    def sums(self, terms: Terms, posteriors: Doubles, models: HmmArrays | None) -> Doubles:
        assert terms.rows is not None
        return sum_by_row(posteriors, terms.rows, self.n_symbols + 1)


class Columns(Outputs):
    """Independent ones. The terms are 1, each column's powers and, if need be, its absence."""

    n_powers: int

    def __init__(self, centre: Doubles, has_gaps: bool) -> None:
        self.centre, self.has_gaps, self.width = centre, has_gaps, len(centre)
        self.n_terms = 1 + self.width * (self.n_powers + has_gaps)

    def terms(self, frames: Values) -> Terms:
        values = np.empty((self.n_terms, len(frames)))
        values[0], first = 1, values[1 : self.width + 1]
        np.subtract(frames.T, self.centre[:, None], out=first)
        if self.has_gaps:
            values[-self.width :] = is_absent = np.isnan(first)
            first[is_absent] = 0
        if self.n_powers == 2:
            np.square(first, out=values[self.width + 1 : 2 * self.width + 1])
        return Terms(values)

    def powers(self, sums: Doubles) -> tuple[Doubles, ...]:
        """From the 0th: each is (n_models, n_components, width)."""
        sums, width = sums.transpose(0, 2, 1), self.width
        counts = sums[..., :1] - sums[..., -width:] if self.has_gaps else sums[..., :1]
        return counts, *(sums[..., 1 + n * width :][..., :width] for n in range(self.n_powers))

    def _joined(self, models: HmmArrays, constants: Doubles, *factors: Doubles) -> Doubles:
        constant = constants.sum(axis=3) + _log_weights(models)
        return _by_term([constant[..., None], *factors, *[-constants] * self.has_gaps])


class Poissons(Columns):
    n_powers = 1

    def terms(self, frames: Values) -> Terms:
        terms = super().terms(frames)
        counts = terms.values[1 : self.width + 1]
        if counts.max() < TABLED_COUNTS:
            logs = _log_factorials().take(counts.astype(np.intp))
        else:
            from scipy.special import gammaln

            logs = gammaln(counts + 1)
        return terms._replace(constants=-logs.sum(axis=0))

    def coefficients(self, models: HmmArrays) -> Doubles:
        assert models.means is not None
        rates = np.maximum(models.means, LEAST_PROBABILITY)
        return self._joined(models, -rates, np.log(rates))


class DiagonalGaussians(Columns):
    n_powers = 2

    def coefficients(self, models: HmmArrays) -> Doubles:
        assert models.means is not None and models.covariances is not None
        means, precisions = models.means - self.centre, 1 / models.covariances
        slopes = means * precisions
        constants = -0.5 * (LOG_2_PI - np.log(precisions) + means * slopes)
        return self._joined(models, constants, slopes, -0.5 * precisions)


class FullGaussians(Outputs):
    """The terms are the products of 1 and the columns. Frames with gaps are dealt with apart."""

    def __init__(self, centre: Doubles, has_gaps: bool) -> None:
        self.centre, self.has_gaps, self.width = centre, has_gaps, len(centre)
        self.upper, self.places = _triangle(self.width + 1)
        self.n_terms = len(self.upper[0])

    def terms(self, frames: Values) -> Terms:
        values, width, gappy = np.empty((self.n_terms, len(frames))), self.width, None
        values[0], first = 1, values[1 : width + 1]
        np.subtract(frames.T, self.centre[:, None], out=first)
        if self.has_gaps and len(rows := np.flatnonzero(np.isnan(first).any(axis=0))):
            gappy = rows, first.T[rows]
            values[: width + 1, rows] = 0
        for column, place in enumerate(self.places.diagonal()[1:].tolist()):
            np.multiply(first[column], first[column:], out=values[place : place + width - column])
        return Terms(values, gappy=gappy)

    def coefficients(self, models: HmmArrays) -> Doubles:
        assert models.means is not None and models.covariances is not None
        means, precisions = models.means - self.centre, np.linalg.inv(models.covariances)
        slopes = (precisions @ means[..., None])[..., 0]
        spread = self.width * LOG_2_PI + np.linalg.slogdet(models.covariances)[1]
        constant = _log_weights(models) - 0.5 * (spread + (means * slopes).sum(axis=3))
        rows, columns = (each[self.width + 1 :] - 1 for each in self.upper)
        squares = precisions[..., rows, columns] * (0.5 * (rows == columns) - 1)
        return _by_term([constant[..., None], slopes, squares])

    def scores(self, terms: Terms, coefficients: Doubles, models: HmmArrays) -> Doubles:
        scores = super().scores(terms, coefficients, models)
        weights = _log_weights(models) + np.zeros(models.weights.shape)
        for rows, is_seen, gaps, _, covariances in self._patterns(terms, models):
            seen = covariances[..., is_seen, :][..., is_seen]
            distances = (gaps @ np.linalg.inv(seen) * gaps).sum(axis=3)
            spread = is_seen.sum() * LOG_2_PI + np.linalg.slogdet(seen)[1]
            constants = weights.reshape(spread.shape) - 0.5 * spread
            scores[:, rows] = (constants[..., None] - 0.5 * distances).transpose(0, 2, 1)
        return scores

    def sums(self, terms: Terms, posteriors: Doubles, models: HmmArrays | None) -> Doubles:
        """A missing value counts as its distribution, given the model and the frame's others."""
        sums = super().sums(terms, posteriors, models)
        for rows, is_seen, gaps, means, covariances in self._patterns(terms, models):
            across = covariances[..., is_seen, :]
            gains = np.linalg.solve(across[..., is_seen], across)
            filled = np.insert(means[:, :, None] + gaps @ gains, 0, 1, axis=3)
            shares = posteriors[:, rows].transpose(0, 2, 1)[..., None]
            products = (filled * shares).swapaxes(2, 3) @ filled
            doubt = covariances - across.swapaxes(2, 3) @ gains
            products[..., 1:, 1:] += shares.sum(axis=2, keepdims=True) * doubt
            sums += products[..., *self.upper].transpose(0, 2, 1)
        return sums

    def _patterns(
        self, terms: Terms, models: HmmArrays | None
    ) -> Iterator[tuple[Offsets, Mask, Doubles, Doubles, Doubles]]:
        """The frames that have the same columns; those, less each mean; and the parameters."""
        if terms.gappy is None or models is None:
            return
        assert models.means is not None and models.covariances is not None
        (rows, frames), n_models = terms.gappy, len(models.start)
        means = (models.means - self.centre).reshape(n_models, -1, self.width)
        covariances = models.covariances.reshape(*means.shape, self.width)
        patterns, numbers = np.unique(~np.isnan(frames), axis=0, return_inverse=True)
        for number, is_seen in enumerate(patterns):
            chosen = numbers.ravel() == number
            gaps = frames[chosen][:, is_seen] - means[:, :, None, is_seen]
            yield rows[chosen], is_seen, gaps, means, covariances


def outputs_of(model: HmmArrays, has_gaps: bool) -> Outputs:
    if model.means is None:
        return Symbols(model.weights.shape[-1])
    if model.covariances is None:
        return Poissons(np.zeros(model.means.shape[-1]), has_gaps)
    family = FullGaussians if model.covariances.ndim > model.means.ndim else DiagonalGaussians
    return family(model.means[..., 0, :].mean(axis=-2), has_gaps)


def _log_weights(models: HmmArrays) -> Doubles | float:
    if models.weights.shape[2] == 1:
        return 0.0
    return np.log(
        models.weights, out=np.full(models.weights.shape, -1e300), where=models.weights > 0
    )


def _by_term(parts: list[Doubles]) -> Doubles:
    joined = np.concatenate(parts, axis=3)
    return np.ascontiguousarray(joined.reshape(len(joined), -1, joined.shape[3]).transpose(0, 2, 1))


@cache
def _triangle(size: int) -> tuple[tuple[Offsets, Offsets], Offsets]:
    """The upper triangle's rows and columns, and each entry's place among them."""
    rows, columns = np.triu_indices(size)
    places = np.empty((size, size), np.int64)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return (rows, columns), places


@cache
def _log_factorials() -> Doubles:
    return np.array([math.lgamma(count + 1) for count in range(TABLED_COUNTS)])
