"""Williams' Character Trajectories: a MATLAB file of pen velocities and force."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.formats.pen.matlab import FAULTS, parse_matlab
from pyhmmk.model.arrays import Doubles


def has_trajectories(data: bytes) -> bool:
    with suppress(*FAULTS):
        return "mixout" in parse_matlab(data)
    return False


def parse_williams(data: bytes, path: str) -> list[Ink]:
    try:
        variables = parse_matlab(data)
        constants = variables["consts"]
        letters = dict(enumerate(map(str, constants["key"]), 1))
        labels = [letters[number] for number in np.ravel(constants["charlabels"], "F")]
        # Each channel was divided by its datanorm, which some copies of the file leave out.
        norms = np.squeeze(constants.get("datanorm", np.ones(3)))
        scales = np.asarray_chkfinite(norms.diagonal() if norms.ndim == 2 else norms, float)[:2]
        samples = zip(variables["mixout"], labels, strict=True)
        with np.errstate(all="raise", under="ignore"):
            return [_ink(sample, label, scales) for sample, label in samples]
    except (*FAULTS, FloatingPointError) as error:
        raise InputError(
            f"{path}: expected Character Trajectories, with 3 x T arrays in mixout and their "
            f"labels in consts.charlabels and consts.key ({type(error).__name__}: {error})"
        ) from None


def _ink(sample: Any, label: str, scales: Doubles) -> Ink:
    recorded = np.ascontiguousarray(np.transpose(sample), np.float64)
    if recorded.shape[1:] != (3,) or not len(recorded) or not np.isfinite(recorded).all():
        raise ValueError(f"a sample has the shape {np.shape(sample)}, or is not finite")
    # The file pads each sample with zeros, to line it up with the others of its letter.
    live = np.flatnonzero(recorded.any(axis=1))
    velocities = recorded[live[0] : live[-1] + 1, :2] if len(live) else recorded[:1, :2]
    return Ink([velocities.cumsum(axis=0) * scales], label, "", recorded)
