"""How many states and Gaussians each class gets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Indices, Offsets

Size = int | Sequence[int] | Literal["auto"]

LENGTH_POWER = 0.5
FRAMES_PER_STATE, FRAMES_PER_GAUSSIAN = 2, 20  # at least


class Sizes(NamedTuple):
    """One entry for each class."""

    n_states: tuple[int, ...]
    n_mix: tuple[int, ...]

    @classmethod
    def suiting(
        cls, lengths: Offsets, targets: Indices, given: tuple[Size, Size], usual: tuple[int, int]
    ) -> Sizes:
        """Unless they are given, longer classes get more states, and small ones fewer Gaussians."""
        n_classes = int(targets.max()) + 1
        typical = np.array([np.median(lengths[targets == number]) for number in range(n_classes)])
        wanted = (usual[0] * (typical / np.median(typical)) ** LENGTH_POWER).round()
        states = _given(given[0], n_classes, "n_states")
        states = states or _whole(np.minimum(wanted, typical / FRAMES_PER_STATE))
        fed = np.bincount(targets, lengths) / states / FRAMES_PER_GAUSSIAN
        return cls(
            states, _given(given[1], n_classes, "n_mix") or _whole(np.minimum(usual[1], fed))
        )

    def __str__(self) -> str:
        spans = [(min(values), max(values)) for values in self]
        states, mixtures = (f"{low}" if low == high else f"{low}-{high}" for low, high in spans)
        return (
            f"{states} state{'s' * (states != '1')} x {mixtures} Gaussian{'s' * (mixtures != '1')}"
        )


def _whole(values: Doubles) -> tuple[int, ...]:
    return tuple(np.maximum(values, 1).astype(int).tolist())


def _given(size: Size, n_classes: int, name: str) -> tuple[int, ...] | None:
    if isinstance(size, str) and size == "auto":
        return None
    values = np.asarray(size)
    if values.dtype.kind not in "iu" or values.shape not in ((), (n_classes,)) or values.min() < 1:
        raise InputError(
            f"{name} must be 'auto', a whole number from 1, or one for each of the "
            f"{n_classes} classes; not {size!r}"
        )
    return tuple(np.broadcast_to(values, n_classes).tolist())
