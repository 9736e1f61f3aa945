"""How hard a search prunes, and why it can find no path."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from pyhmmk.errors import InputError
from pyhmmk.kernels.graph import Graph

Result = TypeVar("Result")


class NoPathError(InputError):
    """A sequence cannot be fitted to its transcript or network."""


class Beams(NamedTuple):
    """HTK's -t: after a failure the beam grows by `step` and is tried again, up to `limit`."""

    first: float = math.inf
    step: float = 0.0
    limit: float = 0.0
    factor: float = 1.0  # ours: also multiplies it

    def widths(self) -> Iterator[float]:
        yield (width := self.first)
        while width < (width := width * self.factor + self.step) <= self.limit:
            yield width

    def first_success(self, attempt: Callable[[float], Result | None]) -> Result:
        """Try each width in turn, until one gives a result."""
        for width in self.widths():
            if (result := attempt(width)) is not None:
                return result
        raise self.failure()

    def failure(self) -> NoPathError:
        """Why none did."""
        if (width := max(self.widths())) == math.inf:
            return NoPathError("no path through the models has this many frames")
        return NoPathError(
            f"every path was pruned away by the beam of {width:g}; "
            "check the transcript, or widen the beam"
        )


class Pruning(NamedTuple):
    beams: Beams = Beams()
    word_beam: float = math.inf
    max_active: int = 0  # states; 0 for no limit
    n_predecessors: int = 1  # of a word, in a lattice


def check_length(graph: Graph, n_frames: int) -> None:
    if graph.min_frames is None:
        raise NoPathError("no path leads to the end of the network")
    if n_frames < max(graph.min_frames, 1):
        raise NoPathError(
            f"too few frames: it has {n_frames}, and needs {max(graph.min_frames, 1)}"
        )
