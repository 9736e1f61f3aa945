"""How many states and Gaussians each class gets, and how narrow they may be."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Indices, Offsets
from pyhmmk.train.floors import DEFAULT_FRACTION

Size = int | Sequence[int] | Literal["auto"]

# The states of a class of typical length, the Gaussians a state, and the variance floor.
LADDERS: tuple[tuple[float, ...], ...] = (
    (1, 2, 3, 5, 8, 12, 18, 27),
    (1, 2, 4, 8, 16),
    (DEFAULT_FRACTION, 0.1),
)
FIRST_VALUES = 8, 2, DEFAULT_FRACTION
LENGTH_POWER = 0.5
FRAMES_PER_STATE, FRAMES_PER_GAUSSIAN = 2, 20  # at least
LEAST_GAIN, LEAST_ABSOLUTE_GAIN = 0.03, 0.002  # a smaller fall in the loss is not worth a move


class Sizes(NamedTuple):
    """One entry for each class."""

    n_states: tuple[int, ...]
    n_mix: tuple[int, ...]

    def __str__(self) -> str:
        spans = [(min(values), max(values)) for values in self]
        states, mixtures = (f"{low}" if low == high else f"{low}-{high}" for low, high in spans)
        return f"{states} states x {mixtures} Gaussians"


class Design(NamedTuple):
    sizes: Sizes
    variance_floor: float


def choose_design(
    n_states: Size,
    n_mix: Size,
    variance_floor: float | None,
    lengths: Offsets,
    targets: Indices,
    loss: Callable[[Design], float] | None,
) -> Design:
    """Walk up or down each ladder in turn while the held-out loss falls; with no `loss`, stay.

    Longer classes get more states, and classes with few frames fewer Gaussians. The floor moves
    only along with some size.
    """
    n_classes = int(targets.max()) + 1
    typical = np.array([np.median(lengths[targets == number]) for number in range(n_classes)])
    n_frames = np.bincount(targets, lengths)
    given_states = _given(n_states, n_classes, "n_states")
    given_mix = _given(n_mix, n_classes, "n_mix")

    def design(values: Sequence[float]) -> Design:
        n_typical_states, n_components, floor = values
        wanted = n_typical_states * (typical / np.median(typical)) ** LENGTH_POWER
        states = given_states or _whole(np.minimum(wanted.round(), typical / FRAMES_PER_STATE))
        fed = n_frames / states / FRAMES_PER_GAUSSIAN
        mixtures = given_mix or _whole(np.minimum(n_components, fed))
        return Design(Sizes(states, mixtures), variance_floor or floor)

    values = list(FIRST_VALUES)
    if loss is None or (given_states and given_mix):
        return design(values)
    tried = cache(loss)
    for axis, ladder in enumerate(LADDERS):
        start = ladder.index(values[axis])
        for direction in (ladder[start + 1 :], ladder[:start][::-1]):
            for value in direction:
                moved = [*values[:axis], value, *values[axis + 1 :]]
                if design(moved) == design(values):  # it is given, or the data caps it
                    continue
                before = tried(design(values))
                if before - tried(design(moved)) < max(LEAST_GAIN * before, LEAST_ABSOLUTE_GAIN):
                    break
                values = moved
            if values[axis] != ladder[start]:
                break
    return design(values)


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
