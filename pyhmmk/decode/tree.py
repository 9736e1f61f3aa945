"""A prefix tree as a network to search, and the words and lattices in that search's records."""

from __future__ import annotations

from copy import copy

import numpy as np
from numpy.typing import NDArray

from pyhmmk.decode.hypothesis import Hypothesis, PartialHypothesis, Word
from pyhmmk.decode.traceback import SearchNetwork
from pyhmmk.graph.beams import Beams, Pruning
from pyhmmk.graph.prefix_tree import WordTree
from pyhmmk.graph.transcripts import PAUSE
from pyhmmk.kernels.graph import Topologies
from pyhmmk.kernels.prefix_tree import Expansion
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.kernels.tree_lattice import rival_arcs
from pyhmmk.kernels.tree_search import HmmChains, TreeSearch
from pyhmmk.model.words import WordNetwork

MOST_BYTES = 96 << 20  # of what each thread keeps expanded between frames
BEAM, MOST_STATES = 12.0, 2500  # the beam is in units of the language scale
LATTICE_BEAM, LEAST_SCALE = 6.0, 6.0


class TreeNetwork:
    """Threads share it. What one search has expanded is left for a later one."""

    def __init__(self, words: WordTree, topologies: Topologies, keeps_rivals: bool) -> None:
        self.words, self.keeps_rivals = words, keeps_rivals
        self.unit = max(words.weights.language_scale, LEAST_SCALE)
        self.pruning = Pruning(Beams(BEAM * self.unit), max_active=MOST_STATES)
        self._chains = HmmChains(topologies)
        self._idle: list[Expansion] = []

    def with_rivals(self, keeps_rivals: bool) -> TreeNetwork:
        other = copy(self)
        other.keeps_rivals = keeps_rivals
        return other

    def start(self, scorer: Scorer, pruning: Pruning) -> TreeRun:
        try:
            expansion = self._idle.pop()
        except IndexError:
            expansion = Expansion(self.words.kernel)
        limits = pruning.beams.first, pruning.word_beam, pruning.max_active, 1 + self.keeps_rivals
        kernel = TreeSearch(
            scorer, (self._chains, self.words.outlook, expansion, MOST_BYTES), *limits
        )
        return TreeRun(self, kernel, expansion)


class TreeRun:
    def __init__(self, network: TreeNetwork, kernel: TreeSearch, expansion: Expansion) -> None:
        self.network, self.kernel, self._expansion = network, kernel, expansion

    def partial(self) -> Hypothesis:
        records = self.kernel.partial()
        return WordEnds(self.network, records, len(records) - 1, False).best()

    def finish(self) -> WordEnds:
        ends = WordEnds(self.network, *self.kernel.finish(), self.kernel.mean_active)
        self.network._idle.append(self._expansion)
        return ends


class WordEnds:
    """Record 0 is the start, and `last` is the best path's, which may not be whole."""

    def __init__(
        self,
        network: TreeNetwork,
        records: NDArray[np.void],
        last: int,
        is_whole: bool,
        mean_active: float = 0.0,
    ) -> None:
        self.network, self.last, self.is_whole = network, last, is_whole
        self.mean_active, tree = mean_active, network.words
        self.previous, self.leaves, self.frames = (records[x] for x in ("previous", "arc", "frame"))
        self.scores, log_probabilities, self.states = tree.kernel.steps(records)
        self.language = (
            tree.weights.language_scale * log_probabilities + tree.penalties[self.leaves]
        )
        self.acoustic = self.scores - self.scores[self.previous] - self.language

    def best(self) -> Hypothesis:
        words, at = [], self.last
        while at:
            name, variant, said, _ = self.network.words.leaves[self.leaves[at]]
            start, end = self.frames[[self.previous[at], at]].tolist()
            if name:
                output = name if said.output is None else said.output
                scores = float(self.acoustic[at]), float(self.language[at])
                words.append(Word(name, output, variant, start, end, *scores))
            at = self.previous[at]
        kind = Hypothesis if self.is_whole else PartialHypothesis
        return kind(tuple(reversed(words)), float(self.scores[self.last]))

    def lattice(self, period_100ns: int, n_predecessors: int) -> WordNetwork:
        """Pauses are null nodes."""
        tree, beam = self.network.words, LATTICE_BEAM * self.network.unit
        columns = self.previous, self.leaves, self.frames, self.states, self.scores
        sources, targets, language, gains = rival_arcs(
            tree.kernel, *columns, self.last, beam, n_predecessors
        )
        records = np.union1d(targets, 0)
        leaves = [tree.leaves[leaf] for leaf in self.leaves[records].tolist()]
        return WordNetwork(
            [leaf.word if leaf.word not in ("", PAUSE) else None for leaf in leaves],
            np.searchsorted(records, sources).astype(np.int32),
            np.searchsorted(records, targets).astype(np.int32),
            language,
            0,
            int(np.searchsorted(records, self.last)),
            self.frames[records] * period_100ns / 1e7,
            np.array([leaf.variant + 1 for leaf in leaves], np.int32),
            self.acoustic[targets] + gains,
        )


Network = SearchNetwork | TreeNetwork
