"""scikit-learn transformers, each from a list of sequences to a list of sequences."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pyhmmk.corpus.data.arrays import check_sequences, column_names
from pyhmmk.corpus.data.files import Recording, read_samples
from pyhmmk.corpus.datasets import Dataset
from pyhmmk.corpus.failures import all_or_faults, attempt
from pyhmmk.corpus.preparation import Choices, Preparation
from pyhmmk.errors import InputError, blaming
from pyhmmk.estimators.parameters import check_positive, n_threads
from pyhmmk.features.front_end import compute_features
from pyhmmk.features.online import LOUDEST_FLOAT
from pyhmmk.features.pen import PenSettings, Strokes, pen_features
from pyhmmk.features.settings import FrontEnd
from pyhmmk.features.transforms import Whitening, check_count, segment_averages, with_deltas
from pyhmmk.features.views import Frames
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.formats.sound.files import in_phase, mixed
from pyhmmk.formats.sound.sound import FULL_SCALE
from pyhmmk.model.arrays import Floats

Sample = TypeVar("Sample")
PEN = PenSettings()


def _each(function: Callable[[Sample], Floats], samples: Iterable[Sample]) -> list[Floats]:
    results = []
    for number, sample in enumerate(samples):
        with blaming(f"sequence {number}"):
            results.append(function(sample))
    return results


class _Transformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def fit_transform(self, X: Any, y: object = None) -> Any:
        X = list(X) if isinstance(X, Iterator) else X  # it is gone through twice
        return self.fit(X, y).transform(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


class _Stateless(_Transformer):
    def fit(self, X: Any, y: object = None) -> Self:
        """There is nothing to learn."""
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


@dataclass(eq=False, repr=False)
class MFCC(_Stateless):
    """HTK's MFCC_0 from waveforms: floats from -1 to 1, or int16. Channels are mixed."""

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

        def cepstra(wave: ArrayLike) -> Floats:
            samples = in_phase(_as_16_bit(wave)).mean(axis=1)
            return compute_features(samples, self.sample_rate, kind, settings)

        return _each(cepstra, _listed(X))


def _listed(X: Iterable[Sample]) -> list[Sample]:
    if isinstance(X, str | bytes | dict | Ink) or not isinstance(X, Iterable):
        raise InputError(f"X must be a list of samples, not {type(X).__name__}")
    if not (samples := list(np.asarray(X) if hasattr(X, "columns") else X)):
        raise InputError("X has no sequences")
    return samples


def _as_16_bit(wave: ArrayLike) -> Frames:
    """(samples, channels)."""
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
    return samples * (1 if is_whole else FULL_SCALE)


@dataclass(eq=False, repr=False)
class AudioFeatures(_Transformer):
    """The frames that `pyhmmk train` makes, from paths, or from waveforms at `sample_rate`.

    `fit` chooses the rate and notes the band, as training does, and keeps them in `front_end_`.
    """

    sample_rate: float | None = None
    trim: bool = True
    deltas: int = 2
    n_jobs: int | None = -1

    def fit(self, X: Iterable[PathLike | ArrayLike], y: object = None) -> Self:
        choices = Choices(deltas=self.deltas, trim=bool(self.trim))
        self.front_end_ = Preparation.fit(self._dataset(X), choices, n_threads(self.n_jobs))
        return self

    def transform(self, X: Iterable[PathLike | ArrayLike]) -> list[Frames]:
        check_is_fitted(self)
        return self.front_end_.apply(self._dataset(X), n_threads(self.n_jobs))

    def _dataset(self, X: Iterable[PathLike | ArrayLike]) -> Dataset:
        contents = [self._recording(sample, n) for n, sample in enumerate(_listed(X))]
        return Dataset("audio", [x.path for x in contents], [""] * len(contents), None, [*contents])

    def _recording(self, sample: Any, number: int) -> Recording:
        if isinstance(sample, str | os.PathLike):
            path = os.fspath(sample)
            (found,) = all_or_faults([attempt(lambda p: read_samples(p, "audio"), path)])
            if not isinstance(found[0].contents, Recording):
                raise InputError(f"{path}: it holds features, not audio")
            return found[0].contents
        with blaming(name := f"sequence {number}"):
            if self.sample_rate is None:
                raise InputError("a waveform needs AudioFeatures(sample_rate=...)")
            check_positive("sample_rate", self.sample_rate)
            samples = mixed(_as_16_bit(sample).astype(np.float32))
        return Recording(name, round(self.sample_rate), held=samples)


class _OnFrames(_Transformer):
    """Data frames are matched by name to those seen by `fit`. One series in gives one array out."""

    def fit(self, X: Iterable[ArrayLike], y: object = None) -> Self:
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        # With a label for each, the rows of a 2-D array are sequences.
        self._takes_rows = y is not None
        samples = self._samples(list(X) if isinstance(X, Iterator) else X)[0]
        sequences = check_sequences(samples)
        self.n_features_in_ = sequences[0].shape[1]
        if not hasattr(samples, "columns") and (names := column_names(next(iter(samples)))):
            self.feature_names_in_ = np.array(names, object)
        self._learn(sequences)
        return self

    def _learn(self, sequences: list[Frames]) -> None:
        pass

    def _map(self, function: Callable[[Frames], Frames], X: Iterable[ArrayLike]) -> Any:
        samples, is_single = self._samples(X)
        width, names = getattr(self, "n_features_in_", None), getattr(self, "feature_names_in_", ())
        results = [function(x) for x in check_sequences(samples, None, width, list(names))]
        return results[0] if is_single and not getattr(self, "_takes_rows", False) else results

    def _samples(self, X: Any) -> tuple[Any, bool]:
        if getattr(X, "ndim", 0) != 2 or hasattr(X, "tocsr"):
            is_flat = isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind in "fiu"
            return [X] if is_flat else X, is_flat
        n_rows, n_columns = X.shape
        width = getattr(self, "n_features_in_", None)
        if n_columns == width:
            return [X], True
        if getattr(self, "_takes_rows", False) or width == 1:
            return X, False
        if not width and n_rows <= n_columns and not column_names(X):
            raise InputError(
                f"X has the shape {X.shape}; give [X] if it is one sequence, or list(X) if each "
                "row is one"
            )
        return [X], True


@dataclass(eq=False, repr=False)
class Deltas(_OnFrames, _Stateless):
    """Append deltas (order 1), accelerations too (2), or third differentials too (3)."""

    order: int = 2
    window: int = 2

    def transform(self, X: Iterable[ArrayLike]) -> Any:
        check_count(self.order, "order", least=0, most=3)
        check_count(self.window, "window", most=1000)
        return self._map(lambda frames: with_deltas(frames, self.order, self.window), X)


@dataclass(eq=False, repr=False)
class SegmentAverage(_OnFrames, _Stateless):
    """Bring every sequence to `n_segments` frames, each the mean of a run of its own."""

    n_segments: int = 10

    def transform(self, X: Iterable[ArrayLike]) -> Any:
        return self._map(lambda frames: segment_averages(frames, self.n_segments), X)


@dataclass(eq=False, repr=False)
class PCAWhitening(_OnFrames):
    """Project frames on at most `n_components` principal components, each of unit variance."""

    n_components: int | None = None

    def _learn(self, sequences: list[Frames]) -> None:
        self.whitening_ = Whitening.fit(sequences, self.n_components)

    def transform(self, X: Iterable[ArrayLike]) -> Any:
        check_is_fitted(self, "whitening_")
        return self._map(self.whitening_.apply, X)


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
