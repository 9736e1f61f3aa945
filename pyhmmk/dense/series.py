"""Sequences in blocks that fit the processor's cache, with no copy of the whole."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from pyhmmk.dense.outputs import Outputs, Terms, Values
from pyhmmk.model.arrays import Doubles, Indices, Offsets

BLOCK_VALUES, LEAST_BLOCK_FRAMES = 1 << 16, 512
MOST_KEPT_TERMS = 1 << 18  # values; more are made again in each pass


class Series(NamedTuple):
    sequences: Sequence[Values]
    weights: Doubles | None = None
    states: Sequence[Indices] | None = None  # of each frame; -1 where unknown

    @property
    def n_frames(self) -> int:
        return sum(map(len, self.sequences))

    def weighty(self) -> Series:
        """Without the sequences whose weight is 0."""
        if self.weights is None:
            return self
        states = self.states and list(compress(self.states, self.weights))
        return Series(
            list(compress(self.sequences, self.weights)), self.weights[self.weights > 0], states
        )

    def thinned(self, most: int) -> Series:
        """Evenly spaced pieces, of about so many frames in all."""
        if (n_frames := self.n_frames) <= most:
            return self
        size = min(max(most // 100, 50), 250)
        sizes = np.array(list(map(len, self.sequences)))
        counts = -(-sizes // size)
        ends = np.cumsum(counts)
        picks = np.linspace(0, ends[-1] - 1, -(-ends[-1] * most // n_frames)).round().astype(int)
        rows = np.searchsorted(ends, picks, side="right")
        firsts = (picks - (ends - counts)[rows]) * size
        places = list(zip(rows.tolist(), firsts.tolist(), strict=True))
        return Series(
            [self.sequences[row][at : at + size] for row, at in places],
            None if self.weights is None else self.weights[rows],
            self.states and [self.states[row][at : at + size] for row, at in places],
        )

    def runs(self, outputs: Outputs, n_scores: int, is_reused: bool = False) -> list[Run]:
        """`n_scores` is how many each frame gets."""
        most = max(BLOCK_VALUES // (n_scores + outputs.n_terms), LEAST_BLOCK_FRAMES)
        runs, first, n_frames = [], 0, 0
        sizes = [*map(len, self.sequences), most]
        for end in range(1, len(sizes)):
            if (n_frames := n_frames + sizes[end - 1]) + sizes[end] > most:
                cuts = range(0, n_frames, most)
                runs.append([self._block(slice(first, end), slice(at, at + most)) for at in cuts])
                first, n_frames = end, 0
        if is_reused and self.n_frames * outputs.n_terms <= MOST_KEPT_TERMS:
            return [[block._replace(kept=block.terms(outputs)) for block in run] for run in runs]
        return runs

    def _block(self, rows: slice, times: slice) -> Block:
        pieces = [frames[times] for frames in self.sequences[rows]]
        weights = None if self.weights is None else self.weights[rows]
        states = [each[times] for each in self.states[rows]] if self.states else None
        return Block(pieces, np.array(list(map(len, pieces)), np.int64), weights, states)


class Block(NamedTuple):
    pieces: Sequence[Values]
    lengths: Offsets
    weights: Doubles | None
    states: Sequence[Indices] | None
    kept: Terms | None = None

    def terms(self, outputs: Outputs) -> Terms:
        return self.kept or outputs.terms(joined(self.pieces))

    def frame_weights(self) -> Doubles:
        weights = np.ones(len(self.lengths)) if self.weights is None else self.weights
        return weights.repeat(self.lengths)


Run = list[Block]  # one block of whole sequences, or the stretches of one long sequence


def joined(pieces: Sequence[Values]) -> Values:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
