"""Which states a graph's paths occupy at each frame. Few have any posterior, so they are listed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.kernels.graph import Graph
from pyhmmk.kernels.rivals import RivalTrellis
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.model.arrays import Doubles, Floats, Indices, Integers, Mask

PRUNING_LOSS = 0.1  # the most that a beam may take from a sum of paths, in nats


class Cells(NamedTuple):
    """The cells of a (frames, states) table that are not 0, in the order of the frames."""

    frames: Indices
    states: Indices
    values: Doubles

    @classmethod
    def joined(cls, parts: Sequence[Cells]) -> Cells:
        none = cls(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))
        return cls._make(map(np.concatenate, zip(none, *parts, strict=True)))

    def moved(self, n_frames: int) -> Cells:
        return self._replace(frames=self.frames + np.int32(n_frames))

    def chosen(self, which: Mask | Integers) -> Cells:
        return Cells._make(column[which] for column in self)

    def less(self, other: Cells) -> Cells:
        both = Cells.joined([self, other._replace(values=-other.values)])
        keys = both.frames.astype(np.int64) << 32 | both.states
        order = keys.argsort(kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        values = np.add.reduceat(both.values[order], firsts)
        return both.chosen(order[firsts])._replace(values=values)

    def likeliest(self) -> Cells:
        """Each frame's first cell with its highest value."""
        firsts = np.flatnonzero(np.diff(self.frames, prepend=-1))
        peaks = np.maximum.reduceat(self.values, firsts)
        best = self.chosen(self.values == peaks.repeat(np.diff(firsts, append=len(self.values))))
        return best.chosen(np.diff(best.frames, prepend=-1) != 0)

    def table(self, shape: tuple[int, ...]) -> Floats:
        table = np.zeros(shape, np.float32)
        table[self.frames, self.states] = self.values
        return table


class Occupier:
    """One thread's forward-backward passes. A search that went wrong is repeated unpruned."""

    def __init__(
        self, scorer: Scorer, beam: float, least_posterior: float = 0.0, is_loop: bool = False
    ) -> None:
        self._n_states = scorer.n_states
        self._trellises = [
            RivalTrellis(scorer, beam=width, least_posterior=least_posterior, is_loop=is_loop)
            for width in (beam, np.inf)
        ]

    def __call__(
        self,
        graph: Graph,
        frames: Floats,
        at_least: float = -np.inf,
        within: Integers | None = None,
    ) -> tuple[float, Cells, Doubles]:
        """`at_least` is the score of some paths that the graph is known to have.

        It first tries `within` the nodes that an earlier search visited.
        """
        tries = [(self._trellises[0], within)] * (within is not None)
        for trellis, nodes in *tries, *zip(self._trellises, (None, None), strict=True):
            self.latest, self.was_whole = trellis, nodes is None
            score, cells, moves = trellis.occupy(graph, frames, nodes)
            if score > at_least - PRUNING_LOSS:
                break
        return score, Cells(*cells), moves

    def along(self, graph: Graph, states: Integers) -> float:
        """The log probability that the graph's arcs give this sequence of states.

        It is for a scorer that takes the scores from the frames.
        """
        table = np.full((len(states), self._n_states), -np.inf, np.float32)
        table[np.arange(len(states)), states] = 0
        return self(graph, table)[0]
