"""Turning a grammar into a network of words.

Each part of the grammar is known by the words that can open it, those that can close it, and
whether it can be empty (Glushkov's construction). Null nodes only gather such sets of words,
so they never form a cycle, and the network grows in step with the expanded grammar.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError, listing
from pyhmmk.formats.grammar import DEEPEST, Factor, Grammar, Group, Variable
from pyhmmk.formats.slf import NULL
from pyhmmk.graph.context_loops import ContextLoop, context_loop
from pyhmmk.model.words import WordNetwork

LARGEST = 2_000_000  # words, brackets and pairs in << >> loops, with all variables expanded
MOST_FOLLOWERS = 20_000_000  # visited in all, when counting each word's
LARGEST_UNGATHERED = 3


class Fragment(NamedTuple):
    first: list[int]
    last: list[int]
    can_be_empty: bool


def grammar_network(grammar: Grammar, *, weighted: bool = False) -> WordNetwork:
    """With `weighted`, all the words that can follow a word are equally likely."""
    builder = _GrammarBuilder(grammar)
    if builder.measure(grammar.main, ())[0] > LARGEST:
        raise InputError(
            f"{grammar.source}: with its variables expanded, the grammar has over {LARGEST:,} "
            "items; use loops in place of repeated variables"
        )
    start = builder.node(None)
    whole = builder.build(grammar.main)
    end = builder.node(None)
    builder.link([start], whole.first + [end] * whole.can_be_empty)
    builder.link(whole.last, [end])
    words, followers = builder.words, builder.followers
    n_arcs = [len(targets) for targets in followers]
    network = WordNetwork(
        words,
        np.repeat(np.arange(len(words), dtype=np.int32), n_arcs),
        np.array([node for targets in followers for node in targets], np.int32),
        np.repeat(builder.weights(start) if weighted else np.zeros(len(words)), n_arcs),
        start,
        end,
    )
    if builder.loops:
        _check_connected(network, grammar.source)
    return network


def _check_connected(network: WordNetwork, source: str) -> None:
    entered = {network.start, *network.targets.tolist()}
    linked = entered & {network.end, *network.sources.tolist()}
    if loose := [word or NULL for node, word in enumerate(network.words) if node not in linked]:
        raise InputError(
            f"{source}: in a << >> loop, nothing can come before or after {listing(loose)}; "
            "check the contexts"
        )


class _GrammarBuilder:
    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.words: list[str | None] = []
        self.followers: list[dict[int, None]] = []  # ordered sets
        self.loops: dict[int, ContextLoop] = {}  # by the identity of their groups
        self._measures: dict[int, tuple[int, int]] = {}

    def _resolved(self, factor: Factor) -> str | Group:
        return self.grammar.variables[factor.name] if isinstance(factor, Variable) else factor

    def measure(self, factor: Factor, within: tuple[int, ...]) -> tuple[int, int]:
        """The size and depth that a factor has when expanded, without expanding it."""
        if isinstance(group := self._resolved(factor), str):
            return 1, 0
        place = f"{self.grammar.source}, line {group.line}"
        if id(group) in within:
            raise InputError(f"{place}: the variable stands for itself; use a loop, < > or {{ }}")
        if id(group) not in self._measures and len(within) < DEEPEST:
            size, depth, within_this = 1, 1, (*within, id(group))
            members = [member for sequence in group.alternatives for member in sequence]
            if group.bracket == "<<":
                loop = self.loops[id(group)] = context_loop(group, self.grammar)
                members, size = loop.members, sum(map(len, loop.followers))
            for member in members:
                if size > LARGEST:
                    break
                member_size, member_depth = self.measure(member, within_this)
                size, depth = size + member_size, max(depth, member_depth + 1)
            self._measures[id(group)] = size, depth
        size, depth = self._measures.get(id(group), (0, 1))
        if len(within) + depth > DEEPEST:
            raise InputError(f"{place}: brackets and variables nest over {DEEPEST} deep")
        return size, depth

    def node(self, word: str | None) -> int:
        self.words.append(word)
        self.followers.append({})
        return len(self.words) - 1

    def link(self, sources: list[int], targets: list[int]) -> None:
        for source in sources:
            self.followers[source].update(dict.fromkeys(targets))

    def _gathered(self, first: list[int], last: list[int], can_be_empty: bool) -> Fragment:
        if len(first) > LARGEST_UNGATHERED:
            first, members = [self.node(None)], first
            self.link(first, members)
        if len(last) > LARGEST_UNGATHERED:
            last, members = [self.node(None)], last
            self.link(members, last)
        return Fragment(first, last, can_be_empty)

    def build(self, factor: Factor) -> Fragment:
        if isinstance(group := self._resolved(factor), str):
            nodes = [] if group == NULL else [self.node(group)]
            return Fragment(nodes, nodes, not nodes)
        if group.bracket == "<<":
            return self._loop(self.loops[id(group)])
        first, last, can_be_empty = [], [], group.bracket in "[{"
        for sequence in group.alternatives:
            part = self.build(sequence[0])
            for member in sequence[1:]:
                part = self._joined(part, self.build(member))
            first += part.first
            last += part.last
            can_be_empty |= part.can_be_empty
        whole = self._gathered(first, last, can_be_empty)
        if group.bracket in "<{":
            self.link(whole.last, whole.first)
        return whole

    def _joined(self, left: Fragment, right: Fragment) -> Fragment:
        self.link(left.last, right.first)
        return self._gathered(
            left.first + right.first * left.can_be_empty,
            left.last * right.can_be_empty + right.last,
            left.can_be_empty and right.can_be_empty,
        )

    def _loop(self, loop: ContextLoop) -> Fragment:
        parts = list(map(self.build, loop.members))
        if any(part.can_be_empty for part in parts):
            raise InputError(f"{self.grammar.source}: a member of a << >> loop cannot be optional")
        for part, followers in zip(parts, loop.followers, strict=True):
            self.link(part.last, [node for index in followers for node in parts[index].first])
        return self._gathered(
            [node for index in loop.first for node in parts[index].first],
            [node for index in loop.last for node in parts[index].last],
            False,
        )

    def weights(self, start: int) -> list[float]:
        """For the arcs that leave each word: minus the log of how many words can come next."""
        counts: dict[tuple[int, ...], int] = {}
        weights, n_visited = [0.0] * len(self.words), 0
        for node, word in enumerate(self.words):
            if word is None and node != start:
                continue
            if (direct := tuple(self.followers[node])) not in counts:
                counts[direct], n_nodes = self._count_words(direct)
                if (n_visited := n_visited + n_nodes) > MOST_FOLLOWERS:
                    raise InputError(
                        f"{self.grammar.source}: over {MOST_FOLLOWERS:,} pairs of words "
                        "to weigh; leave out the probabilities"
                    )
            weights[node] = math.log(1 / max(counts[direct], 1))
        return weights

    def _count_words(self, nodes: tuple[int, ...]) -> tuple[int, int]:
        """How many words (or the end) are reached through null nodes, and how many nodes in all."""
        seen, pending, n_words = set(nodes), list(nodes), 0
        while pending:
            node = pending.pop()
            if self.words[node] is None and self.followers[node]:
                fresh = self.followers[node].keys() - seen
                seen |= fresh
                pending += fresh
            else:
                n_words += 1
        return n_words, len(seen)
