"""The labels of a discrete HMM's symbols, which the engine numbers from 1."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.errors import InputError
from pyhmmk.formats.native.documents import read_document, write_document
from pyhmmk.model.topology import MOST_COMPONENTS

FORMAT, VERSION = "pyhmmk symbols", 1


def alphabet(symbols: Any, X: Any, lengths: ArrayLike | None) -> NDArray[Any]:
    """The labels that `HMM`'s `symbols` stands for."""
    if isinstance(symbols, int | np.integer) and not isinstance(symbols, bool):
        labels = list(range(min(symbols, MOST_COMPONENTS + 1)))
    elif isinstance(symbols, str) and symbols == "auto":
        seen = {label for labels in _labels(X if lengths is None else [X]) for label in labels}
        labels = sorted(seen, key=lambda label: (isinstance(label, str), label))
    elif np.iterable(symbols) and not isinstance(symbols, str):
        labels = _labels([list(symbols)])[0]
    else:
        raise InputError(f'symbols must be a count, "auto" or a list of labels, not {symbols!r}')
    if not 1 <= len(set(labels)) == len(labels) <= MOST_COMPONENTS:
        raise InputError(f"a discrete model needs 1 to {MOST_COMPONENTS} symbols, all different")
    return np.array(labels, object if len(set(map(type, labels))) > 1 else None)


def encoded(X: Iterable[Any], symbols: NDArray[Any]) -> list[list[int]]:
    codes = {label: code for code, label in enumerate(symbols.tolist(), 1)}
    result = []
    for number, labels in enumerate(_labels(X)):
        result.append([codes.get(label, 0) for label in labels])
        if 0 in result[-1]:
            frame = result[-1].index(0)
            raise InputError(
                f"sequence {number}, frame {frame} is {labels[frame]!r}, which is not a symbol of "
                "the model; list every label in symbols"
            )
    return result


def holds_text(X: Any) -> bool:
    """Whether the first of these sequences is a string, or a flat list of them."""
    first = next(iter(X), None) if np.iterable(X) and not hasattr(X, "columns") else None
    is_flat = isinstance(first, list | tuple) or getattr(first, "ndim", 0) == 1
    value = next(iter(first), None) if is_flat and first is not None else first
    return isinstance(value, str) and not isinstance(X, str | dict)


def spelled(X: Any, lengths: ArrayLike | None) -> Any:
    """Sequences that are strings become lists of their letters."""
    if lengths is not None:
        return list(X) if isinstance(X, str) else X
    if isinstance(X, str) or not np.iterable(X):
        raise InputError(f"X must be a list of sequences, not {type(X).__name__}")
    return [list(labels) if isinstance(labels, str) else labels for labels in X]


def _labels(X: Iterable[Any]) -> list[list[Any]]:
    result = []
    for number, sequence in enumerate(X):
        values = np.asarray(sequence, object)
        if not values.ndim or values.shape[1:] not in ((), (1,)):
            raise InputError(
                f"sequence {number} has the shape {values.shape}, not one label a frame"
            )
        result.append([v.item() if isinstance(v, np.generic) else v for v in values.flat])
        for frame, label in enumerate(result[-1]):
            if not isinstance(label, str | int | float) or label != label:
                raise InputError(f"sequence {number}, frame {frame} is {label!r}, not a label")
    return result


def write_symbols(path: str, symbols: NDArray[Any]) -> None:
    write_document(path, FORMAT, VERSION, {"symbols": symbols.tolist()})


def read_symbols(path: str) -> list[Any]:
    if not isinstance(symbols := read_document(path, FORMAT, VERSION).get("symbols"), list):
        raise InputError(f"{path} has no list of symbols; save the model again")
    return symbols
