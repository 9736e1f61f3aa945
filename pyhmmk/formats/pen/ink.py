"""One handwritten sample, whatever format it came from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles

# Samples may share strokes, so a small file could otherwise ask for any amount of memory.
MOST_REUSE = 20


class Ink(NamedTuple):
    strokes: list[Doubles]  # each (n_points, 2), with y growing upwards
    label: str = ""
    writer: str = ""
    recorded: Doubles | None = None  # the file's own channels, unless they are just x and y


def parse_points(text: str, n_channels: int) -> Doubles:
    """Numbers separated by white space, as (n_points, n_channels)."""
    try:
        values = np.array(text.split(), np.float64)
    except ValueError as error:
        raise InputError(f"the points must be numbers ({str(error)[:80]})") from None
    if len(values) % n_channels:
        raise InputError(f"{len(values)} numbers do not make points of {n_channels} values each")
    if not np.isfinite(values).all():
        raise InputError("the points must be finite numbers")
    return values.reshape(-1, n_channels)


def joined_channels(traces: Sequence[Doubles]) -> Doubles | None:
    """`Ink.recorded` for these traces."""
    widths = {trace.shape[1] for trace in traces}
    return np.concatenate(traces) if len(widths) == 1 and widths != {2} else None


class Allowance:
    """Counts the points that samples use, against the size of their file."""

    def __init__(self, text: str) -> None:
        self.n_left = MOST_REUSE * len(text)

    def add(self, text: str) -> None:
        self.n_left += MOST_REUSE * len(text)

    def spend(self, n_points: int) -> None:
        self.n_left -= n_points + 1
        if self.n_left < 0:
            raise InputError(
                f"the samples repeat the same strokes, to over {MOST_REUSE} points for each "
                "character of the file; check their ranges"
            )
