"""New model sets from the parts of others: renaming, copying, joining and pruning."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.errors import InputError, listing, suggestion
from pyhmmk.model.arrays import Mask, starts_of
from pyhmmk.model.model_set import ABSENT, Hmm, Macro, ModelSet

# By macro type: the arrays with a row for each entry, and the arrays that point at entries.
VALUES = {
    "u": ("means", "mean_widths"),
    "v": ("variances", "variance_widths"),
    "i": ("precisions", "precision_widths"),
    "w": ("stream_weights",),
}
POINTERS = {
    "gaussian_mean": "u",
    "gaussian_variance": "v",
    "gaussian_precision": "i",
    "component_gaussian": "m",
    "state_stream_weights": "w",
}


def renamed_hmm(models: ModelSet, old: str, new: str) -> ModelSet:
    """Rename a physical HMM, its logical namesake and, if it has one, its own file."""
    if (macro := models.macro("h", old)) is None:
        raise InputError(f"there is no model {old}")
    if new == old:
        return models
    if models.macro("h", new) or models.logical.get(new, macro.entry) != macro.entry:
        raise InputError(f"{old} cannot be renamed {new}: there is such a model already")
    macros = [other._replace(name=new) if other is macro else other for other in models.macros]
    if macro.source and macro.source not in models.sources:
        moved = os.path.join(os.path.dirname(macro.source), new)
        macros = [m._replace(source=moved) if m.source == macro.source else m for m in macros]
    return replace(
        models,
        hmms=tuple(hmm._replace(name=new) if hmm.name == old else hmm for hmm in models.hmms),
        logical={
            new if (name, entry) == (old, macro.entry) else name: entry
            for name, entry in models.logical.items()
        },
        macros=tuple(macros),
    )


def replicate(models: ModelSet, logical_name: str, new_names: Sequence[str]) -> ModelSet:
    """A set with one independent copy of a model for each new name.

    Ties within the model hold within each copy, whose macros are named NEWNAME_OLDMACRO. Macros
    that no HMM uses, such as variance floors, are kept once. Nothing has a source.
    """
    if logical_name not in models.logical:
        hint = suggestion(logical_name, models.logical)
        raise InputError(f"there is no model {logical_name}{hint}")
    models = replace(
        models, macros=tuple(macro._replace(source="") for macro in models.macros), sources=()
    )
    in_use = _reached(models, _hmm_roots(models))
    loose = [(m.type, m.entry) for m in models.macros if not in_use[m.type][m.entry]]
    original = _subset(models, _reached(models, [("h", models.logical[logical_name])]))

    def copy(name: str) -> ModelSet:
        macros = tuple(
            macro._replace(name=name if macro.type == "h" else f"{name}_{macro.name}")
            for macro in original.macros
        )
        hmm = original.hmms[0]._replace(name=name)
        return replace(original, hmms=(hmm,), logical={name: 0}, macros=macros)

    return merged([_subset(models, _reached(models, loose)), *map(copy, new_names)])


def used_by(models: ModelSet, hmms: Iterable[int]) -> dict[str, Mask]:
    """By macro type: the pool entries that these HMMs use."""
    return _reached(models, [("h", hmm) for hmm in hmms])


def compacted(models: ModelSet) -> ModelSet:
    """Drop the entries that have no name, and that neither an HMM nor a macro uses."""
    named = [(macro.type, macro.entry) for macro in models.macros]
    return _subset(models, _reached(models, _hmm_roots(models) + named))


def merged(sets: Sequence[ModelSet]) -> ModelSet:
    """Join sets of one kind, whose models have distinct names. Nothing is tied across sets.

    A macro whose name is taken gets a numbered one; if no HMM uses it, it is dropped instead.
    """
    _check_compatible(sets)
    sizes = [_sizes(models) for models in sets]
    starts = {type: np.cumsum([0, *(size[type] for size in sizes)]).tolist() for type in sizes[0]}
    arrays: dict[str, Any] = {
        field: np.concatenate([getattr(models, field) for models in sets])
        for fields in (*VALUES.values(), ["component_weight"], POINTERS)
        for field in fields
    }
    for field, type in POINTERS.items():
        offsets = np.repeat(starts[type][:-1], [len(getattr(models, field)) for models in sets])
        arrays[field] += np.where(arrays[field] == ABSENT, 0, offsets).astype(np.int32)
    hmms: list[Hmm] = []
    logical: dict[str, int] = {}
    macros: list[Macro] = []
    for at, models in enumerate(sets):
        first_state, first_transition = starts["s"][at], starts["t"][at]
        hmms += (
            Hmm(name, tuple(first_state + s for s in states), first_transition + transition)
            for name, states, transition in models.hmms
        )
        logical |= {name: starts["h"][at] + entry for name, entry in models.logical.items()}
        macros += (m._replace(entry=starts[m.type][at] + m.entry) for m in models.macros)
    joined = replace(
        sets[0],
        **arrays,
        mixture_start=starts_of(np.concatenate([np.diff(models.mixture_start) for models in sets])),
        transitions=tuple(matrix for models in sets for matrix in models.transitions),
        hmms=tuple(hmms),
        logical=logical,
        macros=tuple(macros),
        sources=tuple(dict.fromkeys(source for models in sets for source in models.sources)),
    )
    return compacted(replace(joined, macros=_distinct_macros(joined)))


def _check_compatible(sets: Sequence[ModelSet]) -> None:
    if not sets:
        raise ValueError("there are no model sets to join")
    shapes = {f"{models.kind} {list(models.stream_widths)}" for models in sets}
    if len(shapes) > 1:
        raise InputError(f"models of different kinds cannot be joined: {listing(sorted(shapes))}")
    if len({models.is_discrete for models in sets if models.n_states}) > 1:
        raise InputError("discrete and Gaussian models cannot be joined")
    names = Counter(
        name for models in sets for name in {*models.logical, *(hmm.name for hmm in models.hmms)}
    )
    if repeated := sorted(name for name, n in names.items() if n > 1):
        raise InputError(f"more than one model is named {listing(repeated)}")


def _distinct_macros(models: ModelSet) -> tuple[Macro, ...]:
    in_use = _reached(models, _hmm_roots(models))
    original_names = {(macro.type, macro.name) for macro in models.macros}
    last_number: dict[tuple[str, str], int] = {}
    distinct = []
    for macro in models.macros:
        key = macro.type, macro.name
        if key not in last_number:
            last_number[key] = 1
            distinct.append(macro)
        elif in_use[macro.type][macro.entry]:
            name = macro.name
            while (macro.type, name) in original_names:
                last_number[key] += 1
                name = f"{macro.name}_{last_number[key]}"
            distinct.append(macro._replace(name=name))
    return tuple(distinct)


def _sizes(models: ModelSet) -> dict[str, int]:
    return {type: len(getattr(models, fields[0])) for type, fields in VALUES.items()} | {
        "m": models.n_gaussians,
        "s": models.n_states,
        "t": len(models.transitions),
        "h": len(models.hmms),
    }


def _hmm_roots(models: ModelSet) -> list[tuple[str, int]]:
    return [("h", entry) for entry in range(len(models.hmms))]


def _components_of(models: ModelSet, states: Mask) -> Mask:
    return states[models.component_mixture // models.n_streams]


def _reached(models: ModelSet, roots: Iterable[tuple[str, int]]) -> dict[str, Mask]:
    """By macro type: the entries that are among the roots, or that the roots use."""
    reached = {type: np.zeros(size, bool) for type, size in _sizes(models).items()}

    def mark(type: str, entries: ArrayLike) -> None:
        indices = np.asarray(entries, np.int32)
        reached[type][indices[indices != ABSENT]] = True

    for type, entry in roots:
        reached[type][entry] = True
    hmms = [models.hmms[entry] for entry in np.flatnonzero(reached["h"])]
    mark("t", [hmm.transition for hmm in hmms])
    mark("s", [state for hmm in hmms for state in hmm.states])
    mark("w", models.state_stream_weights[reached["s"]])
    mark("m", models.component_gaussian[_components_of(models, reached["s"])])
    mark("u", models.gaussian_mean[reached["m"]])
    mark("v", models.gaussian_variance[reached["m"]])
    mark("i", models.gaussian_precision[reached["m"]])
    return reached


def _subset(models: ModelSet, kept: dict[str, Mask]) -> ModelSet:
    """Keep the given entries, which must include all that they use."""
    # The extra last element maps ABSENT to itself.
    moved = {t: np.append(np.cumsum(mask) - 1, ABSENT).astype(np.int32) for t, mask in kept.items()}
    components = _components_of(models, kept["s"])
    owners = {"gaussian": kept["m"], "component": components, "state": kept["s"]}
    arrays = {f: getattr(models, f)[kept[type]] for type, fields in VALUES.items() for f in fields}
    for field, type in POINTERS.items():
        arrays[field] = moved[type][getattr(models, field)[owners[field.split("_")[0]]]]
    states, transitions = moved["s"].tolist(), moved["t"].tolist()
    return replace(
        models,
        **arrays,
        component_weight=models.component_weight[components],
        mixture_start=starts_of(np.diff(models.mixture_start)[kept["s"].repeat(models.n_streams)]),
        transitions=tuple(models.transitions[entry] for entry in np.flatnonzero(kept["t"])),
        hmms=tuple(
            Hmm(hmm.name, tuple(states[s] for s in hmm.states), transitions[hmm.transition])
            for hmm, is_kept in zip(models.hmms, kept["h"], strict=True)
            if is_kept
        ),
        logical={name: int(moved["h"][e]) for name, e in models.logical.items() if kept["h"][e]},
        macros=tuple(
            macro._replace(entry=int(moved[macro.type][macro.entry]))
            for macro in models.macros
            if kept[macro.type][macro.entry]
        ),
    )
