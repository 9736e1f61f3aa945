"""The paths through a lattice under given scales: the best, the sum of all, and those in a beam."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.decode.hypothesis import Hypothesis, Word
from pyhmmk.errors import InputError
from pyhmmk.graph.beams import NoPathError
from pyhmmk.kernels.lattice import arc_order, sweep
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.words import WordNetwork

ROUNDING = 1e-12  # of a path's score, which is summed in a different order at each of its arcs
ARC_SCORES = ("log_probabilities", "acoustic_scores", "pronunciation_scores")


class Scales(NamedTuple):
    language: float = 1.0
    word_penalty: float = 0.0
    acoustic: float = 1.0
    pronunciation: float = 1.0


def ordered_arcs(n_nodes: int, sources: Indices, targets: Indices) -> Indices:
    """The arcs that leave a node are together, after all that enter it."""
    order = arc_order(n_nodes, sources, targets)
    if len(order) < len(sources):
        raise InputError("it has a loop, so it is a grammar and not a lattice")
    return order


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
    lattice: WordNetwork, nodes: Indices, arcs: Indices, sources: Indices, targets: Indices
) -> WordNetwork:
    """Copies of these nodes and arcs, joined anew. It runs from the first node to the last."""
    fields = {"times": nodes, "variants": nodes} | dict.fromkeys(ARC_SCORES, arcs)
    present = ((name, getattr(lattice, name)) for name in fields)
    return lattice._replace(
        words=np.array(lattice.words, object)[nodes].tolist(),
        sources=sources.astype(np.int32),
        targets=targets.astype(np.int32),
        start=0,
        end=len(nodes) - 1,
        alignments=lattice.alignments and [lattice.alignments[arc] for arc in arcs.tolist()],
        **{name: values[fields[name]] for name, values in present if values is not None},
    )


class Paths:
    """A lattice with a score on each arc. Raises NoPathError if no path crosses it."""

    def __init__(self, lattice: WordNetwork, scales: Scales) -> None:
        self.lattice = lattice = with_null_ends(lattice, end_too=False)
        self.scales = scales
        self._order = ordered_arcs(len(lattice.words), lattice.sources, lattice.targets)

        def scaled(scores: Doubles | None, scale: float) -> Doubles:
            if scores is None:
                return np.zeros(len(lattice.sources))
            return np.multiply(scores, scale, out=scores.astype(float), where=scores > -np.inf)

        is_word = np.fromiter(map(bool, lattice.words), bool)[lattice.targets]
        self.acoustic_scores = scaled(lattice.acoustic_scores, scales.acoustic)
        self.acoustic_scores += scaled(lattice.pronunciation_scores, scales.pronunciation)
        self.language_scores = scaled(lattice.log_probabilities, scales.language)
        self.language_scores += scales.word_penalty * is_word
        self.scores = self.acoustic_scores + self.language_scores

    def best(self, period_100ns: int, dictionary: Dictionary | None = None) -> Hypothesis:
        """With times in frames of this period, and the dictionary's output symbols."""
        lattice, arcs, words = self.lattice, self._best_arcs(), []
        carried = np.zeros(2)  # a null node's scores go to the word that follows
        for arc in arcs:
            carried += self.acoustic_scores[arc], self.language_scores[arc]
            if (name := lattice.words[node := lattice.targets[arc]]) is None:
                continue
            variant = 0 if lattice.variants is None else max(int(lattice.variants[node]) - 1, 0)
            said = (dictionary or {}).get(name, [])[variant:]
            output = name if not said or said[0].output is None else said[0].output
            start, end = (
                0 if lattice.times is None else round(lattice.times[n] * 1e7 / period_100ns)
                for n in (lattice.sources[arc], node)
            )
            words.append(
                Word(name, output, variant, start, end, float(carried[0]), float(carried[1]))
            )
            carried[:] = 0
        return Hypothesis(tuple(words), float(self.scores[arcs].sum()))

    def _best_arcs(self) -> list[int]:
        last_arcs, arcs, node = self._forward(self.scores, False)[1], [], self.lattice.end
        while node != self.lattice.start:
            arcs.append(int(self._order[last_arcs[node]]))
            node = self.lattice.sources[arcs[-1]]
        return arcs[::-1]

    def log_total(self) -> float:
        """The log of the sum over all paths."""
        return float(self._forward(self.scores, True)[0][self.lattice.end])

    def posteriors(self, factor: float) -> Doubles:
        """The probability that the path takes each arc, once scores are multiplied by `factor`."""
        return np.exp(self._through(self.scores * factor, True))

    def pruned(self, beam: float, arcs_per_second: float = 0.0) -> WordNetwork:
        """The arcs whose best path is within the beam, which narrows to meet a limit on them."""
        lattice, losses = self.lattice, -self._through(self.scores, False)
        if arcs_per_second and lattice.times is not None:
            most = arcs_per_second * (lattice.times[lattice.end] - lattice.times[lattice.start])
            if 0 <= most < len(losses):
                beam = min(beam, np.partition(losses, int(most))[int(most)] - 1e-3)
        slack = ROUNDING * (1 + np.abs(self.scores[losses < math.inf]).sum())
        kept = np.where((losses <= max(beam, 0) + slack) & (losses < math.inf), 0.0, -math.inf)
        # Rounding at the beam's edge must not leave half a path.
        arcs = np.flatnonzero(self._through(kept, False) == 0).astype(np.int32)
        inner = np.flatnonzero(np.bincount(lattice.targets[arcs]))
        nodes = np.r_[lattice.start, inner[inner != lattice.end], lattice.end][: len(arcs) + 1]
        numbers = np.zeros(len(lattice.words), np.int32)
        numbers[nodes] = np.arange(len(nodes))
        ends = numbers[lattice.sources[arcs]], numbers[lattice.targets[arcs]]
        return selected(lattice, nodes, arcs, *ends)

    def _forward(self, scores: Doubles, sums: bool) -> tuple[Doubles, Indices]:
        lattice, order = self.lattice, self._order
        arcs = lattice.sources[order], lattice.targets[order], scores[order]
        forward, last_arcs = sweep(len(lattice.words), *arcs, lattice.start, sums)
        if forward[lattice.end] == -math.inf:
            raise NoPathError("no path leads from the lattice's start to its end")
        return forward, last_arcs

    def _through(self, scores: Doubles, sums: bool) -> Doubles:
        """The log sum or maximum of the paths through each arc, minus that of all paths."""
        lattice, order = self.lattice, self._order[::-1]
        forward = self._forward(scores, sums)[0]
        arcs = lattice.targets[order], lattice.sources[order], scores[order]
        backward = sweep(len(lattice.words), *arcs, lattice.end, sums)[0]
        through: Doubles = forward[lattice.sources] + scores + backward[lattice.targets]
        return through - float(forward[lattice.end])
