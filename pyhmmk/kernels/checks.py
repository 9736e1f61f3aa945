"""Argument checks and scratch space for the kernels, whose inner loops trust their indices."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

CACHE_LINE = 64


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def own(values: ArrayLike, dtype: DTypeLike, shape: tuple[int, ...], what: str) -> NDArray[Any]:
    """A private copy, which no caller can change after it is checked. -1 allows any size."""
    array = np.array(values, dtype, order="C")
    if array.shape != shape and (
        array.ndim != len(shape)
        or any(want not in (-1, got) for want, got in zip(shape, array.shape, strict=True))
    ):
        raise ValueError(f"{what} has shape {array.shape}, expected {shape}")
    return array


def indices(values: ArrayLike, size: int, low: int, high: int, what: str) -> NDArray[np.int32]:
    """A private vector of numbers in range(low, high)."""
    is_narrow = isinstance(values, np.ndarray) and values.dtype == np.int32
    array = own(values, np.int32 if is_narrow else np.int64, (size,), what)
    if len(array) and not (low <= array.min() and array.max() < min(high, 2**31)):
        raise ValueError(f"{what} must lie between {low} and {high - 1}")
    return array.astype(np.int32, copy=False)


def ranges(values: ArrayLike, total: int, what: str) -> NDArray[np.int32]:
    """Boundaries that cut range(total) into pieces, none of them empty."""
    array = indices(values, -1, 0, total + 1, what)
    is_cut = len(array) and array[0] == 0 and array[-1] == total and (np.diff(array) > 0).all()
    require(is_cut, f"{what} must rise from 0 to {total}")
    return array


def aligned_zeros(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Starts on a cache line, so that no vector load straddles two."""
    item_size = np.dtype(dtype).itemsize
    padded = np.zeros(size + CACHE_LINE // item_size, dtype)
    skip = -padded.__array_interface__["data"][0] % CACHE_LINE // item_size
    return padded[skip : skip + size]
