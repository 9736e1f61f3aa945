"""The labels of a discrete HMM's symbols, which the engine numbers from 1."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyhmmk.errors import InputError
from pyhmmk.formats.native.documents import read_document, write_document
from pyhmmk.model.topology import MOST_COMPONENTS

FORMAT, VERSION = "pyhmmk symbols", 1
LONG_WORD = 15  # letters
PIECE = 1 << 15  # labels converted at once


def alphabet(symbols: Any, X: Any, allows_gaps: bool = False) -> NDArray[Any]:
    """The labels that `HMM`'s `symbols` stands for."""
    if isinstance(symbols, int | np.integer) and not isinstance(symbols, bool):
        labels = list(range(min(symbols, MOST_COMPONENTS + 1)))
    elif isinstance(symbols, str) and symbols == "auto":
        seen = {label for number, x in enumerate(X) for label in _distinct(x, number, allows_gaps)}
        labels = sorted(seen, key=lambda label: (isinstance(label, str), label))
    elif np.iterable(symbols) and not isinstance(symbols, str):
        labels = [x.item() if isinstance(x, np.generic) else x for x in symbols]
        _distinct(labels or [0], 0, False)
    else:
        raise InputError(f'symbols must be a count, "auto" or a list of labels, not {symbols!r}')
    if not 1 <= len(set(labels)) == len(labels) <= MOST_COMPONENTS:
        raise InputError(f"a discrete model needs 1 to {MOST_COMPONENTS} symbols, all different")
    return np.array(labels, object if len(set(map(type, labels))) > 1 else None)


def encoded(
    X: Iterable[Any], symbols: NDArray[Any], allows_gaps: bool = False
) -> list[NDArray[Any]]:
    """Each sequence as a column of numbers, with 0 for a gap. A string is a sequence of letters."""
    codes = {label: code for code, label in enumerate(symbols.tolist(), 1)}
    small = np.uint8 if len(codes) < 256 else np.uint16
    result = []
    for number, sequence in enumerate(X):
        values = _flat(sequence, number)
        if (span := _span(values)) is None:
            _distinct(values, number, allows_gaps)
            labels = values.tolist()
            column = np.fromiter(map(codes.get, labels, repeat(0)), small, len(labels))
        else:
            name = chr if isinstance(sequence, str) else int
            table = np.array([codes.get(name(value), 0) for value in span], small)
            column = _looked_up(values, span, table)
        for frame in () if column.all() else np.flatnonzero(column == 0).tolist():
            label = (
                sequence[frame] if isinstance(sequence, str) else values[frame : frame + 1].item()
            )
            if not (allows_gaps and _is_gap(label)):
                raise InputError(
                    f"sequence {number}, frame {frame} is {label!r}, which is not a symbol of "
                    "the model; list every label in symbols"
                )
        result.append(column[:, None])
    if not result:
        raise InputError("X has no sequences")
    return result


def are_spelled_out(X: Sequence[Any], symbols: object) -> bool:
    """Whether a list of strings holds sequences of letters, such as DNA, and not one of words."""
    some = X[:1000]
    if not all(isinstance(text, str) for text in some):
        return False
    if isinstance(symbols, str):
        return len(set(some)) > len(some) / 2 and sum(map(len, some)) >= LONG_WORD * len(some)
    labels = list(symbols) if isinstance(symbols, Iterable) else []
    are_letters = all(isinstance(label, str) and len(label) == 1 for label in labels)
    return bool(labels) and are_letters and max(map(len, some)) > 1


def holds_text(X: Any) -> bool:
    """Whether the first of these sequences is a string, or a flat list of them."""
    first = next(iter(X), None) if np.iterable(X) and not hasattr(X, "columns") else None
    is_flat = isinstance(first, list | tuple) or getattr(first, "ndim", 0) == 1
    value = next(iter(first), None) if is_flat and first is not None else first
    return isinstance(value, str) and not isinstance(X, str | dict)


def _flat(sequence: Any, number: int) -> NDArray[Any]:
    if isinstance(sequence, str):
        values = np.frombuffer(sequence.encode("utf-32-le", "surrogatepass"), "<u4")
    else:
        is_plain = getattr(getattr(sequence, "dtype", None), "kind", "O") in "iufU"
        values = np.asarray(sequence, None if is_plain or hasattr(sequence, "columns") else object)
    if not values.ndim or values.shape[1:] not in ((), (1,)) or not values.size:
        raise InputError(f"sequence {number} has the shape {values.shape}, not one label a frame")
    return values.reshape(-1)


def _span(values: NDArray[Any]) -> range | None:
    """Of whole numbers, if a table over it is quicker than looking each one up."""
    if values.dtype.kind not in "iu":
        return None
    low, high = int(values.min()), int(values.max())
    return (
        range(low, high + 1)
        if high - low < max(len(values), 256) or (values.dtype == "<u4" and high < 0x110000)
        else None
    )


def _looked_up(values: NDArray[Any], span: range, table: NDArray[Any]) -> NDArray[Any]:
    column = np.empty(len(values), table.dtype)
    for at in range(0, len(values), PIECE):
        places = np.subtract(values[at : at + PIECE], span.start, dtype=np.int64, casting="unsafe")
        table.take(places, out=column[at : at + PIECE], mode="wrap")
    return column


def _distinct(sequence: Any, number: int, allows_gaps: bool) -> list[Any]:
    if isinstance(sequence, str):
        return list(set(sequence))
    values = _flat(sequence, number)
    pieces = (values[at : at + PIECE].tolist() for at in range(0, len(values), PIECE))
    try:
        found = [
            x.item() if isinstance(x, np.generic) else x for x in set().union(*map(set, pieces))
        ]
    except TypeError:  # one has no hash
        found = values.tolist()
    for label in found:
        if not (allows_gaps if _is_gap(label) else isinstance(label, str | int | float)):
            raise InputError(f"sequence {number} has {label!r}, which is not a label")
    return [label for label in found if not _is_gap(label)]


def _is_gap(label: object) -> bool:
    return not isinstance(label, str) and str(label) in ("None", "nan", "<NA>")


def write_symbols(path: str, symbols: NDArray[Any]) -> None:
    write_document(path, FORMAT, VERSION, {"symbols": symbols.tolist()})


def read_symbols(path: str) -> list[Any]:
    if not isinstance(symbols := read_document(path, FORMAT, VERSION).get("symbols"), list):
        raise InputError(f"{path} has no list of symbols; save the model again")
    return symbols
