"""Scores of tagged text: token accuracy, and entities as the CoNLL shared tasks count them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyhmmk.errors import InputError

Tags = Sequence[Sequence[str]]
PREFIXES = ("B-", "I-", "E-", "S-", "L-", "U-")  # BILOU writes L and U for E and S


class EntityCounts(NamedTuple):
    """Of entities. One is correct if its type and both its ends are."""

    correct: int
    found: int
    wanted: int

    @property
    def precision(self) -> float:
        return self.correct / max(self.found, 1)

    @property
    def recall(self) -> float:
        return self.correct / max(self.wanted, 1)

    @property
    def f1(self) -> float:
        return 2 * self.correct / max(self.found + self.wanted, 1)


class TagScores(NamedTuple):
    n_correct: int
    n_tokens: int
    entities: EntityCounts | None  # None unless the tags mark entities
    by_type: dict[str, EntityCounts]

    @property
    def accuracy(self) -> float:
        return self.n_correct / max(self.n_tokens, 1)

    @property
    def headline(self) -> float:
        return self.accuracy if self.entities is None else self.entities.f1


def marks_entities(tags: Iterable[str]) -> bool:
    marks = set(tags) - {"O"}
    return bool(marks) and all(tag.startswith(PREFIXES) or tag in ("B", "I") for tag in marks)


def entities(tags: Sequence[str]) -> list[tuple[str, int, int]]:
    """Each one's type, first token and last. An I- that continues nothing starts an entity."""
    found: list[tuple[str, int, int]] = []
    open_type = None
    for place, tag in enumerate(tags):
        if tag == "O":
            open_type = None
            continue
        mark, kind = tag[:1], tag[2:]
        if kind == open_type and mark in "IEL":
            found[-1] = (kind, found[-1][1], place)
        else:
            found.append((kind, place, place))
        open_type = kind if mark in "BI" else None
    return found


def score_tags(reference: Tags, predicted: Tags) -> TagScores:
    if list(map(len, reference)) != list(map(len, predicted)):
        raise InputError("the reference and the prediction must have a tag for each token")
    pairs = list(zip(reference, predicted, strict=True))
    n_correct = sum(a == b for right, ours in pairs for a, b in zip(right, ours, strict=True))
    n_tokens = sum(map(len, reference))
    if not marks_entities(tag for right, ours in pairs for tag in (*right, *ours)):
        return TagScores(n_correct, n_tokens, None, {})
    tallies: list[Counter[str]] = [Counter(), Counter(), Counter()]
    for right, ours in pairs:
        found, wanted = set(entities(ours)), set(entities(right))
        for tally, spans in zip(tallies, (found & wanted, found, wanted), strict=True):
            tally.update(span[0] for span in spans)
    kinds = sorted(tallies[1] | tallies[2])
    by_type = {kind: EntityCounts(*(tally[kind] for tally in tallies)) for kind in kinds}
    return TagScores(
        n_correct, n_tokens, EntityCounts(*(tally.total() for tally in tallies)), by_type
    )
