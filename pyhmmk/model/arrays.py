"""The array types used throughout."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]  # frames, means and variances
Points = NDArray[np.complex128]  # x + iy
Doubles = NDArray[np.float64]  # probabilities, scores and statistics
Indices = NDArray[np.int32]
Offsets = NDArray[np.int64]  # frame positions and counts
Integers = NDArray[np.integer]  # of any size
Mask = NDArray[np.bool_]

LARGEST_VALUE = 1e18  # of a feature: its square must fit in float32


def starts_of(sizes: ArrayLike) -> Indices:
    """Where each of these runs starts when they lie end to end, and where the last ends."""
    return np.append(0, np.cumsum(sizes)).astype(np.int32)


def group_sums(groups: Indices | Offsets, values: Doubles | Mask, n_groups: int = 0) -> Doubles:
    """The sum of the values in each group."""
    return np.asarray(np.bincount(groups, values, n_groups), np.float64)
