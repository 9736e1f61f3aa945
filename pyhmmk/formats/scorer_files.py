"""Safetensors files of ours that score the states of one model set in place of its Gaussians."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from pyhmmk.errors import InputError
from pyhmmk.formats.files import PathLike, write_bytes
from pyhmmk.model.model_set import ModelSet

VERSIONS = {"pyhmmk-large-margin": "1"}


class ScorerFile(NamedTuple):
    format: str
    tensors: dict[str, NDArray[Any]]
    fields: dict[str, str]


def state_layout(models: ModelSet) -> str:
    """A hash of which states each model has, but not of their parameters."""
    layout = sorted((hmm.name, tuple(map(int, hmm.states))) for hmm in models.hmms)
    return hashlib.sha256(ascii(layout).encode()).hexdigest()


def write_scorer_file(
    path: PathLike,
    format: str,
    tensors: Mapping[str, NDArray[Any]],
    models: ModelSet,
    **fields: str,
) -> None:
    marks = {"format": format, "version": VERSIONS[format], "states": state_layout(models)}
    arrays = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    # One entry, because safetensors writes several in a random order.
    write_bytes(path, save(arrays, {"pyhmmk": json.dumps(marks | fields)}))


def read_scorer_file(path: PathLike, models: ModelSet) -> ScorerFile:
    """Refuses one that was made for another model set."""
    os.stat(path)
    try:
        with safe_open(path, "numpy") as file:
            fields = json.loads(file.metadata()["pyhmmk"])
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
        format, version, states = (fields.pop(name) for name in ("format", "version", "states"))
        known_version = VERSIONS[format]
    except (SafetensorError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not one of our scorers ({error})") from None
    if version != known_version:
        raise InputError(f"{path} has version {version} of its format, which needs a newer pyhmmk")
    if states != state_layout(models):
        raise InputError(
            f"{path} was trained for other models; load the ones that it was made with"
        )
    if not all(np.isfinite(array).all() for array in tensors.values()):
        raise InputError(f"{path} holds numbers that are not finite")
    return ScorerFile(format, tensors, fields)
