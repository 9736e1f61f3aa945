"""Checking the sequences that Python callers pass."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.errors import InputError, listing
from pyhmmk.model.arrays import LARGEST_VALUE, Doubles, Floats, Mask


def check_sequences(
    X: Iterable[ArrayLike],
    lengths: ArrayLike | None = None,
    width: int | None = None,
    columns: Sequence[str] | None = None,
    allows_gaps: bool = False,
    is_lazy: bool = False,
) -> list[Doubles | Floats]:
    """Each sequence as a finite (n_frames, width) array. One-dimensional ones become a column.

    With `lengths`, X holds the frames of all sequences one after another, as in hmmlearn.
    Data frames are matched by name to `columns`, or else to the first of them. Gaps are NaN.
    If it `is_lazy`, whole numbers are not converted.
    """
    if isinstance(X, str | bytes | dict) or hasattr(X, "tocsr") or not isinstance(X, Iterable):
        raise InputError(f"X must be a list of (frames, dimensions) arrays, not {type(X).__name__}")
    if lengths is not None:
        X = split_at(_unmasked(_in_order(X, columns, "X")), lengths)
    elif hasattr(X, "columns"):  # iterating over a data frame gives its column names
        X = np.asarray(X)
    if isinstance(X, np.ndarray):
        _check_layout(X, width)
    sequences = []
    for number, given in enumerate(X):
        columns = columns or column_names(given)
        frames = _as_frames(_in_order(given, columns, f"sequence {number}"), number, is_lazy)
        width = width or frames.shape[1]
        if frames.shape[1] != width:
            raise InputError(
                f"sequence {number} has {frames.shape[1]} values a frame, expected {width}; "
                "each sequence must have the shape (frames, dimensions)"
                + (", as X[t : t + 1] has" if is_lazy else ", and be in a list")
            )
        is_sound = float(frames.min()) >= -LARGEST_VALUE and float(frames.max()) <= LARGEST_VALUE
        if not is_sound and (is_wrong := _wrong_values(frames, allows_gaps)).any():
            frame, column = np.argwhere(is_wrong)[0]
            raise InputError(
                f"sequence {number}, frame {frame}, column {column} is {frames[frame, column]}; "
                f"values must be finite and within {LARGEST_VALUE:g}"
                + ', or missing="marginalise"'
                * bool(is_lazy and np.isnan(frames[frame, column]))
            )
        sequences.append(frames)
    if not sequences:
        raise InputError("X has no sequences")
    return sequences


def _wrong_values(frames: NDArray[Any], allows_gaps: bool) -> Mask:
    is_large = (frames < -LARGEST_VALUE) | (frames > LARGEST_VALUE)
    return is_large if allows_gaps else is_large | np.isnan(frames)


def _check_layout(X: NDArray[Any], width: int | None) -> None:
    """One array can be meant in two ways. A list of arrays cannot, so it is never doubted."""
    if X.ndim == 2 and X.shape[0] > X.shape[1] == 1:
        raise InputError(
            f"X has the shape {X.shape}; put a single sequence in a list, as [X], or give "
            "list(X) for sequences of one frame each"
        )
    if X.ndim != 3 or X.dtype.kind not in "fiu" or not X.size or X.shape[2] == width:
        return
    if X.shape[1] == width if width else _has_time_last(X):
        raise InputError(
            f"X has the shape {X.shape}, which looks like (cases, channels, time); give "
            "X.transpose(0, 2, 1), or list(X) if it is (cases, time, channels) already"
        )


def _has_time_last(X: NDArray[Any]) -> bool:
    """Time is mostly the longer axis, and the one along which values change less."""
    _, middle, last = X.shape
    is_long = last >= 8 * max(middle, 2)
    if middle == 1 or last <= max(middle, 7):
        return is_long
    some = X[:: -(-len(X) // 32)].astype(np.float64)
    with np.errstate(all="ignore"):  # values that are not finite are named later
        across, along = (np.mean(np.diff(some, axis=axis) ** 2) for axis in (1, 2))
    return bool(along < (4 if is_long else 0.25) * across)


def column_names(table: object) -> list[str] | None:
    """Those of a data frame, if they are text."""
    names = list(getattr(table, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def _in_order(table: Any, columns: Sequence[str] | None, place: str) -> Any:
    if not (names := column_names(table)) or not columns or names == list(columns):
        return table
    if sorted(names) != sorted(columns):
        raise InputError(f"{place} has the columns {listing(names)}, expected {listing(columns)}")
    return table[list(columns)]


def _unmasked(given: Any) -> NDArray[Any]:
    """Masked values, and pandas' NA, become NaN."""
    if hasattr(given, "filled") and given.dtype.kind in "biuf":
        return np.asarray(given.astype(float).filled(np.nan))
    values = np.asarray(given)
    is_nullable = values.dtype == object and hasattr(given, "columns")
    if is_nullable and all(dtype.kind in "biuf" for dtype in given.dtypes):
        return np.asarray(given.astype(float))
    return values


def _as_frames(given: ArrayLike, number: int, is_lazy: bool) -> Doubles | Floats:
    try:
        frames = _unmasked(given)
        if frames.dtype.kind in "cmM":
            raise TypeError
        is_kept = frames.dtype == np.float32 or (is_lazy and frames.dtype.kind in "iu")
        frames = frames if is_kept else frames.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        types = getattr(given, "dtypes", None)
        others = (
            [f"{name}" for name, dtype in types.items() if dtype.kind not in "biuf"]
            if isinstance(types, Iterable) and hasattr(types, "items")
            else []
        )
        hint = f"; drop or convert the columns {listing(others)}" if others else ""
        raise InputError(
            f"sequence {number} is not a rectangular array of real numbers{hint}"
        ) from None
    if frames.ndim not in (1, 2) or not frames.size:
        raise InputError(
            f"sequence {number} has the shape {frames.shape}, not (frames, dimensions) with at "
            "least one of each" + ("; put a single sequence in a list" if not frames.ndim else "")
        )
    return frames.reshape(len(frames), -1)


def split_at(frames: NDArray[Any], lengths: ArrayLike) -> list[NDArray[Any]]:
    lengths = np.asarray(lengths)
    if lengths.ndim != 1 or lengths.dtype.kind not in "iu" or (lengths < 1).any():
        raise InputError("lengths must be a list of whole numbers from 1")
    if not frames.ndim or lengths.sum() != len(frames):
        raise InputError(f"lengths sum to {lengths.sum()}, but X has the shape {frames.shape}")
    return [frames[first:end] for first, end in pairwise([0, *lengths.cumsum().tolist()])]
