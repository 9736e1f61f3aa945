"""Searching networks of words."""

from __future__ import annotations

import math
from typing import NamedTuple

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
        return SearchNetwork(words, level, keeps_rivals)

    def search(self, frames: Floats, network: SearchNetwork, pruning: Pruning) -> Traceback:
        """Raises NoPathError, with the reason, if no path reaches the end."""
        check_length(network.words.graph, len(frames))
        frames = self.acoustics.arranged(frames)
        for beam in pruning.beams.widths():
            limits = beam, pruning.word_beam, pruning.max_active
            search = BeamSearch(self.acoustics.scorer, network.marked, frames, *limits)
            if search.score > -math.inf:
                return Traceback(search, network, self.engine.models.hmms)
        raise pruning.beams.failure()
