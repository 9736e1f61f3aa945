"""Traces of the training data, for the tools that summarise it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.moments import Moments
from pyhmmk.features.streams import stream_columns
from pyhmmk.model.kinds import ParameterKind


def print_loading(corpus: Corpus) -> None:
    for origin, length in zip(corpus.origins, corpus.lengths, strict=True):
        print(f" {length} observations loaded from {origin}")


def print_moments(data: Moments, kind: ParameterKind, stream_widths: Sequence[int]) -> None:
    for stream, columns in enumerate(stream_columns(kind, len(data.mean), stream_widths), 1):
        tables = {"Mean Vector": [data.mean[columns]]}
        if data.covariance is None:
            tables["Variance Vector"] = [data.variance[columns]]
        else:
            matrix = data.covariance[np.ix_(columns, columns)]
            tables["Covariance Matrix"] = [row[:n] for n, row in enumerate(matrix, 1)]
        print(f"Stream {stream}")
        for title, rows in tables.items():
            print(f" {title} ")
            for row in rows:
                print("   " + "".join(f"{value:8.2f} " for value in row))
