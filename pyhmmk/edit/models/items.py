"""Item lists, such as {(aa,*-iy+*).state[2-4].mix}: their syntax, and what they select."""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyhmmk.edit.model_names import NameIndex
from pyhmmk.edit.models.scanner import Scanner
from pyhmmk.edit.pools import distinct, indices, mixtures_of, pointers, slot_starts, spans
from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Indices, Mask
from pyhmmk.model.model_set import ABSENT, ModelSet

Ranges = tuple[tuple[int, int], ...]  # each with its last number
NUMBER = re.compile(r"[0-9]{1,9}(?![0-9])")
ITEM_NAMES = {
    "h": "models",
    "t": "transition matrices",
    "s": "states",
    "w": "stream weights",
    "p": "mixtures",
    "m": "components",
    "u": "means",
    "v": "covariances",
    "i": "covariances",
}


class ItemSet(NamedTuple):
    type: str  # as in ITEM_NAMES; v until the models show whether it is i
    patterns: tuple[str, ...]
    states: Ranges = ()
    streams: Ranges = ((1, 1),)
    components: Ranges = ()


ItemList = tuple[ItemSet, ...]


class Items(NamedTuple):
    """The owners of the selected items, without repeats.

    They are HMMs for h and t, slots for s (see `pools`), states for w, mixtures for p, components
    for m, and Gaussians for u, v and i. The first is the one that HTK's manual calls the last.
    """

    type: str
    owners: Indices


def parse_item_list(scanner: Scanner) -> ItemList:
    scanner.expect("{", "an item list in braces")
    sets = [_item_set(scanner)]
    while scanner.accept(","):
        sets.append(_item_set(scanner))
    scanner.expect("}", "',' or '}'")
    if len(kinds := sorted({ITEM_NAMES[item_set.type] for item_set in sets})) > 1:
        raise InputError(f"the item list mixes {' and '.join(kinds)}; use one kind of item")
    return tuple(sets)


def _item_set(scanner: Scanner) -> ItemSet:
    is_list = scanner.accept("(")
    patterns = [scanner.pattern()]
    while is_list and scanner.accept(","):
        patterns.append(scanner.pattern())
    if is_list:
        scanner.expect(")", "',' or ')'")
    found = ItemSet("h", tuple(patterns))
    if not scanner.accept("."):
        return found
    if scanner.accept("transp"):
        return found._replace(type="t")
    scanner.expect("state", "transP or state (quote a name that has a dot)")
    found = found._replace(type="s", states=_ranges(scanner))
    if not scanner.accept("."):
        return found
    if scanner.accept("weights"):
        return found._replace(type="w")
    if scanner.accept("dur"):
        raise InputError("duration models (dur) are not supported")
    if scanner.accept("stream"):
        found = found._replace(streams=_ranges(scanner))
        scanner.expect(".", "'.mix'")
    scanner.expect("mix", "mix, stream or weights")
    if not scanner.accept("["):
        return found._replace(type="p")
    found = found._replace(type="m", components=_ranges(scanner, is_open=True))
    if not scanner.accept("."):
        return found
    if scanner.accept("mean"):
        return found._replace(type="u")
    scanner.expect("cov", "mean or cov")
    return found._replace(type="v")


def _ranges(scanner: Scanner, is_open: bool = False) -> Ranges:
    if not is_open:
        scanner.expect("[")
    ranges: list[tuple[int, int]] = []
    while not ranges or scanner.accept(","):
        first = int(scanner.take(NUMBER, "an index"))
        last = int(scanner.take(NUMBER, "an index")) if scanner.accept("-") else first
        if last < first:
            raise InputError(f"the range {first}-{last} runs backwards")
        ranges.append((first, last))
    scanner.expect("]", "',' or ']'")
    return tuple(ranges)


def _within(numbers: Indices, ranges: Ranges) -> Mask:
    inside = np.zeros(len(numbers), bool)
    for first, last in ranges:
        inside |= (first <= numbers) & (numbers <= last)
    return inside


def _backwards(starts: Indices, parents: Indices, ranges: Ranges, first_number: int) -> Indices:
    """Each parent's children with these numbers, from the last to the first as in HTK."""
    sizes = starts[parents + 1] - starts[parents]
    positions = np.repeat(sizes - 1, sizes) - spans(np.zeros_like(sizes), sizes)
    children = indices(np.repeat(starts[parents], sizes) + positions)
    return children[_within(positions + first_number, ranges)]


class ItemFinder:
    """Answers many item lists on one set. `following` keeps what an edit left valid."""

    def __init__(self, models: ModelSet, names: NameIndex | None = None) -> None:
        self.models = models
        self.names = names or NameIndex(models.logical)

    def following(self, edited: ModelSet) -> ItemFinder:
        finder = ItemFinder(edited, self.names if edited.logical is self.models.logical else None)
        if edited.hmms is self.models.hmms:
            finder.__dict__ = self.__dict__ | finder.__dict__
        return finder

    @cached_property
    def slot_starts(self) -> Indices:
        return slot_starts(self.models)

    @cached_property
    def slot_state(self) -> Indices:
        return pointers(self.models, "s")

    def logical_names(self, item_set: ItemSet) -> list[str]:
        return [name for pattern in item_set.patterns for name in self.names.matching(pattern)]

    def find(self, item_list: ItemList) -> Items:
        type = item_list[0].type
        owners = distinct(np.concatenate([self._owners(item_set) for item_set in item_list]))
        if type == "v" and (is_full := self.models.gaussian_variance[owners] == ABSENT).any():
            if not is_full.all():
                raise InputError("the item list mixes diagonal and full covariances")
            type = "i"
        return Items(type, owners)

    def _owners(self, item_set: ItemSet) -> Indices:
        models, type = self.models, item_set.type
        hmms = indices([models.logical[name] for name in self.logical_names(item_set)])
        if type in "ht":
            return hmms
        slots = _backwards(self.slot_starts, hmms, item_set.states, first_number=2)
        if type == "s":
            return slots
        states = distinct(self.slot_state[slots])
        if type == "w":
            return states
        mixtures = mixtures_of(models, states)
        mixtures = mixtures[_within(mixtures % models.n_streams + 1, item_set.streams)]
        if type == "p":
            return mixtures
        if models.is_discrete:
            raise InputError(f"discrete models have no {ITEM_NAMES[type]}")
        components = _backwards(models.mixture_start, mixtures, item_set.components, first_number=1)
        return components if type == "m" else models.component_gaussian[components]
