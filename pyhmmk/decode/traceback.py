"""Marking a word graph for the search, and reading words, phones and states from its records."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyhmmk.decode.hypothesis import Hypothesis, Phone, State, Word
from pyhmmk.graph.beams import Beams, Pruning
from pyhmmk.graph.word_graph import BETWEEN_WORDS, IN_WORD, WordGraph
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.kernels.search import BeamSearch
from pyhmmk.kernels.search_graph import BRANCHING, RECORDED, WORD_END, SearchGraph
from pyhmmk.model.model_set import Hmm

Level = Literal["words", "phones", "states"]


class SearchNetwork:
    """A word graph, marked so that a search records the wanted level. Threads share it."""

    # A search that fails is tried again with wider beams, and in the end with none.
    pruning = Pruning(Beams(300, 0, 1e9, factor=8))

    def __init__(
        self, words: WordGraph, hmms: Sequence[Hmm], level: Level, keeps_rivals: bool
    ) -> None:
        self.words, self.hmms, self.keeps_rivals = words, hmms, keeps_rivals
        self.arcs = words.graph.arc_table()
        _, targets, states, _, links, _ = self.arcs.T
        roles = words.link_roles[links]
        marks = np.zeros(words.graph.n_nodes, np.uint8)
        is_kept = {"words": False, "phones": states < 0, "states": True}[level]
        marks[targets[(roles == IN_WORD) & is_kept]] = RECORDED
        marks[targets[roles == BETWEEN_WORDS]] = BRANCHING if keeps_rivals else RECORDED
        marks[targets[roles >= 0]] = WORD_END
        self.marked = SearchGraph(words.graph, marks)

    def start(self, scorer: Scorer, pruning: Pruning) -> GraphRun:
        beams, word_beam, max_active, n_predecessors = pruning
        limits = beams.first, word_beam, max_active, min(n_predecessors, 1 << 30)
        return GraphRun(self, BeamSearch(scorer, self.marked, *limits))


class GraphRun(NamedTuple):
    network: SearchNetwork
    kernel: BeamSearch

    def partial(self) -> Hypothesis:
        records = self.kernel.partial()
        traceback = Traceback(self.network, records, records[:0])
        return traceback.path_to(traceback.word_end_before(len(records) - 1))

    def finish(self) -> Traceback | None:
        found = self.kernel.finish()
        return found and Traceback(self.network, *found, self.kernel.mean_active)


class RecordStep(NamedTuple):
    """A record, with what its arc stands for."""

    score: float
    previous: int
    frame: int
    role: int
    hmm: int
    position: int  # of an emitting state in its HMM, from 1; otherwise 0


class Traceback:
    """What a search recorded. Record 0 is the start, and the last is where the best path ends."""

    is_whole = True  # a graph's search gives no part of a path

    def __init__(
        self,
        network: SearchNetwork,
        records: NDArray[np.void],
        branches: NDArray[np.void],
        mean_active: float = 0.0,
    ) -> None:
        self.network, self.branches, self.mean_active = network, branches, mean_active
        _, _, _, positions, links, _ = network.arcs[records["arc"]].T
        columns = [records[name] for name in ("score", "previous", "frame")]
        columns += [network.words.link_roles[links], network.words.network.hmms[links], positions]
        self.steps = list(map(RecordStep._make, zip(*(c.tolist() for c in columns), strict=True)))
        self.steps[0] = self.steps[0]._replace(role=BETWEEN_WORDS)

    def best(self) -> Hypothesis:
        return self.path_to(len(self.steps) - 1)

    def path_to(self, record: int) -> Hypothesis:
        words = []
        end = self.word_end_before(record)
        while end:
            start = self.word_start(end)
            previous = self.word_end_before(start)
            words.append(self.word(end, self.steps[start].score - self.steps[previous].score))
            end = previous
        return Hypothesis(tuple(reversed(words)), self.steps[record].score)

    def word_start(self, record: int) -> int:
        while self.steps[record].role != BETWEEN_WORDS:
            record = self.steps[record].previous
        return record

    def word_end_before(self, record: int) -> int:
        while record and self.steps[record].role in (BETWEEN_WORDS, IN_WORD):
            record = self.steps[record].previous
        return record

    def word(self, record: int, grammar_score: float) -> Word:
        """The word that ends at a record, reached by arcs that weigh `grammar_score`."""
        path = [self.steps[record]]
        while path[-1].role != BETWEEN_WORDS:
            path.append(self.steps[path[-1].previous])
        start, *inside, end = reversed(path)
        name, output, variant, penalty, _ = self.network.words.word_ends[end.role]
        acoustic = end.score - penalty - start.score
        phones = tuple(self._phones(start, inside))
        language = grammar_score + penalty
        return Word(name, output, variant, start.frame, end.frame, acoustic, language, phones)

    def _phones(self, start: RecordStep, inside: list[RecordStep]) -> Iterator[Phone]:
        entered: list[RecordStep] = []
        for step in inside:
            entered.append(step)
            if step.position:
                continue
            states = tuple(
                State(entry.position + 1, entry.frame, after.frame, after.score - entry.score)
                for entry, after in pairwise(entered)
            )
            name = self.network.hmms[step.hmm].name
            yield Phone(name, start.frame, step.frame, step.score - start.score, states)
            start, entered = step, []
