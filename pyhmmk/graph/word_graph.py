"""Expanding a network of words into a network of HMMs.

Between two words lies a junction for each pair (last phone before, first phone after) that can meet
there. Without cross-word contexts the only pair is (None, None). Pairs that lead to the same
physical models share a junction, and a word's pronunciations share their first models.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError, listing, unknown_listing
from pyhmmk.formats.labels import LOG_ZERO
from pyhmmk.graph.contexts import Context, Contexts
from pyhmmk.graph.engine import HmmNetwork
from pyhmmk.kernels.graph import Graph, SilentCycleError, Topologies
from pyhmmk.model.arrays import Indices
from pyhmmk.model.dictionary import Dictionary, Pronunciation
from pyhmmk.model.words import WordNetwork

Pair = tuple[Context, Context]
NO_HMM = -1
BETWEEN_WORDS, IN_WORD = -1, -2  # roles of links; any other is the number of a word's end


class Weights(NamedTuple):
    language_scale: float = 1.0
    word_penalty: float = 0.0
    pronunciation_scale: float = 1.0


class WordEnd(NamedTuple):
    word: str
    output: str
    variant: int  # the pronunciation's place in the dictionary, from 0
    penalty: float
    log_probability: float  # of the pronunciation, scaled


class WordGraph(NamedTuple):
    graph: Graph
    network: HmmNetwork
    link_roles: Indices
    word_ends: list[WordEnd]


class _Spelling(NamedTuple):
    """A pronunciation, ready to be expanded."""

    names: Sequence[str]  # of its models, were it to stand alone
    end: WordEnd
    places: list[int]  # of the phones that bear cross-word context
    bearers: list[str]  # those phones; with none, the word's neighbours see each other

    @property
    def first(self) -> Context:
        return self.bearers[0] if self.bearers else None

    @property
    def last(self) -> Context:
        return self.bearers[-1] if self.bearers else None


def expand_words(
    network: WordNetwork,
    dictionary: Dictionary,
    contexts: Contexts,
    topologies: Topologies,
    weights: Weights,
) -> WordGraph:
    check_words((word for word in network.words if word is not None), dictionary)
    builder = _WordGraphBuilder(contexts)
    by_word = {
        word: [_spell(word, *pair, contexts, weights) for pair in enumerate(dictionary[word])]
        for word in set(network.words)
        if word is not None
    }
    spellings = [[] if word is None else by_word[word] for word in network.words]
    arcs = list(zip(network.sources.tolist(), network.targets.tolist(), strict=True))
    lefts: list[list[Context]] = [[None]] * len(spellings)
    rights = lefts
    if contexts.crosses_words:
        lefts = _neighbours(arcs, network.start, [[s.last for s in node] for node in spellings])
        firsts = [[s.first for s in node] for node in spellings]
        backwards = [(target, source) for source, target in arcs]
        rights = _neighbours(backwards, network.end, firsts)

    ports = []
    for node, word in enumerate(network.words):
        ports.append(builder.add_node(node, word, spellings[node], lefts[node], rights[node]))
    builder.check_models()
    for (left, _), junction in ports[network.start][0].items():
        if left is None:
            builder.link(0, junction)
    scaled = (weights.language_scale * np.maximum(network.log_probabilities, LOG_ZERO)).tolist()
    for (source, target), log_weight in zip(arcs, scaled, strict=True):
        exits, entries = ports[source][1], ports[target][0]
        fewer, more = (exits, entries) if len(exits) < len(entries) else (entries, exits)
        for ends in {(exits[pair], entries[pair]): None for pair in fewer if pair in more}:
            builder.link(*ends, log_weight=log_weight)
    final = builder.junction(network.end)
    for junction in dict.fromkeys(j for (_, r), j in ports[network.end][1].items() if r is None):
        builder.link(junction, final)

    if not builder.links:
        raise InputError("no path leads through the network")
    *numbers, log_weights, roles = zip(*builder.links, strict=True)
    sources, targets, hmms = np.array(numbers, np.int32)
    links = HmmNetwork(sources, targets, hmms, np.array(log_weights))
    try:
        graph = topologies.expand(final + 1, *links)
    except SilentCycleError as error:
        node = builder.owners[error.junction]
        raise InputError(
            f"the network can loop through node {node} ({network.words[node] or '!NULL'}) without "
            "consuming a frame; take null nodes and words that can be skipped out of the loop"
        ) from None
    return WordGraph(graph, links, np.array(roles, np.int32), builder.word_ends)


def check_words(words: Iterable[str], dictionary: Dictionary) -> None:
    if unknown := [word for word in dict.fromkeys(words) if word not in dictionary]:
        names = unknown_listing(unknown, dictionary)
        raise InputError(f"words that are not in the dictionary: {names}")


def _spell(
    word: str,
    variant: int,
    pronunciation: Pronunciation,
    contexts: Contexts,
    weights: Weights,
) -> _Spelling:
    phones, output, probability = pronunciation
    log_probability = weights.pronunciation_scale * math.log(probability)
    places = contexts.bearing(phones) if contexts.crosses_words else []
    end = WordEnd(
        word, word if output is None else output, variant, weights.word_penalty, log_probability
    )
    return _Spelling(contexts.names(phones), end, places, [phones[at] for at in places])


def _neighbours(
    arcs: list[tuple[int, int]], start: int, edges: list[list[Context]]
) -> list[list[Context]]:
    """For each node, the phones that can come just before it. `edges` are its own last phones."""
    found: list[set[Context]] = [set() for _ in edges]
    onward: list[list[int]] = [[] for _ in edges]
    found[start].add(None)
    for source, target in arcs:
        found[target].update(filter(None, edges[source]))
        if not edges[source] or None in edges[source]:
            onward[source].append(target)
    waiting = [node for node, targets in enumerate(onward) if targets]
    while waiting:
        source = waiting.pop()
        for target in onward[source]:
            if not found[source] <= found[target]:
                found[target] |= found[source]
                waiting.append(target)
    return [sorted(phones, key=lambda phone: phone or "") for phones in found]


class _WordGraphBuilder:
    def __init__(self, contexts: Contexts) -> None:
        self.contexts = contexts
        self.links: list[tuple[int, int, int, float, int]] = []
        self.owners = [0]  # each junction's node; junction 0 is the start
        self.word_ends: list[WordEnd] = []
        self.lacking: dict[str, str] = {}  # a missing model, and a word that needs it
        self._grouped = cache(partial(_grouped, contexts))  # many words begin or end alike

    def junction(self, node: int) -> int:
        self.owners.append(node)
        return len(self.owners) - 1

    def link(self, source: int, target: int, log_weight: float = 0.0) -> None:
        self.links.append((source, target, NO_HMM, log_weight, BETWEEN_WORDS))

    def check_models(self) -> None:
        if self.lacking:
            needs = listing(f"{model} (for {word})" for model, word in self.lacking.items())
            raise InputError(f"the model list lacks {needs}; add them, or mend the dictionary")

    def add_node(
        self,
        node: int,
        word: str | None,
        spellings: list[_Spelling],
        lefts: list[Context],
        rights: list[Context],
    ) -> tuple[dict[Pair, int], dict[Pair, int]]:
        """The junctions at which the node is entered and left."""
        if word is None:
            ports = {pair: self.junction(node) for pair in product(lefts, rights)}
            return ports, ports
        entries: dict[Pair, int] = {}
        exits: dict[Pair, int] = {}
        if not lefts or not rights:  # it lies on no path
            return entries, exits
        left_groups, right_groups = [[left] for left in lefts], [[right] for right in rights]
        if all(spelling.bearers for spelling in spellings):
            heads = {(s.bearers[0], right) for s in spellings for right in s.bearers[1:2] or rights}
            tails = {(left, s.bearers[-1]) for s in spellings for left in s.bearers[-2:-1] or lefts}
            left_groups = self._grouped(tuple(lefts), frozenset(heads), True)
            right_groups = self._grouped(tuple(rights), frozenset(tails), False)
        followers: dict[tuple[int, int], int] = {}  # the junction after a junction and an HMM
        bodies: dict[tuple[str, ...], int] = {}

        def port(ports: dict[Pair, int], pairs: Iterable[Pair]) -> int:
            first, *others = pairs
            if first not in ports:
                ports |= dict.fromkeys([first, *others], self.junction(node))
            return ports[first]

        def chain(source: int, names: Sequence[str], target: int | None = None) -> int:
            for number, name in enumerate(names, 1):
                if (hmm := self.contexts.logical.get(name)) is None:
                    self.lacking.setdefault(name, word)
                    hmm = 0
                end = target if number == len(names) else None
                if end is None and (source, hmm) in followers:
                    source = followers[source, hmm]
                    continue
                if end is None:
                    end = followers[source, hmm] = self.junction(node)
                self.links.append((source, end, hmm, 0.0, IN_WORD))
                source = end
            return source

        for names, word_end, places, bearers in spellings:
            ending = NO_HMM, word_end.penalty + word_end.log_probability, len(self.word_ends)
            self.word_ends.append(word_end)
            if len(places) < 2:  # one chain for each pair of neighbours
                for befores, afters in product(left_groups, right_groups):
                    in_context = list(names)
                    for at, phone in zip(places, bearers, strict=True):
                        in_context[at] = self.contexts.name(befores[0], phone, afters[0])
                    end = chain(port(entries, product(befores, bearers or afters)), in_context)
                    self.links.append(
                        (end, port(exits, product(bearers or befores, afters)), *ending)
                    )
                continue
            if (opening := (*names[: places[0]], *bearers[:2])) not in bodies:
                bodies[opening] = self.junction(node)
                for befores in left_groups:
                    head = [*names[: places[0]], self.contexts.name(befores[0], *bearers[:2])]
                    chain(port(entries, product(befores, bearers[:1])), head, bodies[opening])
            body = chain(bodies[opening], names[places[0] + 1 : places[-1]])
            for afters in right_groups:
                tail = [self.contexts.name(bearers[-2], bearers[-1], afters[0])]
                end = chain(body, [*tail, *names[places[-1] + 1 :]])
                self.links.append((end, port(exits, product(bearers[-1:], afters)), *ending))
        return entries, exits


def _grouped(
    contexts: Contexts, neighbours: Sequence[Context], edges: Iterable[Pair], is_left: bool
) -> list[list[Context]]:
    """The neighbours that give the same physical models with all these pairs of a word's phones."""
    groups: dict[Hashable, list[Context]] = {}
    for neighbour in neighbours:
        triples = ((neighbour, *edge) if is_left else (*edge, neighbour) for edge in edges)
        names = (contexts.name(left, phone or "", right) for left, phone, right in triples)
        physical = tuple(contexts.logical.get(name, name) for name in names)
        groups.setdefault(physical, []).append(neighbour)
    return list(groups.values())
