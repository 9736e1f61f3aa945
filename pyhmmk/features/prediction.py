"""Linear prediction, for the filter 1 / (1 + sum_i a_i z^-i). Arrays have a row per frame."""

from __future__ import annotations

import numpy as np

from pyhmmk.model.arrays import Doubles


def solve_predictor(lags: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """Levinson and Durbin's recursion: filter coefficients, reflections and residual energy."""
    order = lags.shape[1] - 1
    by_lag = np.ascontiguousarray(lags.T)
    filters, reflections = np.zeros((2, order, len(lags)))
    residual = by_lag[0].copy()
    for i in range(order):
        error = by_lag[i + 1] + np.einsum("jt,jt->t", filters[:i], by_lag[i:0:-1])
        # Silence leaves nothing to predict, and rounding must not make the filter unstable.
        np.divide(error, residual, out=reflections[i], where=np.abs(error) < residual)
        residual *= 1 - reflections[i] ** 2
        _raise_order(filters, i, reflections[i])
    return filters.T, reflections.T, residual


def _raise_order(by_coefficient: Doubles, order: int, reflection: Doubles) -> None:
    by_coefficient[:order] -= reflection * by_coefficient[:order][::-1]
    by_coefficient[order] = -reflection


def filters_from_reflections(reflections: Doubles) -> Doubles:
    filters = np.zeros(reflections.shape[::-1])
    for i, reflection in enumerate(reflections.T):
        _raise_order(filters, i, reflection)
    return filters.T


def reflections_from_filters(filters: Doubles) -> Doubles:
    reflections = np.empty_like(filters)
    for i in reversed(range(filters.shape[1])):
        k = reflections[:, i, None] = -filters[:, i, None]
        filters = (filters[:, :i] + k * filters[:, :i][:, ::-1]) / (1 - k * k)
    return reflections


def cepstra_from_filters(filters: Doubles, n_cepstra: int) -> Doubles:
    """n c_n = -n a_n - sum_{i<n} a_i (n - i) c_{n-i}, where a_i is 0 beyond the filter's order."""
    a, weighted = np.zeros((2, n_cepstra, len(filters)))
    a[: filters.shape[1]] = filters.T[:n_cepstra]
    for n in range(n_cepstra):
        weighted[n] = -(n + 1) * a[n] - np.einsum("it,it->t", a[:n], weighted[:n][::-1])
    return weighted.T / np.arange(1, n_cepstra + 1)


def filters_from_cepstra(cepstra: Doubles) -> Doubles:
    weighted = (cepstra * np.arange(1, cepstra.shape[1] + 1)).T
    a = np.zeros(weighted.shape)
    for n in range(len(a)):
        a[n] = -(weighted[n] + np.einsum("it,it->t", a[:n], weighted[:n][::-1])) / (n + 1)
    return a.T
