"""Safetensors files of ours: named arrays, and marks that give their format and version."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from pyhmmk.errors import InputError
from pyhmmk.files.reading import read_input
from pyhmmk.files.writing import PathLike, write_bytes

Marks = dict[str, Any]
Tensors = dict[str, NDArray[Any]]
FAULTS = (SafetensorError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
# Each format's newest version, and its name in messages.
FORMATS = {
    "pyhmmk-large-margin": ("1", "a scorer from HLargeMargin"),
    "pyhmmk-hybrid": ("2", "a net from HHybrid train"),
    "pyhmmk-rbm-stack": ("1", "a stack from HHybrid pretrain"),
    "pyhmmk-checkpoint": ("1", "a checkpoint of HHybrid"),
    "pyhmmk-score-space": ("1", "a classifier's score space"),
    "pyhmmk-tagger": ("1", "a tagger from HTag"),
}


def write_tensors(
    path: PathLike, format: str, marks: Marks, tensors: Mapping[str, NDArray[Any]]
) -> None:
    arrays = {name: np.require(array, requirements="C") for name, array in tensors.items()}
    marks = {"format": format, "version": FORMATS[format][0], **marks}
    # One entry, because safetensors writes several in a random order.
    write_bytes(path, save(arrays, {"pyhmmk": json.dumps(marks)}))


@contextmanager
def opened_tensors(path: PathLike, *formats: str) -> Iterator[tuple[Marks, Tensors]]:
    """The marks and tensors. A fault in them, even one met in the block, is an `InputError`."""
    data = read_input(path)
    wanted = " or ".join(FORMATS[format][1] for format in formats)
    try:
        tensors = dict(sorted(load(data).items()))
        # The library gives the metadata only of a file on disk.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        del data
        marks = json.loads(header["__metadata__"]["pyhmmk"])
        version, what = FORMATS[marks["format"]]
        if marks["format"] not in formats:
            raise InputError(f"{path} is {what}, not {wanted}")
        if marks["version"] not in map(str, range(1, int(version) + 1)):
            raise InputError(
                f"{path} has version {marks['version']} of its format; use a newer pyhmmk"
            )
        if not all(np.isfinite(array).all() for array in tensors.values()):
            raise ValueError("a number is not finite")
        with np.errstate(all="raise", under="ignore"):
            yield marks, tensors
    except (*FAULTS, RecursionError) as error:
        if isinstance(error, InputError) and str(error).startswith(f"{path} "):
            raise
        raise InputError(f"{path} is damaged, or is not {wanted} ({error})") from None
