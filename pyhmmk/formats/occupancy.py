"""HERest's statistics file: a line for each physical model, with its states' occupancies."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.errors import InputError, suggestion
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import quote, read_lines, split_names, write_lines
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.model_set import ModelSet


def write_occupancy(
    path: PathLike, models: ModelSet, n_examples: ArrayLike, state_occupancy: ArrayLike
) -> None:
    """`n_examples` is by HMM. A tied state shows its total under every model that uses it."""
    examples, frames = np.asarray(n_examples).tolist(), np.asarray(state_occupancy).tolist()
    lines = []
    for number, entry in enumerate(dict.fromkeys(models.logical.values()), 1):
        name, states, _ = models.hmms[entry]
        counts = "".join(f" {frames[state]:10f}" for state in states)
        lines.append(
            f"{number:4d} {quote(name, always=True):>14} {int(examples[entry]):4d} {counts}"
        )
    write_lines(path, lines)


def read_occupancy(path: PathLike, models: ModelSet) -> Doubles:
    """The frames that each state accounts for; 0 for those of models that the file leaves out."""
    by_name = {hmm.name: entry for entry, hmm in enumerate(models.hmms)} | models.logical
    occupancy = np.zeros(models.n_states)
    rows = [(n, split_names(line)) for n, line in enumerate(read_lines(path), 1) if line.strip()]
    if not rows:
        raise InputError(f"{path}: no statistics; write them with HERest -s")
    for number, words in rows:
        place = f"{path}, line {number}"
        try:
            _, name, _, *rest = words
            _, _, *counts = map(float, (words[0], words[2], *rest))
        except ValueError:
            raise InputError(
                f"{place}: expected a number, a model's name and its counts, as HERest -s writes"
            ) from None
        if name not in by_name:
            raise InputError(
                f"{place}: there is no model {name}{suggestion(name, by_name)}; "
                "use the statistics written with these models"
            )
        states = models.hmms[by_name[name]].states
        if len(counts) != len(states):
            raise InputError(
                f"{place}: {len(counts)} counts, but {name} has {len(states)} emitting states"
            )
        for state, count in zip(states, counts, strict=True):
            if not 0 <= count < math.inf:
                raise InputError(f"{place}: an occupancy must be 0 or more, not {count:g}")
            occupancy[state] = count
    return occupancy
