"""Tying and untying."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyhmmk.edit.models.pools import indices, log_determinants, pointers, with_pointers
from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.model_set import MIN_WEIGHT, Macro, ModelSet

DEFUNCT_PENALTY = -1e10


def typicality(models: ModelSet) -> Doubles:
    """Per state: highest for broad Gaussians in the first stream, with none of them defunct."""
    scores = np.zeros(len(models.component_weight))
    if not models.is_discrete:
        constant = models.stream_widths[0] * np.log(2 * np.pi)
        scores = log_determinants(models)[models.component_gaussian] + constant
    scores[models.component_weight <= MIN_WEIGHT] = DEFUNCT_PENALTY
    totals = np.bincount(models.component_mixture, scores)
    return np.asarray(totals[:: models.n_streams], np.float64)


def tie_states(models: ModelSet, groups: Sequence[Sequence[int]], names: Sequence[str]) -> ModelSet:
    """Replace each group of states, in every HMM, by its most typical one, and name that.

    State indices stay valid: the states that fall out of use remain until `compacted`.
    """
    scores, chosen = typicality(models), indices(np.arange(models.n_states))
    is_tied = np.zeros(models.n_states, bool)
    added = []
    for group, name in zip(map(indices, groups), names, strict=True):
        chosen[group] = typical = int(group[scores[group].argmax()])
        is_tied[group] = True
        added.append(Macro("s", name, typical, ""))
    kept = [macro for macro in models.macros if macro.type != "s" or not is_tied[macro.entry]]
    models = with_pointers(models, "s", chosen[pointers(models, "s")])
    return with_macros(replace(models, macros=tuple(kept)), added)


def with_macros(models: ModelSet, added: Sequence[Macro]) -> ModelSet:
    taken = {(macro.type, macro.name) for macro in models.macros}
    for type, name, _, _ in added:
        if (type, name) in taken:
            raise InputError(f"there is a macro ~{type} {name} already; choose another name")
        taken.add((type, name))
    return replace(models, macros=(*models.macros, *added))
