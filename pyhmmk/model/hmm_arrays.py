"""One HMM as dense arrays, without pools or ties."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.builder import Mixture, ModelSetBuilder
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ABSENT, ModelSet
from pyhmmk.model.topology import FREE_EXIT

SUM_TOLERANCE = 5e-3  # model files round their probabilities


class HmmArrays(NamedTuple):
    start: Doubles  # (n_states,); with `skip` it sums to 1
    transitions: Doubles  # (n_states, n_states); with its exit, a row sums to 1
    weights: Doubles  # (n_states, n_mix), padded with 0; or (n_states, n_symbols)
    means: Doubles | None = None  # (n_states, n_mix, width); None if discrete
    covariances: Doubles | None = None  # that shape, with one more axis if full; None for Poisson
    exits: Doubles | None = None  # (n_states,); None if a sequence may end anywhere
    skip: float = 0.0  # the probability of taking no frame


def hmm_arrays(models: ModelSet) -> list[HmmArrays]:
    """The arrays of each physical HMM."""
    models.check_plain("arrays")
    if models.n_streams > 1:
        raise InputError("models with several streams have no dense form; convert them to .npz")
    weighted = models.state_stream_weights[models.state_stream_weights != ABSENT]
    if (models.stream_weights[weighted] != 1).any():
        raise InputError("models with stream weights have no dense form; convert them to .npz")
    spreads = None if models.is_discrete else models.gaussian_spreads()
    sizes = np.diff(models.mixture_start)
    result = []
    for hmm in models.hmms:
        states, matrix = list(hmm.states), models.transitions[hmm.transition]
        ranks = np.arange(sizes[states].max())
        exists = ranks < sizes[states, None]
        components = models.mixture_start[states, None] + ranks * exists
        weights = models.component_weight[components] * exists
        start, moves, exits = matrix[0, 1:-1].copy(), matrix[1:-1, 1:-1].copy(), matrix[1:-1, -1]
        arrays = HmmArrays(start, moves, weights, exits=exits.copy(), skip=float(matrix[0, -1]))
        if np.allclose(exits, FREE_EXIT, rtol=1e-7, atol=0):
            arrays = arrays._replace(transitions=moves / (1 - exits[:, None]), exits=None)
        if spreads is not None:
            gaussians = models.component_gaussian[components]
            means = models.means[models.gaussian_mean[gaussians]].astype(np.float64)
            arrays = arrays._replace(means=means, covariances=spreads[gaussians])
        result.append(arrays)
    return result


def models_from_arrays(hmms: Mapping[str, HmmArrays], kind: ParameterKind) -> ModelSet:
    """`kind` is that of Gaussian models; discrete ones are always DISCRETE."""
    if not isinstance(hmms, Mapping):
        raise InputError(f"models must be a dict of HmmArrays by name, not {type(hmms).__name__}")
    builder, widths = ModelSetBuilder(), set()
    for name, arrays in hmms.items():
        if not isinstance(name, str) or not isinstance(arrays, HmmArrays):
            raise InputError(f"model {name!r}: expected text for a name, and HmmArrays")
        try:
            matrix = _transition_matrix(arrays)
            mixtures = _mixtures(builder, arrays, len(matrix) - 2)
        except (ValueError, TypeError) as cause:
            raise InputError(f"model {name}: {cause}") from None
        states = [builder.add_state([mixture]) for mixture in mixtures]
        builder.add_hmm(name, states, builder.add_transition(matrix))
        widths.add(0 if arrays.means is None else np.shape(arrays.means)[-1])
    if len(widths) != 1:
        raise InputError("give at least one model; all must be discrete, or all of one width")
    width = widths.pop()
    if width and kind.base == "DISCRETE":
        raise InputError("models with means cannot have the kind DISCRETE")
    return builder.build(kind if width else ParameterKind("DISCRETE"), [width or 1])


def _checked(values: ArrayLike | None, name: str, *shape: int) -> Doubles:
    """-1 in the shape stands for any size."""
    array = np.asarray(values, np.float64)
    fits = all(n in (-1, size) for n, size in zip(shape, array.shape, strict=False))
    if array.ndim != len(shape) or not fits or not array.size:
        expected = ", ".join("n" if n < 0 else str(n) for n in shape)
        raise ValueError(f"{name} has the shape {array.shape}, expected ({expected})")
    if not (abs(array) <= np.finfo(np.float32).max).all():
        raise ValueError(f"{name} must be finite")
    return array


def _check_rows(rows: Doubles, name: str) -> None:
    if (rows < 0).any() or (abs(rows.sum(axis=1) - 1) > SUM_TOLERANCE).any():
        raise ValueError(f"{name} must be probabilities that sum to 1")


def _transition_matrix(arrays: HmmArrays) -> Doubles:
    start = _checked(arrays.start, "start", -1)
    n = len(start)
    matrix = np.zeros((n + 2, n + 2))
    matrix[0, 1:] = _checked([*start, arrays.skip], "skip", -1)
    matrix[1:-1, 1:-1] = _checked(arrays.transitions, "transitions", n, n)
    if arrays.exits is None:
        matrix[1:-1] *= 1 - FREE_EXIT
    matrix[1:-1, -1] = FREE_EXIT if arrays.exits is None else _checked(arrays.exits, "exits", n)
    _check_rows(matrix[:1], "start")
    _check_rows(matrix[1:-1], "each state's transitions and exit")
    if not matrix[1:-1, -1].any():
        raise ValueError("no state has an exit; use exits=None to end anywhere")
    return matrix


def _mixtures(builder: ModelSetBuilder, arrays: HmmArrays, n_states: int) -> list[Mixture]:
    weights = _checked(arrays.weights, "weights", n_states, -1)
    _check_rows(weights, "each state's weights")
    if arrays.means is None:
        return [([ABSENT] * len(row), row) for row in weights]
    means = _checked(arrays.means, "means", *weights.shape, -1)
    is_full = np.ndim(arrays.covariances) == 4  # type: ignore[arg-type]
    spreads = _checked(arrays.covariances, "covariances", *means.shape, *means.shape[2:] * is_full)

    def gaussian(mean: Doubles, spread: Doubles) -> int:
        if not is_full:
            if (spread < np.finfo(np.float32).tiny).any():
                raise ValueError("variances must be above 0")
            return builder.add_diagonal_gaussians([mean], [spread]).start
        if abs(spread - spread.T).max() > 1e-5 * abs(spread).max():
            raise ValueError("covariances must be symmetric")
        root = np.linalg.inv(np.linalg.cholesky(spread))  # a ValueError unless positive definite
        precision = builder.add_precision(root.T @ root)
        return builder.add_gaussian(builder.add_mean(mean), precision=precision)

    return [
        ([gaussian(means[s, m], spreads[s, m]) for m in np.flatnonzero(row)], row[row > 0])
        for s, row in enumerate(weights)
    ]
