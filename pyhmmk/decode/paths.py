"""The paths through a lattice under given scales: the best, the sum of all, and those in a beam."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyhmmk.decode.hypothesis import Hypothesis, Word
from pyhmmk.errors import InputError
from pyhmmk.graph.beams import NoPathError
from pyhmmk.kernels.lattice import arc_order, sweep
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.words import WordNetwork

ROUNDING = 1e-4  # of a path's score, which is summed in a different order at each of its arcs
ARC_SCORES = ("log_probabilities", "acoustic_scores", "pronunciation_scores")
Order = NDArray[np.intp]  # other types are converted at each use as an index


class Scales(NamedTuple):
    language: float = 1.0
    word_penalty: float = 0.0
    acoustic: float = 1.0
    pronunciation: float = 1.0


def ordered_arcs(lattice: WordNetwork) -> Order:
    """The arcs that enter a node are together, after all that enter their sources."""
    sources, targets = lattice.sources, lattice.targets
    if (sources < targets).all() and (targets[:-1] <= targets[1:]).all():  # as decoders write them
        return np.arange(len(sources))
    order = arc_order(len(lattice.words), targets, sources)
    if len(order) < len(sources):
        raise InputError("it has a loop, so it is a grammar and not a lattice")
    return order[::-1].astype(np.intp)


def with_null_ends(lattice: WordNetwork, end_too: bool = True) -> WordNetwork:
    """Every word is then the target of an arc, and with `end_too` the source of another."""

    def longer(source: int, target: int, seconds: float) -> WordNetwork:
        present = ((name, getattr(lattice, name)) for name in ("variants", *ARC_SCORES))
        rest: dict[str, Any] = {name: np.pad(x, (0, 1)) for name, x in present if x is not None}
        return lattice._replace(
            words=[*lattice.words, None],
            sources=np.append(lattice.sources, np.int32(source)),
            targets=np.append(lattice.targets, np.int32(target)),
            times=None if lattice.times is None else np.append(lattice.times, seconds),
            alignments=lattice.alignments and [*lattice.alignments, ()],
            **rest,
        )

    if lattice.words[start := lattice.start] is not None:
        lattice = longer(new := len(lattice.words), start, 0.0)._replace(start=new)
    if end_too and (lattice.words[end := lattice.end] is not None or end == lattice.start):
        seconds = 0.0 if lattice.times is None else lattice.times[end]
        lattice = longer(end, new := len(lattice.words), seconds)._replace(end=new)
    return lattice


def selected(
    lattice: WordNetwork, nodes: Indices, arcs: Order, sources: Indices, targets: Indices
) -> WordNetwork:
    """Copies of these nodes and arcs, joined anew. It runs from the first node to the last."""
    fields: dict[str, Any] = {"times": nodes, "variants": nodes, **dict.fromkeys(ARC_SCORES, arcs)}
    present = ((name, getattr(lattice, name)) for name in fields)
    return lattice._replace(
        words=np.array(lattice.words, object)[nodes].tolist(),
        sources=np.ascontiguousarray(sources),
        targets=np.ascontiguousarray(targets),
        start=0,
        end=len(nodes) - 1,
        alignments=lattice.alignments and [lattice.alignments[arc] for arc in arcs.tolist()],
        **{name: values.take(fields[name]) for name, values in present if values is not None},
    )


class Paths:
    """A lattice with a score on each arc. Raises NoPathError if no path crosses it."""

    def __init__(self, lattice: WordNetwork, scales: Scales) -> None:
        self.lattice = lattice = with_null_ends(lattice, end_too=False)
        self.scales, self._order = scales, ordered_arcs(lattice)

        def scaled(scores: Doubles | None, scale: float) -> Doubles:
            if scores is None:
                return np.zeros(len(lattice.sources))
            if scale > 0:
                return scores * scale
            return np.multiply(scores, scale, out=scores.astype(float), where=scores > -np.inf)

        is_word = np.array(lattice.words, bool).take(lattice.targets)
        self.acoustic_scores = scaled(lattice.acoustic_scores, scales.acoustic)
        self.acoustic_scores += scaled(lattice.pronunciation_scores, scales.pronunciation)
        self.language_scores = scaled(lattice.log_probabilities, scales.language)
        self.language_scores += scales.word_penalty * is_word
        self.scores = self.acoustic_scores + self.language_scores

    def best(self, period_100ns: int, dictionary: Dictionary | None = None) -> Hypothesis:
        """With times in frames of this period, and the dictionary's output symbols."""
        lattice, arcs, words = self.lattice, self._best_arcs(), []
        acoustic = language = 0.0  # a null node's scores go to the word that follows
        for arc in arcs:
            acoustic += self.acoustic_scores.item(arc)
            language += self.language_scores.item(arc)
            if (name := lattice.words[node := lattice.targets.item(arc)]) is None:
                continue
            variant = 0 if lattice.variants is None else max(lattice.variants.item(node) - 1, 0)
            said = (dictionary or {}).get(name, [])[variant:]
            output = name if not said or said[0].output is None else said[0].output
            start, end = (
                0 if lattice.times is None else round(lattice.times.item(n) * 1e7 / period_100ns)
                for n in (lattice.sources.item(arc), node)
            )
            words.append(Word(name, output, variant, start, end, acoustic, language))
            acoustic = language = 0.0
        return Hypothesis(tuple(words), float(self.scores[arcs].sum()))

    def log_total(self) -> float:
        """The log of the sum over all paths."""
        return float(self._forward(self.scores, True, self._order)[0][self.lattice.end])

    def posteriors(self, factor: float) -> Doubles:
        """The probability that the path takes each arc, once scores are multiplied by `factor`."""
        posteriors = np.empty(len(self.scores))
        posteriors[self._order] = np.exp(self._through(self.scores * factor, True, self._order))
        return posteriors

    def pruned(self, beam: float, arcs_per_second: float = 0.0) -> WordNetwork:
        """The arcs whose best path is within the beam, which narrows to meet a limit on them."""
        lattice, losses = self.lattice, -self._through(self.scores, False, self._order)
        if arcs_per_second and lattice.times is not None:
            most = arcs_per_second * (lattice.times[lattice.end] - lattice.times[lattice.start])
            if 0 <= most < len(losses):
                beam = min(beam, np.partition(losses, int(most))[int(most)] - 1e-3)
        kept = self._order[(losses <= max(beam, 0) + ROUNDING) & (losses < math.inf)]
        # Rounding at the beam's edge must not leave half a path.
        arcs = np.sort(kept[self._through(self.scores, False, kept) > -math.inf])
        inner = np.flatnonzero(np.bincount(lattice.targets[arcs]))
        nodes = np.concatenate([[lattice.start], inner[inner != lattice.end], [lattice.end]])
        numbers = np.zeros(len(lattice.words), np.int32)
        numbers[nodes] = np.arange(len(nodes))
        ends = numbers[lattice.sources[arcs]], numbers[lattice.targets[arcs]]
        return selected(lattice, nodes[: len(arcs) + 1], arcs, *ends)

    def _best_arcs(self) -> list[int]:
        last_arcs = self._forward(self.scores, False, self._order)[1]
        arcs, node = [], self.lattice.end
        while node != self.lattice.start:
            arcs.append(self._order.item(last_arcs.item(node)))
            node = self.lattice.sources.item(arcs[-1])
        return arcs[::-1]

    def _forward(self, scores: Doubles, sums: bool, order: Order) -> tuple[Doubles, Indices]:
        lattice = self.lattice
        arcs = lattice.sources[order], lattice.targets[order], scores[order]
        forward, last_arcs = sweep(len(lattice.words), *arcs, lattice.start, sums)
        if forward[lattice.end] == -math.inf:
            raise NoPathError("no path leads from the lattice's start to its end")
        return forward, last_arcs

    def _through(self, scores: Doubles, sums: bool, order: Order) -> Doubles:
        """For these arcs, the log sum or maximum of the paths through each, minus that of all."""
        lattice, forward = self.lattice, self._forward(scores, sums, order)[0]
        sources, targets, scores = lattice.sources[order], lattice.targets[order], scores[order]
        arcs = targets[::-1], sources[::-1], scores[::-1]
        backward = sweep(len(lattice.words), *arcs, lattice.end, sums)[0]
        through: Doubles = forward.take(sources) + scores + backward.take(targets)
        return through - float(forward[lattice.end])
