"""Lattices and N-best lists from a search that kept its rivals.

Each word end has one start time, the best, and there it may follow any of the words that ended at
that time. Every hypothesis is therefore a true path with its exact score, though for a rival it may
not be the best alignment of its words.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import chain, count, islice

import numpy as np

from pyhmmk.decode.hypothesis import Hypothesis, Word
from pyhmmk.decode.traceback import Traceback
from pyhmmk.model.words import WordNetwork

Tail = tuple[Word, "Tail"] | None  # a path's last words, linked since copies would be quadratic


class Lattice:
    def __init__(self, traceback: Traceback) -> None:
        self.traceback, self.final = traceback, len(traceback.steps) - 1
        self._first = np.searchsorted(traceback.branches["target"], np.arange(self.final + 2))

    def n_best(self, n: int) -> list[Hypothesis]:
        """The best paths with different words, best first."""
        return list(islice(self._hypotheses(), n))

    def as_network(self, period_100ns: int, language_scale: float) -> WordNetwork:
        steps, seconds = self.traceback.steps, period_100ns / 1e7
        ends = [record for record, step in enumerate(steps) if step.role >= 0]
        records, junctions = [0, *ends], list(map(self.traceback.word_start, ends))
        words = [None, *(self.traceback.word(end, 0.0) for end in ends)]
        # If one word ends every path, it needs no null node after it.
        if not ends or self._arrivals(self.final) != [(steps[ends[-1]].score, ends[-1])]:
            records.append(self.final)
            junctions.append(self.final)
            words.append(None)
        targets = np.repeat(np.arange(1, len(records)), np.diff(self._first)[junctions])
        spans = (range(self._first[junction], self._first[junction + 1]) for junction in junctions)
        arcs = self.traceback.branches[np.fromiter(chain.from_iterable(spans), int)]
        arcs = arcs[np.lexsort((arcs["source"], targets))]
        sources = np.searchsorted(records, arcs["source"])
        grammar_scores = arcs["score"] - np.array([steps[r].score for r in records])[sources]
        phones = [
            [(p.name, (p.end - p.start) * seconds, p.score) for p in word.phones] if word else []
            for word in words
        ]
        return WordNetwork(
            [word.name if word else None for word in words],
            sources.astype(np.int32),
            targets.astype(np.int32),
            grammar_scores / (language_scale or 1),
            0,
            len(records) - 1,
            np.array([steps[record].frame * seconds for record in records]),
            np.array([word.variant + 1 if word else 0 for word in words], np.int32),
            np.array([word.acoustic_score if word else 0.0 for word in words])[targets],
            [phones[target] for target in targets],
        )

    def _arrivals(self, junction: int) -> list[tuple[float, int]]:
        """The best scores on reaching a junction's record, each with its word end."""
        branches = self.traceback.branches[self._first[junction] : self._first[junction + 1]]
        return [(score, end) for score, end, _ in branches.tolist()]

    def _hypotheses(self) -> Iterator[Hypothesis]:
        """A* from the end. The search's own scores say exactly how well a path can be completed."""
        steps, order = self.traceback.steps, count()
        heap: list[tuple[float, int, int, int, Tail]] = [
            (-score, next(order), end, -1, None) for score, end in self._arrivals(self.final)
        ]
        texts: dict[tuple[str, int], int] = {}  # numbers, by the first word and the rest's number
        seen: set[tuple[int, int]] = set()
        while heap:
            cost, _, end, text, tail = heapq.heappop(heap)
            if (end, text) in seen:
                continue
            seen.add((end, text))
            if not end:
                words = []
                while tail:
                    word, tail = tail
                    words.append(word)
                yield Hypothesis(tuple(words), -cost)
                continue
            start = self.traceback.word_start(end)
            for score, previous in self._arrivals(start):
                word = self.traceback.word(end, score - steps[previous].score)
                longer = texts.setdefault((word.name, text), len(texts)), (word, tail)
                loss = steps[start].score - score
                heapq.heappush(heap, (cost + loss, next(order), previous, *longer))
