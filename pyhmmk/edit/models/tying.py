"""Tying and untying."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyhmmk.edit.model_names import htk_order
from pyhmmk.edit.models.items import ITEM_NAMES, Items
from pyhmmk.edit.pools import (
    appended,
    copied,
    distinct,
    indices,
    named_entries,
    pointers,
    with_pointers,
)
from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.model_set import ABSENT, MIN_WEIGHT, Macro, ModelSet
from pyhmmk.model.selection import VALUES, used_by

DEFUNCT_PENALTY = -1e10


class UnequalSizesError(InputError):
    def __init__(self, type: str, name: str) -> None:
        super().__init__(f"the {ITEM_NAMES[type]} to be tied as {name} differ in size")
        self.name = name


def typicality(models: ModelSet) -> Doubles:
    """Per state: highest for broad Gaussians in the first stream, with none of them defunct."""
    scores = np.zeros(len(models.component_weight))
    if not models.is_discrete:
        scores = models.gaussian_constants()[models.component_gaussian]
    scores[models.component_weight <= MIN_WEIGHT] = DEFUNCT_PENALTY
    totals = np.bincount(models.component_mixture, scores)
    return np.asarray(totals[:: models.n_streams], np.float64)


def tie(models: ModelSet, ties: Sequence[tuple[str, Items]]) -> ModelSet:
    """TI: make each list's owners share one entry, under a macro name. All are of one type.

    States share the most typical, means their average, variances their maximum, and the rest the
    first. Owners that are not listed keep what they had.
    """
    if not (ties := [(name, items) for name, items in ties if len(items.owners)]):
        return models
    type = ties[0][1].type
    if type in "hp" or any(items.type != type for _, items in ties):
        raise ValueError("tie takes items of one type; see tie_hmms and tie_mixtures for h and p")
    if type == "w":
        models = _with_stream_weights(models, np.concatenate([items.owners for _, items in ties]))
    entries, sizes = pointers(models, type), _entry_sizes(models, type)
    scores = typicality(models) if type == "s" else np.zeros(len(sizes))
    if type in "uv":  # each tie makes a new vector
        models, made = copied(models, type, indices([entries[i.owners[0]] for _, i in ties]))
        values, sizes = getattr(models, VALUES[type][0]), _entry_sizes(models, type)
    macros = []
    for number, (name, items) in enumerate(ties):
        tied = entries[items.owners]
        if (sizes[tied] != sizes[tied[0]]).any():
            raise UnequalSizesError(type, name)
        if type in "uv":
            shared, rows = made[number], values[tied]
            values[shared] = rows.mean(0, np.float64) if type == "u" else rows.max(0)
        else:
            shared = tied[scores[tied].argmax()]
        entries[items.owners] = shared
        macros.append(Macro(type, name, int(shared), ""))
    return _preferred_names_first(with_macros(with_pointers(models, type, entries), macros), type)


def _preferred_names_first(models: ModelSet, type: str) -> ModelSet:
    """An entry with several names is referred to by the first; make that the one HTK uses."""
    places: dict[int, list[int]] = {}
    macros = list(models.macros)
    for at, macro in enumerate(macros):
        if macro.type == type:
            places.setdefault(macro.entry, []).append(at)
    for first, *others in places.values():
        if others:
            best = max([first, *others], key=lambda at: htk_order(macros[at].name))
            macros[first], macros[best] = macros[best], macros[first]
    return replace(models, macros=tuple(macros))


def untie(models: ModelSet, items: Items) -> ModelSet:
    """UT: give each owner a copy of its own. A macro that is left without a user goes."""
    type, entries = items.type, pointers(models, items.type)
    owners = items.owners[entries[items.owners] != ABSENT]
    left = set(entries[owners].tolist())
    models, entries[owners] = copied(models, type, entries[owners])
    models = with_pointers(models, type, entries)
    return without_unused(models, {type: left})


def make_macros(models: ModelSet, stem: str, items: Items) -> ModelSet:
    """MM: name the items stem1, stem2 and so on, so that clones share them."""
    if items.type == "w":
        models = _with_stream_weights(models, items.owners)
    entries = distinct(pointers(models, items.type)[items.owners])
    entries = entries[~np.isin(entries, named_entries(models.macros, items.type))]
    numbered = enumerate(entries.tolist(), 1)
    return with_macros(models, [Macro(items.type, f"{stem}{n}", e, "") for n, e in numbered])


def without_unused(models: ModelSet, candidates: dict[str, set[int]]) -> ModelSet:
    """Drop the macros of those of these entries, by type, that no HMM uses."""
    in_use = used_by(models, range(len(models.hmms)))
    kept = (
        macro
        for macro in models.macros
        if macro.entry not in candidates.get(macro.type, ()) or in_use[macro.type][macro.entry]
    )
    return replace(models, macros=tuple(kept))


def _with_stream_weights(models: ModelSet, states: Indices) -> ModelSet:
    """Spell out the weights of 1 that these states may leave unsaid."""
    entries = pointers(models, "w")
    lacking = distinct(states[entries[states] == ABSENT])
    entries[lacking] = len(models.stream_weights) + np.arange(len(lacking))
    models = appended(models, stream_weights=np.ones((len(lacking), models.n_streams)))
    return with_pointers(models, "w", entries)


def _entry_sizes(models: ModelSet, type: str) -> Indices:
    if type == "t":
        return indices([len(matrix) for matrix in models.transitions])
    if type == "m":
        return models.mean_widths[models.gaussian_mean]
    if type in "sw":
        return np.zeros(models.n_states if type == "s" else len(models.stream_weights), np.int32)
    return indices(getattr(models, VALUES[type][1]))


def with_macros(models: ModelSet, added: Sequence[Macro]) -> ModelSet:
    taken = {(macro.type, macro.name) for macro in models.macros}
    for type, name, _, _ in added:
        claim(taken, type, name)
    return replace(models, macros=(*models.macros, *added))


def claim(taken: set[tuple[str, str]], type: str, name: str) -> None:
    if (type, name) in taken:
        raise InputError(f"there is a macro ~{type} {name} already; choose another name")
    taken.add((type, name))
