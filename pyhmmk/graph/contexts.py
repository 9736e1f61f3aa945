"""From a dictionary's phones to the models of those phones in context."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pyhmmk.formats.config import Config
from pyhmmk.model.dictionary import Dictionary

Context = str | None  # None at a boundary
RULE_VARIABLES = [
    "ALLOWCXTEXP",
    "ALLOWXWRDEXP",
    "FORCECXTEXP",
    "FORCELEFTBI",
    "FORCERIGHTBI",
    "CFWORDBOUNDARY",
]


class ContextRules(NamedTuple):
    """HTK's variables, with its defaults."""

    allow: bool = True
    allow_cross_word: bool = False
    force: bool = False
    force_left: bool = False
    force_right: bool = False
    free_phones_end_words: bool = True

    @classmethod
    def from_config(cls, config: Config) -> ContextRules:
        return cls(*map(config.boolean, RULE_VARIABLES, cls()))


def split_name(name: str) -> tuple[Context, str, Context]:
    """l-p+r as (l, p, r)."""
    left, has_left, rest = name.partition("-")
    centre, has_right, right = (rest if has_left else name).partition("+")
    return left if has_left else None, centre, right if has_right else None


class Contexts:
    """Chooses, as HTK does, the simplest expansion that gives every phone a model.

    A phone that takes part in no context-dependent name, such as sp, is context free: its
    neighbours look past it.
    """

    def __init__(
        self, logical: Mapping[str, int], dictionary: Dictionary, rules: ContextRules
    ) -> None:
        self.logical, self.rules = logical, rules
        self._names: dict[tuple[str, ...], list[str]] = {}
        spellings = [
            pronunciation.phones
            for word, pronunciations in dictionary.items()
            for pronunciation in pronunciations
            if not word.startswith("#")  # perhaps a comment
        ]
        is_forced = rules.force or rules.force_left or rules.force_right
        self.expands = rules.allow and (
            is_forced or not all(phone in logical for phones in spellings for phone in phones)
        )
        self.crosses_words = False
        if self.expands and rules.allow_cross_word:
            names = (name for phones in spellings for name in self.names(phones))
            self.crosses_words = is_forced or not all(name in logical for name in names)
            self._names.clear()

    def bearing(self, phones: tuple[str, ...]) -> list[int]:
        """The positions of the phones that give and take context."""
        return [at for at, phone in enumerate(phones) if phone in self._survey.bearers]

    def names(self, phones: tuple[str, ...]) -> Sequence[str]:
        """The logical model for each phone of a word that has no neighbours."""
        if not self.expands:
            return phones
        if phones not in self._names:
            stops = self.rules.free_phones_end_words and not self.crosses_words
            places = range(len(phones)) if stops else self.bearing(phones)
            seen = [phones[at] if phones[at] in self._survey.bearers else None for at in places]
            names, padded = list(phones), [None, *seen, None]
            for rank, at in enumerate(places):
                names[at] = self.name(padded[rank], phones[at], padded[rank + 2])
            self._names[phones] = names
        return self._names[phones]

    def name(self, left: Context, phone: str, right: Context) -> str:
        """The phone in context or, if only that is in the set, the plain phone."""
        name, survey = phone, self._survey
        if phone in survey.dependent:
            if left and survey.has_left and not self.rules.force_right:
                name = f"{left}-{name}"
            if right and survey.has_right and not self.rules.force_left:
                name = f"{name}+{right}"
        return phone if name not in self.logical and phone in self.logical else name

    @cached_property
    def _survey(self) -> _Survey:
        # A set of cross-word triphones has many names, but few different halves of names.
        halves = [name.partition("-") for name in self.logical]
        lefts: set[Context] = {None, *(left for left, has_left, _ in halves if has_left)}
        rests = {
            rest if has_left else name for name, has_left, rest in halves if has_left or "+" in name
        }
        parts = (split_name(f"-{rest}")[1:] for rest in rests)
        centres, rights = (set(side) for side in zip((None, None), *parts, strict=True))
        bearers = (lefts | centres | rights) - {None}
        return _Survey(bearers, centres, len(lefts) > 1, len(rights) > 1)


class _Survey(NamedTuple):
    bearers: set[Context]
    dependent: set[Context]
    has_left: bool
    has_right: bool
