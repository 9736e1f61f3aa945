"""How many states and Gaussians each class gets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Indices, Offsets

Size = int | Sequence[int] | Literal["auto"]

STATE_LADDER = (1, 2, 3, 5, 8, 12, 18, 27)  # for a class of typical length
MIXTURE_LADDER = (1, 2, 4, 8, 16)
FIRST_STATES, FIRST_MIXTURES = 8, 2
LENGTH_POWER = 0.5
FRAMES_PER_STATE, FRAMES_PER_GAUSSIAN = 2, 20  # at least
LEAST_GAIN = 0.03  # of the loss; a smaller one is not worth another size
MOST_TRIALS = 10


class Sizes(NamedTuple):
    """One entry for each class."""

    n_states: tuple[int, ...]
    n_mix: tuple[int, ...]

    def __str__(self) -> str:
        spans = [(min(values), max(values)) for values in self]
        states, mixtures = (f"{low}" if low == high else f"{low}-{high}" for low, high in spans)
        return f"{states} states x {mixtures} Gaussians"


def choose_sizes(
    n_states: Size,
    n_mix: Size,
    lengths: Offsets,
    targets: Indices,
    loss: Callable[[Sizes], float] | None,
) -> Sizes:
    """Climb two ladders of sizes while the held-out loss falls. With no `loss`, take the start.

    Longer classes get more states, and classes with few frames fewer Gaussians.
    """
    n_classes = int(targets.max()) + 1
    typical = np.array([np.median(lengths[targets == number]) for number in range(n_classes)])
    n_frames = np.bincount(targets, lengths)
    given_states = _given(n_states, n_classes, "n_states")
    given_mix = _given(n_mix, n_classes, "n_mix")

    def sizes_at(rungs: tuple[int, int]) -> Sizes:
        wanted = STATE_LADDER[rungs[0]] * (typical / np.median(typical)) ** LENGTH_POWER
        states = given_states or _whole(np.minimum(wanted.round(), typical / FRAMES_PER_STATE))
        fed = n_frames / states / FRAMES_PER_GAUSSIAN
        return Sizes(states, given_mix or _whole(np.minimum(MIXTURE_LADDER[rungs[1]], fed)))

    at = STATE_LADDER.index(FIRST_STATES), MIXTURE_LADDER.index(FIRST_MIXTURES)
    if loss is None or (given_states and given_mix):
        return sizes_at(at)
    # Small data caps the sizes, and the climb must start from the first rung that reaches them.
    for axis in (0, 1):
        while at[axis] and sizes_at(lower := (at[0] - 1 + axis, at[1] - axis)) == sizes_at(at):
            at = lower
    tried = cache(loss)
    while tried.cache_info().currsize < MOST_TRIALS:
        steps = [(at[0] + a, at[1] + b) for a, b in ((-1, 0), (0, -1), (1, 0), (0, 1))]
        steps = [
            s for s in steps if 0 <= s[0] < len(STATE_LADDER) and 0 <= s[1] < len(MIXTURE_LADDER)
        ]
        here = tried(sizes_at(at))
        best = min(steps, key=lambda step: tried(sizes_at(step)))
        if tried(sizes_at(best)) > (1 - LEAST_GAIN) * here - 1e-4:
            break
        at = best
    return sizes_at(at)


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
