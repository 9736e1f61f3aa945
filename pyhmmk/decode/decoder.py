"""Searching networks of words."""

from __future__ import annotations

import math
from copy import copy
from typing import NamedTuple

from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.decode.traceback import Level, SearchNetwork, Traceback
from pyhmmk.graph.beams import Beams, check_length
from pyhmmk.graph.contexts import ContextRules, Contexts
from pyhmmk.graph.engine import Acoustics, Engine
from pyhmmk.graph.word_graph import Weights, expand_words
from pyhmmk.kernels.search import BeamSearch
from pyhmmk.model.arrays import Floats
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.words import WordNetwork


class Pruning(NamedTuple):
    beams: Beams = Beams()
    word_beam: float = math.inf
    max_active: int = 0  # states; 0 for no limit
    n_predecessors: int = 1  # of a word, in a lattice


class Search:
    """One sequence being searched. However it is cut into pieces, the results are the same.

    A net that looks at neighbouring frames is the exception: it sees only within a piece.
    """

    def __init__(self, acoustics: Acoustics, network: SearchNetwork, pruning: Pruning) -> None:
        self._acoustics, self._network = acoustics, network
        beams, word_beam, max_active, n_predecessors = pruning
        limits = beams.first, word_beam, max_active, min(n_predecessors, 1 << 30)
        self._kernel = BeamSearch(acoustics.scorer, network.marked, *limits)

    def advance(self, frames: Floats) -> None:
        self._kernel.advance(self._acoustics.arranged(frames))

    def partial(self) -> Hypothesis:
        """The words that the best path so far has completed. Later frames may change them."""
        records = self._kernel.partial()
        traceback = Traceback(self._network, records, records[:0])
        return traceback.path_to(traceback.word_end_before(len(records) - 1))

    def finish(self) -> Traceback | None:
        """None if no path reaches the end; `partial` then still says how far the best one got."""
        found = self._kernel.finish()
        return found and Traceback(self._network, *found, self._kernel.mean_active)


class Decoder:
    """Threads may share one. `acoustics` replaces the models' own output distributions."""

    def __init__(
        self,
        engine: Engine,
        dictionary: Dictionary,
        rules: ContextRules,
        acoustics: Acoustics | None = None,
    ) -> None:
        self.engine, self.dictionary = engine, dictionary
        self.acoustics = acoustics or engine
        self.contexts = Contexts(engine.models.logical, dictionary, rules)

    def compile(
        self, network: WordNetwork, weights: Weights, level: Level, keeps_rivals: bool = False
    ) -> SearchNetwork:
        """`keeps_rivals` lets a search give a lattice."""
        words = expand_words(
            network, self.dictionary, self.contexts, self.engine.topologies, weights
        )
        return SearchNetwork(words, self.engine.models.hmms, level, keeps_rivals)

    def with_acoustics(self, acoustics: Acoustics) -> Decoder:
        other = copy(self)
        other.acoustics = acoustics
        return other

    def start(self, network: SearchNetwork, pruning: Pruning) -> Search:
        """It cannot go back over its frames, so it uses only the first of the beams."""
        return Search(self.acoustics, network, pruning)

    def search(self, frames: Floats, network: SearchNetwork, pruning: Pruning) -> Traceback:
        """Raises NoPathError, with the reason, if no path reaches the end."""
        check_length(network.words.graph, len(frames))

        def attempt(beam: float) -> Traceback | None:
            search = self.start(network, pruning._replace(beams=Beams(beam)))
            search.advance(frames)
            return search.finish()

        return pruning.beams.first_success(attempt)
