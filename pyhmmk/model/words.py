"""A network of words, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.model.arrays import Doubles, Indices


class WordNetwork(NamedTuple):
    """Words are on the nodes. A lattice also has the last five fields."""

    words: Sequence[str | None]  # None for a null node
    sources: Indices  # of the arcs
    targets: Indices
    log_probabilities: Doubles  # natural logs, not scaled
    start: int
    end: int
    times: Doubles | None = None  # in seconds, at which each node's word ends
    variants: Indices | None = None  # each node's pronunciation, from 1; 0 for none
    acoustic_scores: Doubles | None = None  # of each arc's target word
    # For each arc, its target word's phones as (name, seconds, score).
    alignments: Sequence[Sequence[tuple[str, float, float]]] | None = None
    pronunciation_scores: Doubles | None = None  # of each arc, where the acoustic ones lack them

    @classmethod
    def chain(cls, words: Sequence[str]) -> WordNetwork:
        nodes = np.arange(len(words), dtype=np.int32)
        return cls(words, nodes[:-1], nodes[1:], np.zeros(len(words) - 1), 0, len(words) - 1)
