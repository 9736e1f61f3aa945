"""Marking a word graph for the search, and reading words, phones and states from its records."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from pyhmmk.decode.hypothesis import Hypothesis, Phone, State, Word
from pyhmmk.graph.word_graph import BETWEEN_WORDS, IN_WORD, WordGraph
from pyhmmk.kernels.search import BeamSearch
from pyhmmk.kernels.search_graph import BRANCHING, RECORDED, WORD_END, SearchGraph
from pyhmmk.model.model_set import Hmm

Level = Literal["words", "phones", "states"]


class SearchNetwork:
    """A word graph, marked so that a search records the wanted level. Threads share it."""

    def __init__(self, words: WordGraph, level: Level, keeps_rivals: bool) -> None:
        self.words, self.keeps_rivals = words, keeps_rivals
        self.arcs = words.graph.arc_table()
        _, targets, states, _, links, _ = self.arcs.T
        roles = words.link_roles[links]
        marks = np.zeros(words.graph.n_nodes, np.uint8)
        is_kept = {"words": False, "phones": states < 0, "states": True}[level]
        marks[targets[(roles == IN_WORD) & is_kept]] = RECORDED
        marks[targets[roles == BETWEEN_WORDS]] = BRANCHING if keeps_rivals else RECORDED
        marks[targets[roles >= 0]] = WORD_END
        self.marked = SearchGraph(words.graph, marks)


class RecordStep(NamedTuple):
    """A record, with what its arc stands for."""

    score: float
    previous: int
    frame: int
    role: int
    hmm: int
    position: int  # of an emitting state in its HMM, from 1; otherwise 0


class Traceback:
    """The outcome of a search that reached the end. Record 0 is the start."""

    def __init__(self, search: BeamSearch, network: SearchNetwork, hmms: Sequence[Hmm]) -> None:
        self.search, self.network, self.hmms = search, network, hmms
        records = search.records
        _, _, _, positions, links, _ = network.arcs[records["arc"]].T
        columns = [records[name] for name in ("score", "previous", "frame")]
        columns += [network.words.link_roles[links], network.words.network.hmms[links], positions]
        self.steps = list(map(RecordStep._make, zip(*(c.tolist() for c in columns), strict=True)))
        self.steps[0] = self.steps[0]._replace(role=BETWEEN_WORDS)

    def best(self) -> Hypothesis:
        words = []
        end = self.word_end_before(len(self.steps) - 1)
        while end:
            start = self.word_start(end)
            previous = self.word_end_before(start)
            words.append(self.word(end, self.steps[start].score - self.steps[previous].score))
            end = previous
        return Hypothesis(tuple(reversed(words)), self.search.score)

    def word_start(self, record: int) -> int:
        while self.steps[record].role != BETWEEN_WORDS:
            record = self.steps[record].previous
        return record

    def word_end_before(self, record: int) -> int:
        while record and self.steps[record].role == BETWEEN_WORDS:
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
                State(own.position + 1, own.frame, after.frame, after.score - own.score)
                for own, after in pairwise(entered)
            )
            name = self.hmms[step.hmm].name
            yield Phone(name, start.frame, step.frame, step.score - start.score, states)
            start, entered = step, []
