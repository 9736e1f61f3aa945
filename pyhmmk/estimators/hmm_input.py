"""What `HMM` takes for X: one sequence, a list of them, or several end to end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.corpus.data.arrays import check_sequences, column_names, split_at
from pyhmmk.dense.outputs import Values
from pyhmmk.errors import InputError, warn
from pyhmmk.estimators.symbols import are_spelled_out, encoded
from pyhmmk.model.arrays import Indices


class Given(NamedTuple):
    items: Any  # the sequences, or with `lengths` all their frames
    lengths: ArrayLike | None
    is_one_array: bool  # and so are its results

    @classmethod
    def of(cls, X: Any, y: object, lengths: ArrayLike | None, symbols: object) -> Given:
        """`symbols` is None unless the model is discrete."""
        is_discrete = symbols is not None
        if isinstance(X, str) and is_discrete:
            return cls(
                [X] if (lengths := lengths or _lengths_in(y, X)) is None else X, lengths, True
            )
        if isinstance(X, str):
            raise InputError('X is text; for a model of its letters, give symbols="auto"')
        if lengths is not None:
            return cls(X, lengths, True)
        is_iterable = np.iterable(X)
        if isinstance(X, bytes | dict) or hasattr(X, "tocsr") or not is_iterable:
            raise InputError(f"X must be an array or a list of sequences, not {type(X).__name__}")
        if (n_axes := getattr(X, "ndim", 0)) == 2:
            is_single = not is_discrete or X.shape[1] == 1
            X = X if is_single else np.asarray(X)
        elif n_axes == 1 and X.dtype.kind in "biuf":
            is_single = True
        else:
            X = X if n_axes == 3 else list(X)
            is_single = len(X) > 0 and (isinstance(X[0], str) or not np.iterable(X[0]))
            is_single = is_single and not (is_discrete and are_spelled_out(X, symbols))
        if is_single and (lengths := _lengths_in(y, X)) is not None:
            return cls(X, lengths, True)
        return cls([X] if is_single else X, None, is_single)

    @property
    def parts(self) -> Any:
        return self.items if self.lengths is None else [self.items]

    @property
    def columns(self) -> list[str] | None:
        return column_names(next(iter(self.parts), None))

    def frames(
        self, width: int | None, columns: Sequence[str] | None, allows_gaps: bool
    ) -> list[Values]:
        first = self.items[0] if isinstance(self.items, list) and len(self.items) > 30 else None
        if not width and isinstance(first, list) and np.ndim(first) == 1 and len(first) < 4:
            warn("X is taken for many short sequences; if its rows are frames, give np.array(X)")
        return check_sequences(self.items, self.lengths, width, columns, allows_gaps, is_lazy=True)

    def symbols(self, symbols: NDArray[Any], allows_gaps: bool) -> list[Values]:
        codes = encoded(self.parts, symbols, allows_gaps)
        return codes if self.lengths is None else split_at(codes[0], self.lengths)

    def states(self, states: Any, sequences: Sequence[Values], n_states: int) -> list[Indices]:
        parts = [np.asarray(part) for part in ([states] if self.is_one_array else states)]
        for part in parts:
            if (
                part.dtype.kind not in "iu"
                or not part.size
                or not -1 <= part.min() <= part.max() < n_states
            ):
                raise InputError(
                    f"states must be whole numbers from 0 to {n_states - 1}, or -1 if unknown"
                )
        parts = parts if self.lengths is None else split_at(parts[0], self.lengths)
        if [part.shape for part in parts] != [(len(frames),) for frames in sequences]:
            raise InputError("states must have one entry for each frame, arranged as X is")
        return parts

    def arranged(self, results: NDArray[Any], sequences: Sequence[Values]) -> Any:
        return results if self.is_one_array else split_at(results, list(map(len, sequences)))


def _lengths_in(y: object, X: Any) -> ArrayLike | None:
    """hmmlearn takes lengths where scikit-learn has y, which has an entry for each frame."""
    if not isinstance(y, list | tuple) and getattr(y, "ndim", 0) != 1:
        return None
    if len(y) == len(X) or np.iterable(next(iter(y), ())):  # type: ignore[arg-type, call-overload]
        return None
    return np.asarray(y)


def check_counts(sequences: Sequence[Values]) -> None:
    for number, frames in enumerate(sequences):
        is_whole = frames.dtype.kind != "f" or not any(
            (abs(part - np.rint(part)) > 0).any()
            for part in np.array_split(frames, frames.size // 30_000 + 1)
        )
        if not is_whole or np.fmin.reduce(frames, axis=None) < 0:
            raise InputError(f"sequence {number} must hold counts: whole numbers from 0")
