"""Transforms that suit any kind of frames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.errors import InputError
from pyhmmk.features.conversion import add_deltas
from pyhmmk.features.settings import FrontEnd
from pyhmmk.model.arrays import Doubles, Floats

MOST_FRAMES = 100_000
# A direction with less than this share of its columns' variance is only rounding error.
LEAST_VARIANCE = 1e-10


def check_count(value: object, name: str, least: int = 1, most: int = MOST_FRAMES) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")


def segment_averages(frames: ArrayLike, n: int) -> Doubles:
    """The means of `n` runs of frames, as equal as can be. A shorter sequence repeats frames."""
    check_count(n, "the number of segments")
    values = np.asarray(frames, np.float64)
    if values.ndim != 2 or not len(values):
        raise InputError(f"expected (frames, dimensions) with a frame or more, not {values.shape}")
    if len(values) < n:
        return values[(2 * np.arange(n) + 1) * len(values) // (2 * n)]
    edges = np.arange(n + 1) * len(values) // n
    return np.add.reduceat(values, edges[:-1]) / np.diff(edges)[:, None]


def with_deltas(frames: Floats | Doubles, n_orders: int, window: int) -> Floats | Doubles:
    """Statics keep their type. Slopes are measured from the first frame, to keep digits."""
    settings = FrontEnd(delta_window=window, acceleration_window=window, third_window=window)
    slopes = add_deltas(frames - frames[0], n_orders, settings)
    return np.append(frames, slopes[:, frames.shape[1] :], axis=1)


class Whitening(NamedTuple):
    """Principal components, largest first, each scaled to unit variance."""

    mean: Doubles
    matrix: Doubles  # (width, n_components)

    @classmethod
    def fit(
        cls, sequences: Sequence[Floats | Doubles], n_components: int | None = None
    ) -> Whitening:
        """Constant and dependent columns add no component, so fewer may come out than go in."""
        if n_components is not None:
            check_count(n_components, "n_components")
        if not (n_frames := sum(map(len, sequences))):
            raise InputError("whitening needs at least one frame")
        # Measured from a real frame, a constant column is exactly zero.
        origin = next(frames[0] for frames in sequences if len(frames)).astype(np.float64)
        mean = origin + sum((frames - origin).sum(axis=0) for frames in sequences) / n_frames
        centred = (frames - mean for frames in sequences)
        covariance = np.asarray(sum(frames.T @ frames for frames in centred)) / n_frames
        if not np.isfinite(covariance).all():
            raise InputError("whitening needs finite values")
        matrix = _whitening_matrix(covariance)[:, :n_components]
        largest = matrix[abs(matrix).argmax(axis=0), np.arange(matrix.shape[1])]
        return cls(mean, matrix * np.sign(largest))

    def apply(self, frames: ArrayLike) -> Floats:
        values = np.asarray(frames, np.float64)
        if values.ndim != 2 or values.shape[1] != len(self.mean):
            raise InputError(f"expected {len(self.mean)} values a frame, not shape {values.shape}")
        return ((values - self.mean) @ self.matrix).astype(np.float32)

    @classmethod
    def from_lists(cls, lists: Mapping[str, Any]) -> Whitening:
        try:
            mean, matrix = (np.array(lists[name], np.float64) for name in cls._fields)
            if matrix.ndim == 2 and matrix.size and mean.shape == matrix.shape[:1]:
                return cls(np.asarray_chkfinite(mean), np.asarray_chkfinite(matrix))
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError("a whitening needs a finite mean, and a matrix with a row for each value")


def _whitening_matrix(covariance: Doubles) -> Doubles:
    deviations = np.sqrt(covariance.diagonal())
    if not deviations.any():
        return np.zeros((len(covariance), 1))
    # The rank is judged on correlations, so that a column in small units is not lost.
    scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    variances, axes = np.linalg.eigh(covariance * scales * scales[:, None])
    is_kept = variances > LEAST_VARIANCE
    axes, spreads = axes[:, is_kept], np.sqrt(variances[is_kept])
    *_, to_principal = np.linalg.svd(deviations[:, None] * axes * spreads, full_matrices=False)
    return scales[:, None] * axes / spreads @ to_principal.T
