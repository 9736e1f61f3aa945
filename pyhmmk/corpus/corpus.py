"""Sequences of frames, served in batches whose boundaries depend on the data alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyhmmk.errors import listing, warn
from pyhmmk.model.arrays import Doubles, Floats, Mask, Offsets
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.parallel.workers import Workers, map_reduce, ordered_map

BATCH_FRAMES = 16_384  # a few milliseconds of work, which hides the cost of a Python call
Result = TypeVar("Result")
Note = TypeVar("Note")
Column = Sequence[Any] | NDArray[Any]  # something for each sequence


class Batch(NamedTuple):
    frames: Floats  # (n_frames, width); may hold frames that no sequence uses
    starts: Offsets  # (n_sequences,)
    lengths: Offsets
    rows: slice  # where these sequences stand in the corpus
    weights: Doubles | None = None  # how much each counts in training

    def sequences(self) -> list[Floats]:
        bounds = zip(self.starts.tolist(), self.lengths.tolist(), strict=True)
        return [self.frames[start : start + length] for start, length in bounds]

    def used_frames(self) -> Floats:
        """The sequences joined end to end."""
        ends = np.cumsum(self.lengths)
        if ends[-1] == len(self.frames) and np.array_equal(self.starts, ends - self.lengths):
            return self.frames
        return np.concatenate(self.sequences())


class Origin(NamedTuple):
    """Where a sequence came from."""

    name: str
    number: int  # of its file in the list
    start: int | None = None  # of a labelled segment, in units of 100 ns
    end: int | None = None

    def __str__(self) -> str:
        return self.name if self.start is None else f"{self.name} ({self.start} to {self.end})"


class FrameSource(Protocol):
    def read(self) -> Floats: ...


class Part(NamedTuple):
    """A batch before it is read: its frames are in memory, or can be fetched."""

    frames: Floats | FrameSource
    starts: Offsets
    rows: slice

    def read(self, lengths: Offsets, weights: Doubles | None) -> Batch:
        frames = self.frames if isinstance(self.frames, np.ndarray) else self.frames.read()
        return Batch(frames, self.starts, lengths, self.rows, weights)


@dataclass(frozen=True, eq=False)
class Corpus:
    kind: ParameterKind
    width: int
    period_100ns: int
    origins: Sequence[Origin]
    labels: Sequence[str]  # "" where a sequence has none
    lengths: Offsets
    parts: Sequence[Part]
    workers: Workers = None
    n_skipped: int = 0  # sequences that were reported as unusable and left out
    weights: Doubles | None = None

    @classmethod
    def from_arrays(
        cls,
        sequences: Sequence[Floats],
        labels: Sequence[str] | None = None,
        kind: ParameterKind | None = None,
        workers: Workers = None,
        copies: bool = True,
    ) -> Corpus:
        """Hold (n_frames, width) arrays, which the caller has checked, in memory.

        Unless it `copies` them, each batch is joined anew whenever it is read.
        """
        lengths = np.array([len(frames) for frames in sequences], np.int64)
        parts: list[Part] = []
        first = n_frames = 0
        for end, length in enumerate(lengths.tolist(), 1):
            n_frames += length
            if n_frames >= BATCH_FRAMES or end == len(lengths):
                parts.append(joined_part(sequences[first:end], first, copies))
                first, n_frames = end, 0
        return cls(
            kind or ParameterKind("USER"),
            sequences[0].shape[1],
            100_000,
            [Origin(f"sequence {number}", number) for number in range(len(lengths))],
            [""] * len(lengths) if labels is None else labels,
            lengths,
            parts,
            workers,
        )

    def __len__(self) -> int:
        return len(self.lengths)

    def subset(self, keep: Mask) -> Corpus:
        """The chosen sequences, sharing their frames with this corpus."""
        parts: list[Part] = []
        first = 0
        for part in self.parts:
            if len(starts := part.starts[keep[part.rows]]):
                parts.append(Part(part.frames, starts, slice(first, first + len(starts))))
                first += len(starts)
        rows = np.flatnonzero(keep).tolist()
        return replace(
            self,
            origins=[self.origins[row] for row in rows],
            labels=[self.labels[row] for row in rows],
            lengths=self.lengths[keep],
            parts=parts,
            weights=self._weights(keep),
        )

    def skipping(self, unusable: Mask, reason: str) -> Corpus:
        """The corpus without these sequences, which are named in a warning and counted."""
        if not unusable.any():
            return self
        names = listing(map(str, self.subset(unusable).origins))
        warn(f"skipped {unusable.sum()} of {len(self)} sequences ({reason}): {names}")
        return replace(self.subset(~unusable), n_skipped=self.n_skipped + int(unusable.sum()))

    def batches(self) -> Iterator[Batch]:
        return map(self.read, self.parts)

    def map(self, function: Callable[..., Result], *columns: Column) -> Iterator[Result]:
        """The function gets a batch, and its own rows of each column."""
        return ordered_map(lambda task: task.run(function), self._tasks(columns), self.workers)

    def map_reduce(
        self,
        function: Callable[..., Result],
        merge: Callable[[Result, Result], Result],
        *columns: Column,
    ) -> Result:
        return self.map_reduce_noting(lambda *x: (function(*x), None), merge, bool, *columns)

    def map_reduce_noting(
        self,
        function: Callable[..., tuple[Result, Note]],
        merge: Callable[[Result, Result], Result],
        take_note: Callable[[Note], Any],
        *columns: Column,
    ) -> Result:
        """Each batch also gives a note, which the caller gets in order."""
        tasks = self._tasks(columns)
        return map_reduce(lambda task: task.run(function), merge, tasks, self.workers, take_note)

    def read(self, part: Part) -> Batch:
        return part.read(self.lengths[part.rows], self._weights(part.rows))

    def _weights(self, rows: slice | Mask) -> Doubles | None:
        return None if self.weights is None else self.weights[rows]

    def _tasks(self, columns: Sequence[Column]) -> list[_Task]:
        return [
            _Task(
                part,
                self.lengths[part.rows],
                self._weights(part.rows),
                [column[part.rows] for column in columns],
            )
            for part in self.parts
        ]


class _Task(NamedTuple):
    """All that a worker on another machine needs to know of a corpus."""

    part: Part
    lengths: Offsets
    weights: Doubles | None
    columns: list[Column]

    def run(self, function: Callable[..., Result]) -> Result:
        return function(self.part.read(self.lengths, self.weights), *self.columns)


class _Apart(NamedTuple):
    sequences: Sequence[Floats]

    def read(self) -> Floats:
        return np.ascontiguousarray(np.concatenate(self.sequences, dtype=np.float32))


def joined_part(sequences: Sequence[Floats], first_row: int, copies: bool = True) -> Part:
    lengths = np.array([len(frames) for frames in sequences], np.int64)
    frames = _Apart(sequences).read() if copies else _Apart(sequences)
    return Part(frames, np.cumsum(lengths) - lengths, slice(first_row, first_row + len(lengths)))
