"""HTK's features, models and labels as NumPy data."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.formats import feature_file, labels, mlf
from pyhmmk.formats.arrays.matrices import as_features
from pyhmmk.formats.labels import UNITS_PER_SECOND, Label
from pyhmmk.formats.models import files as model_files
from pyhmmk.model.arrays import Floats
from pyhmmk.model.hmm_arrays import HmmArrays, hmm_arrays, models_from_arrays
from pyhmmk.model.kinds import ParameterKind

__all__ = [
    "FeatureData", "HmmArrays", "Label", "read_features", "read_labels", "read_mlf", "read_models",
    "write_features", "write_labels", "write_mlf", "write_models",
]  # fmt: skip

LabelLike = str | Sequence[Any]  # a name, or (name, start, end[, score])


class FeatureData(NamedTuple):
    frames: Floats  # (n_frames, width)
    kind: str
    period_seconds: float


def read_features(path: PathLike) -> FeatureData:
    frames, period, kind = feature_file.read_features(path)
    return FeatureData(frames, str(kind.without("CK")), period / UNITS_PER_SECOND)


def write_features(
    path: PathLike, frames: ArrayLike, kind: str = "USER", period_seconds: float = 0.01
) -> None:
    """A kind with _C is compressed, and one with _K gets a checksum."""
    if not 1 <= period_seconds * UNITS_PER_SECOND < 2**31:
        raise InputError(f"the period must be 1e-7 to 214 seconds, not {period_seconds}")
    parsed, period = ParameterKind.parse(kind), round(period_seconds * UNITS_PER_SECOND)
    features = as_features(frames, period, parsed, str(path))
    feature_file.write_features(path, features, compressed=parsed.has("C"), crc=parsed.has("K"))


def read_models(*paths: PathLike) -> dict[str, HmmArrays]:
    """Each model of these files, which are given in HTK's order: macros before their use."""
    models = model_files.load_models(paths)
    return dict(zip((hmm.name for hmm in models.hmms), hmm_arrays(models), strict=True))


def write_models(
    path: PathLike, models: Mapping[str, HmmArrays], kind: str = "USER", binary: bool = False
) -> None:
    built = models_from_arrays(models, ParameterKind.parse(kind))
    model_files.write_models(path, built, binary=binary)


def read_labels(path: PathLike, format: str = "HTK", alternative: int | None = None) -> list[Label]:
    """Times count 100 ns. A file with alternatives needs the number of one, from 0."""
    return _chosen(labels.read_labels(path, format), alternative, os.fspath(path))


def write_labels(path: PathLike, items: Iterable[LabelLike]) -> None:
    labels.write_labels(path, [_labels(items)])


def read_mlf(path: PathLike, alternative: int | None = None) -> dict[str, list[Label]]:
    """The labels under each pattern, such as "*/a.lab". Of repeats, the first counts."""
    result: dict[str, list[Label]] = {}
    for entry in mlf.read_mlf(path):
        place = f"{path}, line {entry.line}"
        if entry.arrow:
            raise InputError(f"{place}: the labels are in {entry.folder}; use read_labels on them")
        result.setdefault(entry.pattern, _chosen(entry.transcription(), alternative, place))
    return result


def write_mlf(path: PathLike, entries: Mapping[str, Iterable[LabelLike]]) -> None:
    """The keys are patterns, such as "*/a.lab"."""
    mlf.write_mlf(path, ((key, [_labels(items)]) for key, items in entries.items()))


def _chosen(alternatives: list[list[Label]], number: int | None, place: str) -> list[Label]:
    n = len(alternatives)
    if number is None and n == 1:
        return alternatives[0]
    if number is None or not 0 <= number < n:
        raise InputError(f"{place}: choose an alternative from 0 to {n - 1}")
    return alternatives[number]


def _labels(items: Iterable[LabelLike]) -> list[Label]:
    if isinstance(items, str | bytes) or not np.iterable(items):
        raise InputError(f"labels must be in a list, not {items!r}")
    return list(map(_label, items))


def _label(item: Any) -> Label:
    fields = list(item) if np.iterable(item) and not isinstance(item, str | bytes) else [item]
    if 1 <= len(fields) <= len(Label._fields):
        name, *numbers = fields[:4]
        are_numbers = all(value is None or isinstance(value, Real) for value in numbers)
        if are_numbers and all(time is None or time % 1 == 0 for time in numbers[:2]):
            return Label(os.fsdecode(name) if isinstance(name, bytes) else str(name), *fields[1:])
    raise InputError(f"{item!r} must be (name, start, end[, score]), in whole units of 100 ns")
