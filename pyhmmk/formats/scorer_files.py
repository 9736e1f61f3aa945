"""Safetensors files of ours that score the states of one model set in place of its Gaussians."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyhmmk.errors import InputError
from pyhmmk.formats.files import PathLike
from pyhmmk.formats.tensor_files import Tensors, opened_tensors, write_tensors
from pyhmmk.model.model_set import ModelSet

VERSIONS = {"pyhmmk-large-margin": "1"}


def state_layout(models: ModelSet) -> str:
    """A hash of which states each model has, but not of their parameters."""
    layout = sorted((hmm.name, tuple(map(int, hmm.states))) for hmm in models.hmms)
    return hashlib.sha256(ascii(layout).encode()).hexdigest()


def write_scorer_file(
    path: PathLike, format: str, tensors: Mapping[str, NDArray[Any]], models: ModelSet
) -> None:
    marks = {"format": format, "version": VERSIONS[format], "states": state_layout(models)}
    write_tensors(path, marks, tensors)


def read_scorer_file(path: PathLike, models: ModelSet) -> Tensors:
    """Refuses one that was made for another model set."""
    with opened_tensors(path, "one of our scorers") as (marks, tensors):
        format, version, states = (marks[name] for name in ("format", "version", "states"))
        known_version = VERSIONS[format]
    if version != known_version:
        raise InputError(f"{path} has version {version} of its format, which needs a newer pyhmmk")
    if states != state_layout(models):
        raise InputError(
            f"{path} was trained for other models; load the ones that it was made with"
        )
    if not all(np.isfinite(array).all() for array in tensors.values()):
        raise InputError(f"{path} holds numbers that are not finite")
    return tensors
