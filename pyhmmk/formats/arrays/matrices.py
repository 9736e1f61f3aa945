"""Named feature matrices in HTK's, Kaldi's and NumPy's files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.errors import InputError
from pyhmmk.files.reading import plain_name
from pyhmmk.files.writing import file_named
from pyhmmk.formats.arrays import kaldi
from pyhmmk.formats.arrays.numpy_files import Member, read_npy, read_npz, write_npy, write_npz
from pyhmmk.formats.feature_file import Features, read_features, write_features
from pyhmmk.formats.htk_text import read_lines, write_lines
from pyhmmk.formats.script import parse_entry, read_script
from pyhmmk.model.kinds import ParameterKind

Named = tuple[str, Features]
NOTE = re.compile(rb"pyhmmk features 1 (\w+) (\d{1,10})")  # the version, kind and period
USER, DEFAULT_PERIOD_100NS = ParameterKind("USER"), 100_000


def as_features(values: ArrayLike, period_100ns: int, kind: ParameterKind, place: str) -> Features:
    """A one-dimensional array is a column."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        raise InputError(
            f"{place}: expected (frames, dimensions) numbers, not {array.dtype} {array.shape}"
        )
    with np.errstate(over="ignore"):
        frames = (array[:, None] if array.ndim == 1 else array).astype(np.float32)
    if not (is_finite := np.isfinite(frames)).all():
        raise InputError(f"{place}: frame {np.argwhere(~is_finite)[0, 0]} is not finite as float32")
    if kind.base == "DISCRETE" and (frames % 1).any():
        raise InputError(f"{place}: DISCRETE data must be whole numbers")
    return Features(frames, period_100ns, kind)


def script_format(path: str) -> str:
    """HTK and Kaldi both call their lists .scp. A line of Kaldi's begins with a key, not a file."""
    words = next(filter(None, map(str.split, read_lines(path))), [])
    if len(words) < 2 or words[0][0] in "\"'":
        return "htk-script"
    is_kaldi = "|" in words[1] + words[-1] or re.search(r":\d+(\[.*\])?$", words[-1])
    return (
        "kaldi-script"
        if is_kaldi or not os.path.isfile(parse_entry(words[0]).path)
        else "htk-script"
    )


def read_matrices(
    path: str, format: str, kind: ParameterKind | None = None, period_100ns: int | None = None
) -> Iterator[Named]:
    """`kind` and `period_100ns` replace what the input says. Keys must differ."""
    seen = set()
    for key, values, stored_period, stored_kind in _read(path, format):
        if key in seen:
            raise InputError(f"{path}: two entries are called {key}; rename one")
        seen.add(key)
        period = period_100ns or stored_period
        yield key, as_features(values, period, kind or stored_kind, f"{path}, {key}")
    if not seen:
        raise InputError(f"{path}: it holds no features")


def _read(path: str, format: str) -> Iterator[tuple[str, ArrayLike, int, ParameterKind]]:
    unknown = DEFAULT_PERIOD_100NS, USER
    if format == "htk":
        yield _key(path), *read_features(path)
    elif format == "htk-script":
        for entry in map(parse_entry, read_script(path)):
            yield _key(entry.logical), *read_features(entry.path, entry.first, entry.last)
    elif format == "npy":
        yield _key(path), read_npy(path), *unknown
    elif format == "npz":
        for name, array, comment in read_npz(path):
            if note := NOTE.fullmatch(comment):
                yield name, array, int(note[2]), ParameterKind.parse(note[1].decode())
            else:
                yield name, array, *unknown
    else:
        for key, matrix in (kaldi.read_archive if format == "ark" else kaldi.read_script)(path):
            yield key, matrix, *unknown


def _key(path: str) -> str:
    return PurePath(plain_name(path)).stem


def write_matrices(path: str, format: str, items: Iterable[Named]) -> None:
    """Write an .npz, or the only item as an HTK or .npy file."""
    if format == "npz":
        write_npz(path, (Member(key, item.frames, _note(item)) for key, item in items))
        return
    items = iter(items)
    features = next(items)[1]
    if next(items, None):
        raise InputError(f"{path} can hold only one matrix; write an .npz, an .ark or a folder/")
    if format == "npy":
        write_npy(path, features.frames)
    else:
        write_features(path, features)


def write_folder(folder: str, format: str, items: Iterable[Named], script: str | None) -> None:
    """Write KEY.htk or KEY.npy files, and list them in `script`."""
    paths = []
    for item in items:
        paths.append(f"{file_named(folder, item[0])}.{format}")
        if script is not None and "=" in paths[-1]:
            raise InputError(f"{paths[-1]} cannot stand in a script file, where = gives an alias")
        write_matrices(paths[-1], format, [item])
    if script is not None:
        write_lines(script, [f'"{path}"' if " " in path else path for path in paths])


def _note(features: Features) -> bytes:
    return f"pyhmmk features 1 {features.kind.without('CK')} {features.period_100ns}".encode()
