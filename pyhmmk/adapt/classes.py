"""Which Gaussians share a transform: base classes, and regression trees over them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.edit.models.items import ItemFinder, parse_item_list
from pyhmmk.edit.models.scanner import Scanner
from pyhmmk.edit.pools import components_of
from pyhmmk.errors import InputError, blaming
from pyhmmk.formats.masks import matches
from pyhmmk.formats.models.keywords import SET_ID
from pyhmmk.model.arrays import Doubles, Indices, Mask
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.selection import used_by
from pyhmmk.model.transforms import BaseClasses, Linear, RegressionTree, Transform

# The form in which trees list every Gaussian. The general parser would take a hundred times longer.
ONE_COMPONENT = re.compile(r"""([^\s\\.,(){}"'*?]+)\.state\[(\d{1,5})\]\.mix\[(\d{1,5})\]""")


Groups = list[tuple[list[int], list[int]]]


class Classes(NamedTuple):
    name: str
    of_gaussian: Indices
    n_classes: int = 1
    tree: RegressionTree | None = None

    @classmethod
    def single(cls, models: ModelSet) -> Classes:
        return cls("global", np.zeros(models.n_gaussians, np.int32))

    @classmethod
    def of(cls, name: str, listed: BaseClasses, models: ModelSet) -> Classes:
        numbers, finder = np.full(models.n_gaussians, -1, np.int32), ItemFinder(models)
        with blaming(f'~b "{name}"'):
            if not matches(listed.mask, set_id := models.file_options.get(SET_ID, "")):
                raise InputError(f"it is for model sets named {listed.mask}, not {set_id!r}")
            for number, items in enumerate(listed.item_lists):
                gaussians = models.component_gaussian[_components(items, finder)]
                if ((earlier := numbers[gaussians]) >= 0).any():
                    raise InputError(
                        f"classes {earlier.max() + 1} and {number + 1} share Gaussians"
                    )
                numbers[gaussians] = number
            used = used_by(models, list(models.logical.values()))["m"]
            if n_left := (numbers[used] < 0).sum():
                raise InputError(f"{n_left} of the models' Gaussians are in none of its classes")
        return cls(name, np.maximum(numbers, 0), len(listed.item_lists))

    def members(self, bases: Sequence[int]) -> Mask:
        return np.bincount(bases, minlength=self.n_classes).astype(bool)[self.of_gaussian]

    def transform(
        self, kind: str, groups: Groups, linears: Sequence[Linear], parent: str | None
    ) -> Transform:
        """From a matrix for each of the `groups`."""
        linear_of = {base: number for number, (_, users) in enumerate(groups) for base in users}
        details = self.tree is not None, parent, self.n_classes
        return Transform(kind, self.name, tuple(linears), linear_of, *details)

    def groups(self, counts: Doubles, least: float) -> Groups:
        """For each transform, the classes whose frames it is estimated from, and those that use it.

        In a tree, a class takes the lowest node above it that has `least` frames.
        """
        totals = np.bincount(self.of_gaussian, counts, self.n_classes).tolist()
        if not (tree := self.tree):
            return [([base], [base]) for base, total in enumerate(totals) if total > least]
        order, below = [1], {node: list(bases) for node, bases in tree.leaves.items()}
        for node in order:
            order += tree.children.get(node, ())
        groups, left = [], dict(below)  # the classes below a node that have no transform yet
        for node in reversed(order):
            if children := tree.children.get(node):
                below[node], left[node] = (_joined(each, children) for each in (below, left))
            if left[node] and sum(totals[base] for base in below[node]) > least:
                groups.append((below[node], left[node]))
                left[node] = []
        return groups


def _joined(lists: dict[int, list[int]], keys: Sequence[int]) -> list[int]:
    return [item for key in keys for item in lists[key]]


def _components(items: str, finder: ItemFinder) -> Indices:
    models = finder.models
    plain = [ONE_COMPONENT.fullmatch(x.strip()) for x in items[1:-1].split(",")]
    if all(plain):
        starts, found = models.mixture_start.tolist(), list[int]()
        physical = {hmm.name: number for number, hmm in enumerate(models.hmms)}
        for name, state, component in (match.groups() for match in plain if match):
            hmm = models.logical.get(name, physical.get(name))
            states = () if hmm is None else models.hmms[hmm].states
            for tied in states[max(int(state) - 2, 0) : int(state) - 1]:
                mixture = range(starts[tied], starts[tied + 1])
                found += mixture[max(int(component) - 1, 0) : int(component)]
        return np.array(found, np.int32)
    type, owners = finder.find(parse_item_list(Scanner(items)))
    if type not in "mp":
        raise InputError("a class must list components, as in {*.state[2-4].mix[1-12]}")
    return owners if type == "m" else components_of(models, owners)
