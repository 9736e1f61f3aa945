"""Which columns of a frame make up each stream."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Indices
from pyhmmk.model.kinds import ParameterKind


def stream_columns(
    kind: ParameterKind, vector_size: int, stream_widths: Sequence[int]
) -> list[Indices]:
    """HTK's standard division when the widths are exactly its widths; otherwise runs of columns."""
    if sum(stream_widths) != vector_size or min(stream_widths, default=0) < 1:
        widths = " + ".join(map(str, stream_widths))
        raise InputError(f"streams of width {widths} do not fit {kind} frames of {vector_size}")
    standard = _standard_columns(kind, vector_size, len(stream_widths))
    if standard and [len(columns) for columns in standard] == list(stream_widths):
        return standard
    return np.split(np.arange(vector_size, dtype=np.int32), np.cumsum(stream_widths)[:-1])


def default_stream_widths(kind: ParameterKind, vector_size: int, n_streams: int) -> tuple[int, ...]:
    if kind.base == "DISCRETE" and n_streams == vector_size:
        return (1,) * n_streams
    standard = _standard_columns(kind, vector_size, n_streams)
    if not standard:
        raise InputError(
            f"{kind} frames of {vector_size} have no standard division into {n_streams} streams; "
            "choose another number of streams, or give their widths"
        )
    return tuple(len(columns) for columns in standard)


def _standard_columns(
    kind: ParameterKind, vector_size: int, n_streams: int
) -> list[Indices] | None:
    columns = np.arange(vector_size, dtype=np.int32)
    if n_streams == 1:
        return [columns]
    n_orders = kind.n_blocks
    n_energies = sum(map(kind.has, "E0"))
    n_static, remainder = divmod(vector_size + kind.has("N"), n_orders)
    if remainder or not n_static:
        return None
    # Positions are counted as if _N had not removed the last static column.
    order, position = np.divmod(columns + (kind.has("N") & (columns >= n_static - 1)), n_static)
    is_energy = position == n_static - 1
    if n_streams == 2 and n_energies:
        stream = is_energy.astype(np.int32)
    elif n_streams == n_orders and n_streams <= 3:
        stream = order
    elif (n_streams, n_orders) == (3, 4):
        stream = np.maximum(order - 1, 0)
    elif n_streams == n_orders + 1 and n_streams <= 4 and n_energies == 1:
        stream = np.where(is_energy, n_orders, order)
    else:
        return None
    streams = [columns[stream == number] for number in range(n_streams)]
    return streams if all(map(len, streams)) else None
