"""Giving a lattice the scores of an n-gram."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from pyhmmk.decode.paths import Paths, Scales, ordered_arcs, selected, with_null_ends
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.graph.beams import NoPathError
from pyhmmk.kernels.lattice import expand
from pyhmmk.model.ngram import CLOSINGS, OPENINGS, UNKNOWNS, NGram
from pyhmmk.model.words import WordNetwork

UNSEEN, LEFT_OUT = -1, -2
MOST_ARCS = 30_000_000


class Expander:
    """`openings` and `closings` are names for the sentence's ends, in lattices or the model.

    `silent` words that the model lacks, such as pauses, cost nothing and leave the history as it
    is. Any other word that it lacks is its unknown word or, if it has none, is left out.
    """

    def __init__(
        self,
        model: NGram,
        silent: Collection[str] = (),
        openings: Sequence[str] = OPENINGS,
        closings: Sequence[str] = CLOSINGS,
    ) -> None:
        def first_of(names: Iterable[str]) -> int:
            return next((model.numbers[name] for name in names if name in model.numbers), LEFT_OUT)

        opening, self._closing = first_of(openings), first_of(closings)
        if min(opening, self._closing) < 0:
            raise InputError(
                f"the language model needs one of {listing(openings)} and one of "
                f"{listing(closings)}; name its own with STARTLMWORD and ENDLMWORD"
            )
        self._model, self._unknown = model, first_of(UNKNOWNS)
        self._opening = int(model.trie.steps([0], [opening])[1][0])
        self._numbers = dict.fromkeys(silent, UNSEEN) | model.numbers
        self._numbers |= dict.fromkeys(["", *openings], UNSEEN) | dict.fromkeys(
            closings, self._closing
        )

    def __call__(self, lattice: WordNetwork) -> WordNetwork:
        """The same paths, with each node copied for every history that the model tells apart."""
        lattice = with_null_ends(lattice)
        numbers = {
            word: self._numbers.get(word or "", self._unknown) for word in set(lattice.words)
        }
        words = np.fromiter(map(numbers.__getitem__, lattice.words), np.int32)
        words[lattice.end] = self._closing
        order = ordered_arcs(lattice)
        arcs, ends = (
            (lattice.sources[order], lattice.targets[order]),
            (self._opening, self._closing),
        )
        found = expand(self._model.trie, *arcs, words, lattice.start, *ends, MOST_ARCS)
        if not found:
            raise NoPathError(f"it expands to over {MOST_ARCS:,} arcs; prune it first, with -t")
        nodes, (copied, sources, targets), scores = found
        if lost := sorted(str(word) for word, number in numbers.items() if number == LEFT_OUT):
            warn(f"paths are left out for words that the language model lacks: {listing(lost)}")
        if not len(last := np.flatnonzero(nodes == lattice.end)):
            raise NoPathError("no path has only words of the language model")
        expanded = selected(lattice, nodes, order.take(copied), sources, targets)
        expanded = expanded._replace(log_probabilities=scores, end=int(last[0]))
        return Paths(expanded, Scales()).pruned(math.inf) if lost else expanded
