"""Williams' Character Trajectories: a MATLAB file of pen velocities and force."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.model.arrays import Doubles


def has_trajectories(data: bytes) -> bool:
    from scipy.io import whosmat

    try:
        return any(name == "mixout" for name, *_ in whosmat(io.BytesIO(data)))
    except Exception:  # SciPy raises many types on a damaged file
        return False


def parse_williams(data: bytes, path: str) -> list[Ink]:
    from scipy.io import loadmat

    try:
        variables = loadmat(io.BytesIO(data), variable_names=["mixout", "consts"])
        constants = variables["consts"][0, 0]
        letters = dict(enumerate((str(np.ravel(key)[0]) for key in constants["key"].ravel()), 1))
        labels = [letters[number] for number in constants["charlabels"].ravel()]
        # Each channel was divided by its datanorm, which some copies of the file leave out.
        has_norms = "datanorm" in constants.dtype.names
        norms = constants["datanorm"].squeeze() if has_norms else np.ones(3)
        scales = np.asarray_chkfinite(norms.diagonal() if norms.ndim == 2 else norms)[:2]
        samples = zip(variables["mixout"].ravel(), labels, strict=True)
        return [_ink(sample, label, scales) for sample, label in samples]
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"{path}: expected Character Trajectories, with 3 x T arrays in mixout and their "
            f"labels in consts.charlabels and consts.key ({type(error).__name__}: {error})"
        ) from None


def _ink(sample: Any, label: str, scales: Doubles) -> Ink:
    recorded = np.ascontiguousarray(sample.T, np.float64)
    if recorded.shape[1] != 3 or not len(recorded) or not np.isfinite(recorded).all():
        raise ValueError(f"a sample has the shape {sample.shape}, or is not finite")
    # The file pads each sample with zeros, to line it up with the others of its letter.
    live = np.flatnonzero(recorded.any(axis=1))
    velocities = recorded[live[0] : live[-1] + 1, :2] if len(live) else recorded[:1, :2]
    return Ink([velocities.cumsum(axis=0) * scales], label, "", recorded)
