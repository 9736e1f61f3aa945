"""An `HMM`'s parameters as users give and count them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyhmmk.errors import InputError, listing
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.hmm_arrays import SUM_TOLERANCE, HmmArrays

NAMES = HmmArrays._fields[:5]


def given_parameters(
    initial: Any, shape: tuple[int, int], width: int, spread: str | None
) -> dict[str, Doubles]:
    """In `HmmArrays`' shapes. `shape` is the weights'; `spread` is None without covariances."""
    if isinstance(initial, HmmArrays):
        initial = {name: x for name, x in zip(NAMES, initial, strict=False) if x is not None}
    if not isinstance(initial, Mapping) or set(initial) - set(NAMES):
        raise InputError(f"initial must be HmmArrays, or a dict with some of {listing(NAMES)}")
    shapes = {"start": shape[:1], "transitions": shape[:1] * 2, "weights": shape}
    shapes |= {"means": (*shape, width)} if width else {}
    shapes |= (
        {"covariances": (*shape, *[width] * (1 + (spread in ("full", "tied"))))} if spread else {}
    )
    given = {}
    for name, values in initial.items():
        if name not in shapes:
            raise InputError(f"this kind of model has no {name}")
        try:
            given[name] = _checked(name, np.array(values, np.float64), shapes[name], spread)
        except (ValueError, TypeError) as cause:
            raise InputError(f"the given {name}: {cause}") from None
    return given


def _checked(name: str, values: Doubles, shape: tuple[int, ...], spread: str | None) -> Doubles:
    if name == "covariances" and spread == "tied" and values.shape == shape[2:]:
        values = np.broadcast_to(values, shape)
    elif name == "covariances" and spread == "spherical" and values.size == shape[0] * shape[1]:
        values = np.broadcast_to(values.reshape(*shape[:2], 1), shape)
    if values.squeeze().shape != tuple(size for size in shape if size > 1):
        raise ValueError(f"the shape is {values.shape}, not {shape}")
    if not np.isfinite(values := values.reshape(shape)).all():
        raise ValueError("they must be finite")
    if name in NAMES[:3]:
        if (values < 0).any() or (abs(values.sum(axis=-1) - 1) > SUM_TOLERANCE).any():
            raise ValueError("they must be probabilities that sum to 1")
    elif name == "means":
        if not spread and (values < 0).any():
            raise ValueError("rates cannot be below 0")
    elif values.ndim == 4:
        if abs(values - values.swapaxes(2, 3)).max() > 1e-5 * abs(values).max():
            raise ValueError("they must be symmetric")
        np.linalg.cholesky(values)  # a ValueError unless positive definite
    elif (values <= 0).any():
        raise ValueError("they must be above 0")
    return values.copy()


def n_free(arrays: HmmArrays, spread: str) -> dict[str, int]:
    """The free parameters of each kind."""
    n_states, n_columns = arrays.weights.shape
    counts = {"start": n_states - 1, "transitions": n_states * (n_states - 1)}
    if arrays.exits is not None:
        n_moves = np.count_nonzero(arrays.transitions) + np.count_nonzero(arrays.exits)
        counts = {"start": np.count_nonzero(arrays.start) - 1, "transitions": n_moves - n_states}
    counts["weights"] = n_states * (n_columns - 1)
    if arrays.means is not None:
        counts["means"], width = arrays.means.size, arrays.means.shape[2]
        each = {"spherical": 1, "diag": width}.get(spread, width * (width + 1) // 2)
        if arrays.covariances is not None:
            counts["covariances"] = each * (1 if spread == "tied" else arrays.weights.size)
    return counts


def sharing(arrays: HmmArrays) -> str | None:
    """Whether the covariances are "tied" or "spherical", which a model file does not say."""
    if arrays.exits is not None or (spreads := arrays.covariances) is None:
        return None
    if spreads.ndim == 4:
        return "tied" if arrays.weights.size > 1 and (spreads == spreads[0, 0]).all() else None
    return "spherical" if spreads.shape[2] > 1 and (spreads == spreads[..., :1]).all() else None


def stationary(transitions: Doubles, start: Doubles) -> Doubles:
    """The long-run share of time in each state, also for a chain that is periodic or in parts."""
    moves = (transitions + np.eye(len(start))) / 2
    for _ in range(60):
        moves = moves @ moves
        moves /= moves.sum(axis=1, keepdims=True)
    return start / start.sum() @ moves
