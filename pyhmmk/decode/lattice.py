"""Lattices and N-best lists from a search that kept its rivals.

Each word end has one start time, the best, and there it may follow any of the words that ended at
that time. Every hypothesis is therefore a true path with its exact score, though for a rival it may
not be the best alignment of its words.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from pyhmmk.decode.hypothesis import Hypothesis, Word
from pyhmmk.decode.traceback import Traceback
from pyhmmk.graph.word_graph import BETWEEN_WORDS
from pyhmmk.model.words import WordNetwork

Arrival = tuple[float, int]  # a score on reaching a junction, and the word end that it came from


class Lattice:
    def __init__(self, traceback: Traceback, n_predecessors: int) -> None:
        self.traceback, self.n_predecessors = traceback, n_predecessors
        self.final = len(traceback.steps) - 1
        branches = traceback.search.branches
        self._branches = branches[np.argsort(branches["target"], kind="stable")]
        self._first = np.searchsorted(self._branches["target"], np.arange(self.final + 2))
        self._arrivals: dict[int, list[Arrival]] = {}

    def n_best(self, n: int) -> list[Hypothesis]:
        """The best paths with different words, best first."""
        return list(islice(self._hypotheses(), n))

    def as_network(self, period_100ns: int, language_scale: float) -> WordNetwork:
        steps, seconds = self.traceback.steps, period_100ns / 1e7
        words: dict[int, Word] = {}
        arcs = [(end, self.final, score) for score, end in self.arrivals(self.final)]
        for end, _, _ in arcs:  # the list grows as it is read
            if end and end not in words:
                words[end] = self.traceback.word(end, 0.0)
                arrivals = self.arrivals(self.traceback.word_start(end))
                arcs += [(previous, end, score) for score, previous in arrivals]
        arcs.sort(key=lambda arc: (arc[1], arc[0]))
        records = [0, *sorted(words), self.final]
        if (
            arcs[-2:] != arcs[-1:]
            and arcs[-2][1] != self.final
            and arcs[-1][2] == steps[arcs[-1][0]].score
        ):
            del arcs[-1], records[-1]  # one word ends every path, and needs no null node after it
        node = {record: number for number, record in enumerate(records)}
        ends = [words.get(target) for _, target, _ in arcs]
        grammar_scores = np.array([score - steps[source].score for source, _, score in arcs])
        return WordNetwork(
            [words[record].name if record in words else None for record in records],
            np.array([node[source] for source, _, _ in arcs], np.int32),
            np.array([node[target] for _, target, _ in arcs], np.int32),
            grammar_scores / (language_scale or 1),
            0,
            len(records) - 1,
            np.array([steps[record].frame * seconds for record in records]),
            np.array([words[r].variant + 1 if r in words else 0 for r in records], np.int32),
            np.array([word.acoustic_score if word else 0.0 for word in ends]),
            [
                [(p.name, (p.end - p.start) * seconds, p.score) for p in word.phones]
                if word
                else []
                for word in ends
            ],
        )

    def arrivals(self, junction: int) -> list[Arrival]:
        """The best word ends before a junction's record, looking through null nodes."""
        steps, stack = self.traceback.steps, [junction]
        while stack:
            record = stack[-1]
            if record in self._arrivals:
                stack.pop()
            elif not record or steps[record].role != BETWEEN_WORDS:
                self._arrivals[record] = [(steps[record].score, record)]
            else:
                own = self._branches[self._first[record] : self._first[record + 1]]
                own = own[
                    np.argsort(-own["score"], kind="stable")[: 2 * self.n_predecessors]
                ].tolist()
                if unknown := [source for _, source, _ in own if source not in self._arrivals]:
                    stack += unknown
                    continue
                best: dict[int, float] = {}
                for score, source, _ in own:
                    for earlier, end in self._arrivals[source]:
                        best[end] = max(
                            best.get(end, -np.inf), score + (earlier - steps[source].score)
                        )
                ranked = sorted(best, key=best.__getitem__, reverse=True)[: self.n_predecessors]
                self._arrivals[record] = [(best[end], end) for end in ranked]
        return self._arrivals[junction]

    def _hypotheses(self) -> Iterator[Hypothesis]:
        """A* from the end. The search's own scores say exactly how well a path can be completed."""
        steps, order = self.traceback.steps, count()
        heap: list[tuple[float, int, int, tuple[Word, ...]]] = [
            (-score, next(order), end, ()) for score, end in self.arrivals(self.final)
        ]
        seen: set[tuple[int, tuple[str, ...]]] = set()
        while heap:
            cost, _, end, words = heapq.heappop(heap)
            if (key := (end, tuple(word.name for word in words))) in seen:
                continue
            seen.add(key)
            if not end:
                yield Hypothesis(words, -cost)
                continue
            start = self.traceback.word_start(end)
            for score, previous in self.arrivals(start):
                word = self.traceback.word(end, score - steps[previous].score)
                loss = steps[start].score - score
                heapq.heappush(heap, (cost + loss, next(order), previous, (word, *words)))
