"""HERest's accumulator files: a JSON line, then little-endian float64 arrays and their CRC."""

from __future__ import annotations

import hashlib
import json
import math
import os
import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.files.reading import open_input
from pyhmmk.files.writing import PathLike, replacing
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import PassTotals, Statistics

MAGIC, VERSION = b"pyhmmk-accumulators ", 1
PARAMETERS = (
    "means", "variances", "precisions", "gaussian_mean", "gaussian_variance", "gaussian_precision",
    "component_gaussian", "component_weight", "mixture_start", "stream_weights",
    "state_stream_weights", "flat_transitions",
)  # fmt: skip


def fingerprint(models: ModelSet) -> str:
    """Differs if any parameter, tie or model does."""
    digest = hashlib.sha256(repr((str(models.kind), models.stream_widths, models.hmms)).encode())
    for name in PARAMETERS:
        array = getattr(models, name)
        digest.update(array.astype(array.dtype.newbyteorder("<")).tobytes())
    return digest.hexdigest()


def write_accumulators(path: PathLike, totals: PassTotals, models_fingerprint: str) -> None:
    header = {"version": VERSION, "models": models_fingerprint}
    numbers = np.array([totals.log_likelihood, totals.n_frames, *totals.n_examples])
    checksum = 0
    with replacing(path) as stream:
        stream.write(MAGIC + json.dumps(header).encode() + b"\n")
        for array in (numbers, *_arrays(totals.statistics)):
            stream.write(data := array.astype("<f8").tobytes())
            checksum = zlib.crc32(data, checksum)
        stream.write(checksum.to_bytes(4, "little"))


def read_accumulators(path: PathLike, models: ModelSet, models_fingerprint: str) -> PassTotals:
    totals = PassTotals.zeros(models)
    arrays = [np.zeros(2 + len(models.hmms)), *_arrays(totals.statistics)]
    size = 8 * sum(array.size for array in arrays)
    with open_input(path) as stream:
        line, data = stream.readline(1000), stream.read(size + 5)
    try:
        header = json.loads(line.removeprefix(MAGIC))
        version, owner = header["version"], header["models"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(f"{path} was not written by pyhmmk's HERest -p; make it again") from None
    if version != VERSION:
        raise InputError(f"{path} has version {version} of its format, which needs a newer pyhmmk")
    if owner != models_fingerprint:
        raise InputError(f"{path} was gathered with other models; give the same ones, or remake it")
    if data[size:] != zlib.crc32(data[:size]).to_bytes(4, "little"):
        raise InputError(f"{path} is truncated or damaged; make it again")
    values = np.frombuffer(data, "<f8", size // 8)
    if not math.isfinite(values.sum()):
        raise InputError(f"{path} holds numbers that are not finite; make it again")
    for array in arrays:
        array.reshape(-1)[:], values = values[: array.size], values[array.size :]
    totals.log_likelihood, totals.n_frames = float(arrays[0][0]), int(arrays[0][1])
    totals.n_examples[:] = arrays[0][2:]
    return totals


def read_parts(paths: Sequence[str], models: ModelSet) -> Iterator[PassTotals]:
    """One at a time, so that merging them holds few in memory."""
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise InputError("an accumulator file is given twice, and would count double")
    expected = fingerprint(models)
    return (read_accumulators(path, models, expected) for path in paths)


def _arrays(statistics: Statistics) -> list[Doubles]:
    counts = [statistics.transition_counts, statistics.component_counts]
    return [*counts, statistics.first, statistics.second]
