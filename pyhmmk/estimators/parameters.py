"""Checks on the parameters that several estimators have."""

from __future__ import annotations

from math import inf
from numbers import Real

import numpy as np

from pyhmmk.errors import InputError


def check_whole(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number from {least}, not {value!r}")


def check_positive(name: str, value: object, *, or_zero: bool = False) -> None:
    if not isinstance(value, Real) or not (0 < float(value) < inf or (or_zero and not value)):
        raise InputError(f"{name} must be {'0 or ' * or_zero}above 0, not {value!r}")


def n_threads(n_jobs: int | None) -> int | None:
    """None, for every CPU, unless `n_jobs` is positive."""
    if n_jobs is not None and not isinstance(n_jobs, int | np.integer):
        raise InputError(f"n_jobs must be a whole number or None, not {n_jobs!r}")
    return n_jobs if n_jobs and n_jobs > 0 else None
