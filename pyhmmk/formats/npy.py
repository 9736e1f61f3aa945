"""A NumPy file as one sequence."""

from __future__ import annotations

import os
from tokenize import TokenError

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.files import PathLike
from pyhmmk.model.arrays import Doubles


def read_npy(path: PathLike) -> Doubles:
    """(n_frames, width) values; a one-dimensional array becomes a column."""
    try:  # mapped, so that a header cannot claim more memory than the file fills
        array = np.lib.format.open_memmap(os.fspath(path), "r")
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"{path}: damaged, or not a .npy file of numbers ({error})") from None
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"{path}: holds {array.dtype} of shape {array.shape}, "
            "not real numbers of shape (frames, dimensions)"
        )
    return np.array(array, np.float64, order="C").reshape(len(array), -1)
