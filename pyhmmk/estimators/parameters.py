"""Checks on the parameters that several estimators have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf
from numbers import Real
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles
from pyhmmk.parallel.workers import default_threads


def check_whole(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number from {least}, not {value!r}")


def check_positive(name: str, value: object, *, or_zero: bool = False) -> None:
    if not isinstance(value, Real) or not (0 < float(value) < inf or (or_zero and not value)):
        raise InputError(f"{name} must be {'0 or ' * or_zero}above 0, not {value!r}")


def check_choices(estimator: object, choices: Mapping[str, Sequence[object]]) -> None:
    for name, allowed in choices.items():
        if (value := getattr(estimator, name)) not in allowed:
            raise InputError(f"{name} must be one of {allowed}, not {value!r}")


def sample_weights(given: ArrayLike, n_sequences: int) -> Doubles:
    try:
        weights = np.array(given, np.float64).ravel()
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers") from None
    if len(weights) != n_sequences:
        raise InputError(
            f"X has {n_sequences} sequences, but sample_weight has {len(weights)} entries"
        )
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise InputError("weights must be finite, none below 0, and not all zero")
    return weights


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be a seed or a generator, not {random_state!r}"
        ) from None


def n_threads(n_jobs: int | None) -> int | None:
    """As in scikit-learn's glossary. The result is None for every CPU."""
    if n_jobs is None:
        return int(effective_n_jobs(None))
    if not isinstance(n_jobs, int | np.integer) or not n_jobs:
        raise InputError(f"n_jobs must be a whole number other than 0, or None, not {n_jobs!r}")
    return (
        n_jobs if n_jobs > 0 else None if n_jobs == -1 else max(default_threads() + 1 + n_jobs, 1)
    )
