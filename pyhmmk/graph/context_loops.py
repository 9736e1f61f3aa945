"""A grammar's << >> loops, whose members are named left-base+right."""

from __future__ import annotations

import re
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.formats.grammar import Factor, Grammar, Group, Variable

BEGIN, END = "TLOOP_BEGIN", "TLOOP_END"
MOST_PAIRS = 2_000_000
CONTEXTS = re.compile(r"(?:([^-]+)-)?(.+?)(?:\+([^+]+))?")


class ContextLoop(NamedTuple):
    members: list[Factor]
    followers: list[list[int]]  # of each member
    first: list[int]
    last: list[int]


def _names(group: Group, grammar: Grammar) -> list[str]:
    """The words of a plain list of alternatives."""
    names: dict[str, None] = {}
    pending, opened = [group], set()
    while pending:
        for factor, *more in pending.pop().alternatives:
            if more or (isinstance(factor, Group) and factor.bracket != "("):
                raise InputError(
                    f"{grammar.source}, line {group.line}: a << >> loop and its contexts "
                    "must be plain lists, as in a | b | c"
                )
            if isinstance(factor, str):
                names[factor] = None
            elif isinstance(factor, Group):
                pending.append(factor)
            elif factor.name not in opened:
                opened.add(factor.name)
                pending.append(grammar.variables[factor.name])
    return list(names)


def context_loop(group: Group, grammar: Grammar) -> ContextLoop:
    """One member may follow another where each is in the other's context, or that has none."""
    variables = grammar.variables
    names = _names(group, grammar)
    parts = [match.groups() for match in map(CONTEXTS.fullmatch, names) if match]
    bases = [base for _, base, _ in parts]
    contexts = {
        name: set(_names(variables[name], grammar)) if name in variables else {name}
        for name in {side for left, _, right in parts for side in (left, right) if side}
    }
    by_base: dict[str, list[int]] = {}
    for index, base in enumerate(bases):
        by_base.setdefault(base, []).append(index)
    candidates = {
        right: sorted(index for base in contexts[right] for index in by_base.get(base, ()))
        if right
        else range(len(names))
        for right in {right for _, _, right in parts}
    }
    if sum(len(candidates[right]) for _, _, right in parts) > MOST_PAIRS:
        raise InputError(
            f"{grammar.source}, line {group.line}: the << >> loop joins over {MOST_PAIRS:,} "
            "pairs of words; use < >, or a bigram and HBuild"
        )
    followers = [
        [n for n in candidates[right] if not parts[n][0] or base in contexts[parts[n][0]]]
        for _, base, right in parts
    ]
    visible = [index for index, base in enumerate(bases) if base not in (BEGIN, END)]
    rank = {index: position for position, index in enumerate(visible)}

    def at_edge(marker: str, side: int) -> list[int]:
        """Only the marker's own context decides which members open or close the loop."""
        allowed = [parts[index][side] for index in by_base.get(marker, ())]
        if not allowed or None in allowed:
            return list(rank.values())
        named = set().union(*(contexts[name] for name in allowed))
        return [rank[index] for index in visible if bases[index] in named]

    loop = ContextLoop(
        [Variable(bases[n]) if bases[n] in variables else names[n] for n in visible],
        [[rank[n] for n in followers[index] if n in rank] for index in visible],
        at_edge(BEGIN, 2),
        at_edge(END, 0),
    )
    if not loop.first or not loop.last:
        raise InputError(
            f"{grammar.source}, line {group.line}: no word can "
            f"{'end' if loop.first else 'begin'} the << >> loop; check the contexts"
        )
    return loop
