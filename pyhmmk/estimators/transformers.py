"""scikit-learn transformers, each from a list of sequences to a list of sequences."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pyhmmk.corpus.data.arrays import check_sequences
from pyhmmk.errors import InputError, blaming
from pyhmmk.features.front_end import compute_features
from pyhmmk.features.pen import PenSettings, Strokes, pen_features
from pyhmmk.features.settings import FrontEnd
from pyhmmk.features.transforms import Whitening, check_count, segment_averages, with_deltas
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.model.arrays import Doubles, Floats

Sample = TypeVar("Sample")
PEN = PenSettings()
FULL_SCALE = 32768
LOUDEST_FLOAT = 8  # resampling and mixing overshoot 1 a little


def _each(function: Callable[[Sample], Floats], samples: Iterable[Sample]) -> list[Floats]:
    results = []
    for number, sample in enumerate(samples):
        with blaming(f"sequence {number}"):
            results.append(function(sample))
    return results


class _Stateless(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self, X: object, y: object = None) -> Self:
        """There is nothing to learn."""
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


@dataclass(eq=False, repr=False)
class MFCC(_Stateless):
    """HTK's MFCC_0 from waveforms: floats from -1 to 1, or int16. Channels are averaged."""

    sample_rate: float = 16000
    n_cepstra: int = 12
    n_channels: int = 26
    window_ms: float = 25.0
    step_ms: float = 10.0
    subtract_mean: bool = False

    def transform(self, X: Iterable[ArrayLike]) -> list[Floats]:
        check_count(self.n_cepstra, "n_cepstra")
        check_count(self.n_channels, "n_channels")
        settings = FrontEnd(
            period_100ns=self.step_ms * 1e4,
            window_100ns=self.window_ms * 1e4,
            n_channels=self.n_channels,
            n_cepstra=self.n_cepstra,
        )
        kind = "MFCC_0_Z" if self.subtract_mean else "MFCC_0"
        return _each(
            lambda wave: compute_features(_as_16_bit(wave), self.sample_rate, kind, settings),
            _listed(X),
        )


def _listed(X: Iterable[Sample]) -> list[Sample]:
    if isinstance(X, str | bytes | dict | Ink) or not isinstance(X, Iterable):
        raise InputError(f"X must be a list of samples, not {type(X).__name__}")
    if not (samples := list(np.asarray(X) if hasattr(X, "columns") else X)):
        raise InputError("X has no sequences")
    return samples


def _as_16_bit(wave: ArrayLike) -> Floats:
    try:
        (samples,) = check_sequences([wave])
    except InputError as error:
        raise InputError(f"the waveform{str(error).removeprefix('sequence 0')}") from None
    if samples.shape[1] > len(samples):
        raise InputError(f"expected (samples,) or (samples, channels), not {samples.shape}")
    dtype, peak = np.asarray(wave).dtype, np.abs(samples).max()
    is_whole = dtype.kind == "i" and dtype.itemsize > 1
    if (not is_whole and dtype.kind != "f") or peak > (FULL_SCALE if is_whole else LOUDEST_FLOAT):
        raise InputError(
            f"the samples are {dtype} and reach {peak:g}; "
            "convert them to floats from -1 to 1, or to int16"
        )
    return (samples.mean(axis=1) * (1 if is_whole else FULL_SCALE)).astype(np.float32)


@dataclass(eq=False, repr=False)
class Deltas(_Stateless):
    """Append deltas (order 1), accelerations too (2), or third differentials too (3)."""

    order: int = 2
    window: int = 2

    def transform(self, X: Iterable[ArrayLike]) -> list[Floats | Doubles]:
        check_count(self.order, "order", least=0, most=3)
        check_count(self.window, "window", most=1000)
        return [with_deltas(frames, self.order, self.window) for frames in check_sequences(X)]


@dataclass(eq=False, repr=False)
class SegmentAverage(_Stateless):
    """Bring every sequence to `n_segments` frames, each the mean of a run of its own."""

    n_segments: int = 10

    def transform(self, X: Iterable[ArrayLike]) -> list[Doubles]:
        return [segment_averages(frames, self.n_segments) for frames in check_sequences(X)]


@dataclass(eq=False, repr=False)
class PCAWhitening(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Project frames on at most `n_components` principal components, each of unit variance."""

    n_components: int | None = None

    def fit(self, X: Iterable[ArrayLike], y: object = None) -> Self:
        self.whitening_ = Whitening.fit(check_sequences(X), self.n_components)
        self.n_features_in_ = len(self.whitening_.mean)
        return self

    def transform(self, X: Iterable[ArrayLike]) -> list[Floats]:
        check_is_fitted(self)
        sequences = check_sequences(X, width=self.n_features_in_)
        return [self.whitening_.apply(frames) for frames in sequences]


@dataclass(eq=False, repr=False)
class PenFeatures(_Stateless):
    """Each sample is an Ink, a list of strokes or one (n, 2) array. See `PenSettings`."""

    channels: Sequence[str] = PEN.channels
    n_points: int | None = PEN.n_points
    normalise: bool = PEN.normalise
    deslant: bool = PEN.deslant

    def transform(self, X: Iterable[Strokes]) -> list[Floats]:
        settings = PenSettings(**self.get_params())
        settings.check()
        return _each(lambda ink: pen_features(ink, settings), _listed(X))
