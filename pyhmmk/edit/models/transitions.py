"""Adding and removing transitions. States are numbered from 1, the entry state."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from pyhmmk.errors import InputError
from pyhmmk.model.model_set import ModelSet


def set_transition(
    models: ModelSet, hmms: Iterable[int], source: int, target: int, probability: float
) -> ModelSet:
    """AT, or RT with a probability of 0. The rest of the row is scaled to make up 1.

    A tied matrix changes for all its users.
    """
    if not 0 <= probability <= 1:
        raise InputError(f"a probability lies between 0 and 1, not {probability:g}")
    transitions = list(models.transitions)
    for entry, name in {models.hmms[h].transition: models.hmms[h].name for h in hmms}.items():
        matrix = transitions[entry] = transitions[entry].copy()
        if not (1 <= source < len(matrix) and 2 <= target <= len(matrix)):
            raise InputError(
                f"{name} has states 1 to {len(matrix)}, so no transition can lead from "
                f"{source} to {target}"
            )
        row = matrix[source - 1]
        row[target - 1] = 0
        if rest := row.sum():
            row *= (1 - probability) / rest
        elif probability == 0:
            raise InputError(f"state {source} of {name} would have no transition left")
        row[target - 1] = probability if rest else 1
    return replace(models, transitions=tuple(transitions))
