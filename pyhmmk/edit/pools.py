"""What the edits share: following, redirecting and copying the entries of a set's pools.

An *owner* is a place that points at an entry. Edits only add entries, so indices stay valid;
`selection.compacted` drops those that have fallen out of use.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.model.arrays import Indices, starts_of
from pyhmmk.model.model_set import ABSENT, Hmm, Macro, ModelSet
from pyhmmk.model.selection import POINTERS, VALUES

POINTER_FIELD = {type: field for field, type in POINTERS.items()}
GAUSSIAN_PARTS = "uvi"


def indices(values: ArrayLike) -> Indices:
    return np.asarray(values, np.int32)


def spans(firsts: Indices, sizes: Indices) -> Indices:
    """The ranges [first, first + size), end to end."""
    return indices(np.repeat(firsts - starts_of(sizes)[:-1], sizes) + np.arange(sizes.sum()))


def distinct(values: Indices) -> Indices:
    """Without repeats, in the order of first appearance."""
    return values[np.sort(np.unique(values, return_index=True)[1])]


def slot_starts(models: ModelSet) -> Indices:
    """A slot is one emitting position of one HMM. These are each HMM's first, and the end."""
    return starts_of([len(hmm.states) for hmm in models.hmms])


def mixtures_of(models: ModelSet, states: Indices) -> Indices:
    return indices(states[:, None] * models.n_streams + np.arange(models.n_streams)).ravel()


def components_of(models: ModelSet, mixtures: Indices) -> Indices:
    firsts = models.mixture_start[mixtures]
    return spans(firsts, models.mixture_start[mixtures + 1] - firsts)


def pointers(models: ModelSet, type: str) -> Indices:
    """A copy of each owner's entry. Slots own states, and HMMs transition matrices."""
    if type == "s":
        return np.fromiter(chain.from_iterable(hmm.states for hmm in models.hmms), np.int32)
    if type == "t":
        return indices([hmm.transition for hmm in models.hmms])
    return np.array(getattr(models, POINTER_FIELD[type]), np.int32)


def with_pointers(models: ModelSet, type: str, entries: Indices) -> ModelSet:
    if type not in "st":
        changed: dict[str, Any] = {POINTER_FIELD[type]: entries}
        return replace(models, **changed)
    flat = entries.tolist()
    if type == "t":
        hmms = (Hmm(hmm.name, hmm.states, t) for hmm, t in zip(models.hmms, flat, strict=True))
    else:
        firsts = slot_starts(models).tolist()
        hmms = (
            Hmm(hmm.name, tuple(flat[first : first + len(hmm.states)]), hmm.transition)
            for hmm, first in zip(models.hmms, firsts, strict=False)
        )
    return replace(models, hmms=tuple(hmms))


def named_entries(macros: Iterable[Macro], type: str) -> list[int]:
    return [macro.entry for macro in macros if macro.type == type]


def appended(models: ModelSet, **rows: ArrayLike) -> ModelSet:
    """Add rows to the arrays of these names."""
    longer: dict[str, Any] = {}
    for field, added in rows.items():
        old = getattr(models, field)
        longer[field] = np.concatenate([old, np.asarray(added, old.dtype)])
    return replace(models, **longer, stored_gconsts=None)


def copied(models: ModelSet, type: str, entries: Indices) -> tuple[ModelSet, Indices]:
    """Add a copy of each entry, with copies of those of its parts that are not macros."""
    added: dict[str, ArrayLike]
    if type == "t":
        first = len(models.transitions)
        matrices = (models.transitions[entry] for entry in entries.tolist())
        models = replace(models, transitions=(*models.transitions, *matrices))
        return models, indices(first + np.arange(len(entries)))
    if type == "s":
        first, mixtures = models.n_states, mixtures_of(models, entries)
        components = components_of(models, mixtures)
        ends = models.mixture_start[-1] + np.cumsum(np.diff(models.mixture_start)[mixtures])
        added = {"mixture_start": ends, "component_weight": models.component_weight[components]}
        parts = {"m": components, "w": entries}
    elif type == "m":
        first, added, parts = models.n_gaussians, {}, dict.fromkeys(GAUSSIAN_PARTS, entries)
    else:
        first, parts = len(getattr(models, VALUES[type][0])), {}
        added = {field: getattr(models, field)[entries] for field in VALUES[type]}
    for part, owners in parts.items():
        field = POINTER_FIELD[part]
        models, added[field] = unshared(models, part, getattr(models, field)[owners])
    return appended(models, **added), indices(first + np.arange(len(entries)))


def unshared(models: ModelSet, type: str, entries: Indices) -> tuple[ModelSet, Indices]:
    """What a copy of these entries' owners points at: the same macros, and copies of the rest."""
    is_private = ~np.isin(entries, [ABSENT, *named_entries(models.macros, type)])
    entries = entries.copy()
    models, entries[is_private] = copied(models, type, entries[is_private])
    return models, entries


def with_diagonal_gaussians(
    models: ModelSet, means: ArrayLike, variances: ArrayLike, widths: Indices
) -> tuple[ModelSet, Indices]:
    """Add untied Gaussians, from padded rows. Also gives their numbers."""
    numbers = indices(np.arange(len(widths)))
    return appended(
        models,
        means=means,
        mean_widths=widths,
        variances=variances,
        variance_widths=widths,
        gaussian_mean=len(models.means) + numbers,
        gaussian_variance=len(models.variances) + numbers,
        gaussian_precision=np.full_like(numbers, ABSENT),
    ), models.n_gaussians + numbers


def with_hmms(models: ModelSet, hmms: Mapping[str, Hmm], physical: Mapping[str, str]) -> ModelSet:
    """A set with only these HMMs. `physical` gives one of their names for each logical name."""
    entries = {name: entry for entry, name in enumerate(hmms)}
    sources = {macro.name: macro.source for macro in models.macros if macro.type == "h"}
    return replace(
        models,
        hmms=tuple(Hmm(name, hmm.states, hmm.transition) for name, hmm in hmms.items()),
        logical={name: entries[hmm] for name, hmm in physical.items()},
        macros=(
            *(macro for macro in models.macros if macro.type != "h"),
            *(Macro("h", name, entry, sources.get(name, "")) for name, entry in entries.items()),
        ),
    )
