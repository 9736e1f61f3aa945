"""Ways of showing a series to HMMs, whose frames otherwise say nothing of their surroundings."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.features.transforms import Whitening, check_count
from pyhmmk.model.arrays import LARGEST_VALUE, Doubles, Floats, Indices, Offsets

Frames = Floats | Doubles

MOST_KEPT_FRAMES = 100  # of a series of the usual length
WIDEST = 60  # values a frame, of a view that adds any
WIDEST_STACK, MOST_STACKED, N_DIRECTIONS = 200, 9, 16
N_PARTS = 8  # of a series, each of which LDA takes as a class
SHRINKAGE = 0.01
PIECE_VALUES = 1 << 20


class View(NamedTuple):
    n_columns: int
    step: int = 1  # it keeps one frame in so many
    scales_each: bool = False  # each series first gets a mean of 0 and a variance of 1
    slopes: Sequence[int] = ()  # lengths of windows, over which slopes are added
    curvatures: Sequence[int] = ()
    energies: Sequence[int] = ()  # a filter bank: the log sizes of slopes over these windows
    stack: Sequence[int] = ()  # offsets of frames that are joined, in place of the one
    projection: Whitening | None = None

    def __str__(self) -> str:
        parts = {
            "each series scaled": self.scales_each,
            "slopes": self.slopes,
            "curvatures": self.curvatures,
            "a filter bank": self.energies,
            f"LDA of {len(self.stack)} stacked frames": self.stack,
            f"one frame in {self.step}": self.step > 1,
        }
        return ", ".join(name for name, has in parts.items() if has) or "nothing added"

    def check(self) -> None:
        check_count(self.n_columns, "the width of the view's frames", most=1 << 20)
        for size in (self.step, *self.slopes, *self.curvatures, *self.energies):
            check_count(size, "a size of the view", most=1 << 30)
        if len(self.stack) > MOST_STACKED or not all(abs(at) < 1 << 30 for at in self.stack):
            raise InputError("the view stacks too many frames")

    def apply(self, sequences: Sequence[Frames]) -> list[Frames]:
        if self == View(self.n_columns):
            return list(sequences)
        return [frames for piece in pieces(sequences) for frames in self._applied(sequences[piece])]

    def with_lda(self, sequences: Sequence[Frames], targets: Indices) -> View:
        """Projected on the directions that best tell the parts of the classes apart."""
        lengths = -(-np.array(list(map(len, sequences))) // self.step)
        sequence, time = positions(lengths)
        parts = targets[sequence] * N_PARTS + time * N_PARTS // lengths[sequence]
        return self.telling_apart(sequences, parts, N_DIRECTIONS)

    def telling_apart(
        self, sequences: Sequence[Frames], parts: Indices | Offsets, n_directions: int
    ) -> View:
        """LDA of the stacked frames. `parts` has the class of each, such as its HMM state."""
        frames = np.concatenate(self.apply(sequences), dtype=np.float64)
        order, mean = np.argsort(parts, kind="stable"), frames.mean(axis=0)
        frames -= mean
        _, starts, counts = np.unique(parts[order], return_index=True, return_counts=True)
        sums, total = np.add.reduceat(frames[order], starts), frames.T @ frames
        directions = discriminants(counts, sums, total, n_directions)
        return self._replace(projection=Whitening(mean, directions))

    def _applied(self, sequences: Sequence[Frames]) -> list[Frames]:
        lengths = np.array(list(map(len, sequences)))
        frames = np.concatenate(sequences, dtype=np.float64)
        starts, sizes = np.cumsum(lengths) - lengths, lengths[:, None]
        means = np.add.reduceat(frames, starts) / sizes
        frames -= np.repeat(means, lengths, axis=0)  # running sums then keep their digits
        deviations = np.sqrt(np.add.reduceat(frames**2, starts) / sizes)
        if self.scales_each:
            frames /= np.repeat(np.maximum(deviations, 1e-9 * abs(means) + 1e-30), lengths, axis=0)
            means, deviations = 0 * means, np.ones_like(means)
        n_kept = -(-lengths // self.step)
        sequence, time = positions(n_kept)
        first, last = starts[sequence], (starts + lengths - 1)[sequence]
        kept, local = first + time * self.step, _averager(frames)

        def level(offset: int, window: int) -> Doubles:
            return local(kept + offset, window, first, last)

        columns = [level(at, self.step) + means[sequence] for at in self.stack or [0]]
        columns += [level(window, window) - level(-window, window) for window in self.slopes]
        columns += [level(w, w) + level(-w, w) - 2 * level(0, w) for w in self.curvatures]
        if self.energies:
            every = np.arange(len(frames))
            ends = np.repeat([starts, starts + lengths - 1], lengths, 1)
            # In each series' own unit, or a loud one would swamp the running sums of the next.
            least = 0.01 * deviations + 1e-12
            units, logs = np.repeat(least, lengths, axis=0), np.log(least)[sequence]
            for window in self.energies:
                steps = abs(local(every + window, window, *ends) - local(every, window, *ends))
                span = max(4 * window, 2 * self.step)
                columns.append(np.log(_averager(steps / units)(kept, span, first, last) + 1) + logs)
        joined: Frames = np.hstack(columns)
        with np.errstate(over="ignore"):  # what is made of legal values may itself be too large
            joined = self.projection.apply(joined) if self.projection else joined
        joined.clip(-LARGEST_VALUE, LARGEST_VALUE, out=joined)
        ends = np.cumsum(n_kept).tolist()
        return [joined[end - n : end] for end, n in zip(ends, n_kept.tolist(), strict=True)]


def discriminants(
    counts: Offsets, sums: Doubles, total: Doubles, n_directions: int, shrinkage: float = SHRINKAGE
) -> Doubles:
    """LDA's directions, as columns, from each class's sum and the scatter of centred frames."""
    between = sums.T @ (sums / counts[:, None])
    within = total - between + np.diag(shrinkage * total.diagonal() + (total.diagonal() == 0))
    whitener = np.linalg.inv(np.linalg.cholesky(within / counts.sum())).T
    directions = np.linalg.eigh(whitener.T @ between @ whitener)[1][:, ::-1]
    return np.asarray(whitener @ directions[:, :n_directions])


def candidate_views(n_columns: int, length: float) -> list[View]:
    """For series of this usual length, the simplest first. Those with a stack need `with_lda`."""
    plain = View(n_columns, max(round(length / MOST_KEPT_FRAMES), 1))
    windows = tuple(sorted({1, max(int(length / 64), 1), max(int(length / 16), 2)}))
    bands = tuple(window for window in (1, 3, 9, 27, 81) if 8 * window <= length)
    context = plain._replace(slopes=windows, curvatures=windows)
    views = [
        plain._replace(slopes=(plain.step + 1,)),
        context,
        context._replace(scales_each=True),
        plain._replace(slopes=windows[1:], energies=bands),
    ]
    added = ((view, view.slopes, view.curvatures, view.energies) for view in views)
    views = [view for view, *more in added if n_columns * (1 + sum(map(len, more))) <= WIDEST]
    if reach := min(WIDEST_STACK // n_columns - 1, MOST_STACKED - 1) // 2:
        spacing = max(int(length / 6 / reach / 2), 1)
        views.append(plain._replace(stack=tuple(spacing * at for at in range(-reach, reach + 1))))
    return [plain, *views]


def pieces(sequences: Sequence[Frames], most: int = 256) -> Iterator[slice]:
    """Runs of sequences that are small enough to work on at once."""
    first = n_values = 0
    for end, frames in enumerate(sequences, 1):
        n_values += frames.size
        if n_values >= PIECE_VALUES or end in (first + most, len(sequences)):
            yield slice(first, end)
            first, n_values = end, 0


def positions(lengths: Offsets) -> tuple[Offsets, Offsets]:
    """Each frame's sequence, and its time in that."""
    sequence = np.repeat(np.arange(len(lengths)), lengths)
    return sequence, np.arange(len(sequence)) - (np.cumsum(lengths) - lengths)[sequence]


def _averager(frames: Doubles) -> Callable[[Offsets, int, Offsets, Offsets], Doubles]:
    """Means over windows about given frames, cut short at each sequence's first and last."""
    sums = np.zeros((len(frames) + 1, frames.shape[1]))
    np.cumsum(frames, axis=0, out=sums[1:])

    def average(centres: Offsets, window: int, first: Offsets, last: Offsets) -> Doubles:
        low = np.clip(centres - window // 2, first, last)
        if window == 1:
            return frames.take(low, axis=0)
        high = np.clip(centres - window // 2 + window - 1, first, last) + 1
        return (sums.take(high, axis=0) - sums.take(low, axis=0)) / (high - low)[:, None]

    return average
