"""Edits that change which models a set has."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pyhmmk.edit.model_names import htk_order
from pyhmmk.edit.models.tying import with_macros, without_unused
from pyhmmk.edit.pools import (
    POINTER_FIELD,
    copied,
    indices,
    named_entries,
    pointers,
    unshared,
    with_hmms,
    with_pointers,
)
from pyhmmk.errors import InputError, listing
from pyhmmk.graph.contexts import split_name
from pyhmmk.model.arrays import starts_of
from pyhmmk.model.model_set import Hmm, Macro, ModelSet
from pyhmmk.model.selection import used_by

CENTRE = re.compile(r"(?:[^-]*-)?[^+]*")  # a name up to its right context


def clone_models(models: ModelSet, names: Mapping[str, str] | Sequence[str]) -> ModelSet:
    """CL: replace the models in use by a copy for each name, of its namesake or its base phone.

    `names` may map logical to physical names. Copies share macros, and nothing else.
    """
    physical = names if isinstance(names, Mapping) else {name: name for name in names}
    originals: dict[str, Hmm] = {}
    missing = []
    for name, physical_name in physical.items():
        if physical_name in originals:
            continue
        entry = models.logical.get(name, models.logical.get(split_name(name)[1]))
        if entry is None:
            missing.append(name)
        else:
            originals[physical_name] = models.hmms[entry]
    if missing:
        raise InputError(f"there is no model to clone for {listing(missing)}")
    return _with_copies(models, originals, physical)


def make_triphones(models: ModelSet, names: Sequence[str]) -> ModelSet:
    """MT: replace biphones by triphones. X-Y+Z is Y+Z with the first state of X-Y."""
    originals: dict[str, Hmm] = {}
    physical: dict[str, str] = {}
    by_parents: dict[tuple[int, int], str] = {}
    for name in sorted(names, key=htk_order):
        left, centre, right = split_name(name)
        parents = (f"{left}-{centre}", f"{centre}+{right}") if left and right else (name, name)
        if missing := [parent for parent in parents if parent not in models.logical]:
            raise InputError(f"there is no model {missing[0]}, which {name} is made from")
        start, rest = (models.logical[parent] for parent in parents)
        physical[name] = by_parents.setdefault((start, rest), name)
        states = models.hmms[start].states[:1] + models.hmms[rest].states[1:]
        originals[physical[name]] = models.hmms[rest]._replace(states=states)
    return _with_copies(models, originals, {name: physical[name] for name in names})


def compact_models(models: ModelSet) -> ModelSet:
    """CO: keep one of each group of models with the same parameters, tied in the same way."""
    in_use = sorted(set(models.logical.values()), key=lambda h: htk_order(models.hmms[h].name))
    state_keys = _state_keys(models)
    first_with: dict[object, int] = {}
    kept = {}
    for entry in in_use:
        _, states, transition = models.hmms[entry]
        kept[entry] = first_with.setdefault((transition, *(state_keys[s] for s in states)), entry)
    return _with_in_use(
        models,
        {models.hmms[entry].name: models.hmms[entry] for entry in sorted(first_with.values())},
        {name: models.hmms[kept[entry]].name for name, entry in models.logical.items()},
    )


def _state_keys(models: ModelSet) -> list[object]:
    """Equal for states whose weights are equal and whose means and covariances are all shared."""
    keys: list[object] = list(range(models.n_states))
    if models.is_discrete:
        return keys
    parts = np.c_[models.gaussian_mean, models.gaussian_variance, models.gaussian_precision]
    rows = np.c_[parts[models.component_gaussian], models.component_weight]
    means = models.gaussian_mean[models.component_gaussian]
    starts = models.mixture_start[:: models.n_streams]
    for state in np.flatnonzero(np.bincount(means)[means[starts[:-1]]] > 1).tolist():
        stream_weights = models.stream_weights[models.state_stream_weights[state] :][:1]
        weights = stream_weights.tobytes() if models.state_stream_weights[state] >= 0 else b""
        keys[state] = rows[starts[state] : starts[state + 1]].tobytes(), weights
    return keys


def tie_hmms(models: ModelSet, name: str, hmms: Sequence[int]) -> ModelSet:
    """TI on whole models: the last of them, renamed, stands for all."""
    tied = set(hmms)
    kept = {models.hmms[h].name: models.hmms[h] for h in models.logical.values() if h not in tied}
    if any(hmm.name == name and entry not in tied for entry, hmm in enumerate(models.hmms)):
        raise InputError(f"there is a model {name} already; choose another name")
    physical = {n: name if h in tied else models.hmms[h].name for n, h in models.logical.items()}
    return _with_in_use(models, kept | {name: models.hmms[hmms[-1]]}, physical)


def without_aliases(models: ModelSet) -> ModelSet:
    """Use each physical model under its own name alone."""
    return replace(models, logical={models.hmms[h].name: h for h in models.logical.values()})


def duplicate_models(models: ModelSet, types: str, suffixes: Sequence[str]) -> ModelSet:
    """DP: add a copy of the models for each suffix, which follows their base phones.

    Macros of these types are copied too, with the suffix; the others are shared by all.
    """
    in_use = list(dict.fromkeys(models.logical.values()))
    logical, used = models.logical, used_by(models, in_use)
    doubled = [m for m in models.macros if m.type in types and used[m.type][m.entry]]
    for suffix in suffixes:
        models, moved = _with_macros_copied(models, doubled, suffix)
        first = {type: len(pointers(models, type)) for type in POINTER_FIELD}
        models, copies = _copies(models, [models.hmms[entry] for entry in in_use])
        models = _redirected(models, first, moved)
        hmms = [
            Hmm(
                _suffixed(hmm.name, suffix),
                tuple(moved["s"].get(state, state) for state in hmm.states),
                moved["t"].get(hmm.transition, hmm.transition),
            )
            for hmm in copies
        ]
        place = {old: new for new, old in enumerate(in_use, len(models.hmms))}
        names = {_suffixed(name, suffix): place[entry] for name, entry in logical.items()}
        if taken := sorted(names.keys() & models.logical.keys()):
            raise InputError(f"there is a model {taken[0]} already; choose another suffix")
        macros = [Macro("h", hmm.name, at, "") for at, hmm in enumerate(hmms, len(models.hmms))]
        models = replace(models, hmms=(*models.hmms, *hmms), logical=models.logical | names)
        models = with_macros(models, macros)
    return models


def _with_macros_copied(
    models: ModelSet, macros: Sequence[Macro], suffix: str
) -> tuple[ModelSet, dict[str, dict[int, int]]]:
    """Also gives, by type, the new entry for each old one."""
    moved: dict[str, dict[int, int]] = {}
    first = {type: len(pointers(models, type)) for type in POINTER_FIELD}
    for type in "uviwmst":
        entries = named_entries(macros, type)
        models, made = copied(models, type, indices(entries))
        moved[type] = dict(zip(entries, made.tolist(), strict=True))
    added = [Macro(m.type, m.name + suffix, moved[m.type][m.entry], "") for m in macros]
    return with_macros(_redirected(models, first, moved), added), moved


def _redirected(
    models: ModelSet, first_owner: dict[str, int], moved: dict[str, dict[int, int]]
) -> ModelSet:
    for type, first in first_owner.items():
        entries = pointers(models, type)
        entries[first:] = [moved[type].get(entry, entry) for entry in entries[first:].tolist()]
        models = with_pointers(models, type, entries)
    return models


def _suffixed(name: str, suffix: str) -> str:
    return CENTRE.sub(lambda centre: centre[0] + suffix, name, count=1)


def _copies(models: ModelSet, hmms: Sequence[Hmm]) -> tuple[ModelSet, list[Hmm]]:
    models, states = unshared(models, "s", indices([s for hmm in hmms for s in hmm.states]))
    models, transitions = unshared(models, "t", indices([hmm.transition for hmm in hmms]))
    flat, starts = states.tolist(), starts_of([len(hmm.states) for hmm in hmms]).tolist()
    return models, [
        Hmm(hmm.name, tuple(flat[starts[at] : starts[at + 1]]), transition)
        for at, (hmm, transition) in enumerate(zip(hmms, transitions.tolist(), strict=True))
    ]


def _with_copies(
    models: ModelSet, originals: dict[str, Hmm], physical: Mapping[str, str]
) -> ModelSet:
    models, copies = _copies(models, list(originals.values()))
    return _with_in_use(models, dict(zip(originals, copies, strict=True)), physical)


def _with_in_use(models: ModelSet, hmms: dict[str, Hmm], physical: Mapping[str, str]) -> ModelSet:
    """Put these HMMs in the place of those in use. Macros that only those used are dropped."""
    in_use = set(models.logical.values())
    unlisted = {h.name: h for at, h in enumerate(models.hmms) if at not in in_use}
    every = hmms | {name: hmm for name, hmm in unlisted.items() if name not in hmms}
    used = {t: set(np.flatnonzero(mask).tolist()) for t, mask in used_by(models, in_use).items()}
    return without_unused(with_hmms(models, every, physical), used)
