"""Searching networks of words."""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING, overload

from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.decode.traceback import Level, SearchNetwork, Traceback
from pyhmmk.graph.beams import Beams, Pruning, check_length
from pyhmmk.graph.contexts import ContextRules, Contexts
from pyhmmk.graph.engine import Acoustics, Engine
from pyhmmk.graph.word_graph import Weights, expand_words
from pyhmmk.model.arrays import Floats
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.ngram import NGram
from pyhmmk.model.words import WordNetwork

if TYPE_CHECKING:  # HVite starts sooner without the prefix tree
    from pyhmmk.decode.tree import Network, TreeNetwork, WordEnds

Language = WordNetwork | NGram


class Search:
    """One sequence being searched. However it is cut into pieces, the results are the same.

    A net that looks at neighbouring frames is the exception: it sees only within a piece.
    """

    def __init__(self, acoustics: Acoustics, network: Network, pruning: Pruning) -> None:
        self._acoustics, self._run = acoustics, network.start(acoustics.scorer, pruning)

    @property
    def best_state(self) -> int:
        """The model set's state that the best path was in, up to 31 frames ago; or -1."""
        return self._run.kernel.best_state

    def advance(self, frames: Floats) -> None:
        self._run.kernel.advance(self._acoustics.arranged(frames))

    def partial(self) -> Hypothesis:
        """The words that the best path so far has completed. Later frames may change them."""
        return self._run.partial()

    def finish(self) -> Traceback | WordEnds | None:
        """If no path reaches the end, a prefix tree gives its best part, and others None."""
        return self._run.finish()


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

    def compile_ngram(
        self,
        ngram: NGram,
        weights: Weights,
        keeps_rivals: bool = False,
        ends: tuple[str, str] | None = None,
    ) -> TreeNetwork:
        """Its search gives only words. `ends` open and close a sentence."""
        from pyhmmk.decode.tree import TreeNetwork
        from pyhmmk.graph.prefix_tree import word_tree

        words = word_tree(ngram, self.dictionary, self.contexts, self.engine.models, weights, ends)
        return TreeNetwork(words, self.engine.topologies, keeps_rivals)

    def with_acoustics(self, acoustics: Acoustics) -> Decoder:
        other = copy(self)
        other.acoustics = acoustics
        return other

    def start(self, network: Network, pruning: Pruning) -> Search:
        """It cannot go back over its frames, so it uses only the first of the beams."""
        return Search(self.acoustics, network, pruning)

    @overload
    def search(self, frames: Floats, network: SearchNetwork, pruning: Pruning) -> Traceback: ...
    @overload
    def search(self, frames: Floats, network: TreeNetwork, pruning: Pruning) -> WordEnds: ...
    def search(self, frames: Floats, network: Network, pruning: Pruning) -> Traceback | WordEnds:
        """Raises NoPathError, with the reason, if no path reaches the end of a network of words."""
        if isinstance(network, SearchNetwork):
            check_length(network.words.graph, len(frames))

        def attempt(beam: float) -> Traceback | WordEnds | None:
            search = self.start(network, pruning._replace(beams=Beams(beam)))
            search.advance(frames)
            found = search.finish()
            is_cut_short = found is not None and not found.is_whole
            return None if is_cut_short and beam < max(pruning.beams.widths()) else found

        return pruning.beams.first_success(attempt)
