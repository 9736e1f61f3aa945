"""Turning sentences of words, feature dictionaries or frames into sparse rows."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyhmmk.errors import InputError
from pyhmmk.kernels.tagging import Tokens
from pyhmmk.kernels.tagging_features import number_features
from pyhmmk.model.arrays import LARGEST_VALUE, Doubles
from pyhmmk.tagger.templates import TemplateEncoder

MOST_CONTEXT = 50


class DictionaryEncoder:
    """A token is a dictionary of features, or a list of their names."""

    kind = "dictionaries"

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.numbers = {name: number for number, name in enumerate(names)}

    def state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return {"names": list(self.numbers)}, {}

    def encode(self, sentences: Sequence[Any], learn: bool = False) -> Tokens:
        try:
            starts, ids, found = number_features(sentences, self.numbers, learn)
        except (TypeError, OverflowError) as error:
            raise InputError(
                f"tokens must be dictionaries of text and numbers, or lists of names ({error})"
            ) from None
        values = _checked(np.asarray(found))
        if not self.numbers:
            raise InputError("no token has a feature")
        return Tokens(starts, ids, None if (values == 1).all() else values, len(self.numbers))


class FrameEncoder:
    """A token is a vector. It is standardised, and joined by its neighbours and a constant."""

    kind = "frames"

    def __init__(
        self, context: int = 0, mean: Doubles | None = None, scale: Doubles | None = None
    ) -> None:
        if not 0 <= context <= MOST_CONTEXT:
            raise InputError(f"the context must be 0 to {MOST_CONTEXT} frames, not {context}")
        self.context = int(context)
        self.mean = np.zeros(0) if mean is None else mean
        self.scale = np.zeros(0) if scale is None else scale

    def state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return {"context": self.context}, {"mean": self.mean, "scale": self.scale}

    def encode(self, sentences: Sequence[Any], learn: bool = False) -> Tokens:
        try:
            arrays = [_checked(np.asarray(frames, float)) for frames in sentences if len(frames)]
            frames = np.concatenate(arrays) if arrays else np.zeros((0, len(self.mean)))
            n_frames, width = frames.shape
        except (TypeError, ValueError) as error:
            raise InputError(f"frames must be arrays of numbers, all as wide ({error})") from None
        if learn:
            self.mean, deviation = frames.mean(axis=0), frames.std(axis=0)
            self.scale = np.where(deviation > 1e-9 * abs(self.mean), deviation, 1.0)
        if width != len(self.mean):
            raise InputError(
                f"the frames have {width} values, but the model's had {len(self.mean)}"
            )
        lengths = np.array([len(array) for array in arrays], np.int64)
        ends = np.repeat(np.cumsum(lengths), lengths)[:, None]
        window = np.arange(n_frames)[:, None] + np.arange(-self.context, self.context + 1)
        window = window.clip(ends - np.repeat(lengths, lengths)[:, None], ends - 1)
        size = width * window.shape[1] + 1
        values = np.ones((n_frames, size), np.float32)
        standard = _checked((frames - self.mean) / self.scale).astype(np.float32)
        values[:, 1:] = standard[window].reshape(n_frames, size - 1)
        ids = np.tile(np.arange(size, dtype=np.int32), n_frames)
        return Tokens(np.arange(n_frames + 1) * size, ids, values.ravel(), size)


Encoder = TemplateEncoder | DictionaryEncoder | FrameEncoder
ENCODERS: dict[str, type[Encoder]] = {
    TemplateEncoder.kind: TemplateEncoder,
    DictionaryEncoder.kind: DictionaryEncoder,
    FrameEncoder.kind: FrameEncoder,
}


def encoder_for(token: Any, templates: str | Sequence[str] | None, context: int) -> Encoder:
    """The encoder for data that starts with this token."""
    is_row = isinstance(token, list | tuple | np.ndarray) and len(token) > 0
    if is_row and isinstance(token[0], Real | np.bool_) and templates is None:
        return FrameEncoder(context)
    if context:
        raise InputError("a context applies only to frames; text has it in its features")
    if templates is not None or isinstance(token, str):
        return TemplateEncoder("default" if templates is None else templates)
    return DictionaryEncoder()


def _checked(values: NDArray[Any]) -> NDArray[Any]:
    if not (abs(values) <= LARGEST_VALUE).all():
        raise InputError(f"feature values must be finite and within {LARGEST_VALUE:g}")
    return values
