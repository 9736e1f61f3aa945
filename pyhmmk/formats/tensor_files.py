"""Safetensors files of ours: named arrays, and marks that give their format and version."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from pyhmmk.errors import InputError
from pyhmmk.formats.files import PathLike, write_bytes

Tensors = dict[str, NDArray[Any]]
FAULTS = (SafetensorError, ValueError, LookupError, TypeError, AttributeError)


def write_tensors(
    path: PathLike, marks: Mapping[str, str], tensors: Mapping[str, NDArray[Any]]
) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    # One entry, because safetensors writes several in a random order.
    write_bytes(path, save(arrays, {"pyhmmk": json.dumps(marks)}))


@contextmanager
def opened_tensors(path: PathLike, what: str) -> Iterator[tuple[dict[str, Any], Tensors]]:
    """The marks and tensors. A fault in them, even one met in the block, is an `InputError`."""
    open(path, "rb").close()  # for an OSError that names the file and the cause
    try:
        with safe_open(path, "numpy") as file:
            marks = json.loads(file.metadata()["pyhmmk"])
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
        yield marks, tensors
    except FAULTS as error:
        raise InputError(f"{path} is damaged, or is not {what} ({error})") from None
