"""What a net learns to predict: classes of states, and how often each occurs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyhmmk.decode.forced import Transcribed
from pyhmmk.graph.denominator import state_phones
from pyhmmk.model.arrays import Floats, Indices, Integers
from pyhmmk.model.model_set import ModelSet
from pyhmmk.train.ml.distributions import transition_rows, with_transitions

LEAST_UNTAKEN_TRANSITION = 0.01  # an arc that no alignment took stays possible


def state_classes(models: ModelSet, targets: str) -> Indices:
    """Senones are the states themselves. A monophone state joins a phone's states at one place."""
    if targets == "senones":
        return np.arange(models.n_states, dtype=np.int32)
    places = np.zeros(models.n_states, np.int32)
    for hmm in models.hmms:
        places[list(hmm.states)] = range(len(hmm.states))
    pairs = state_phones(models) * (places.max() + 1) + places
    return np.unique(pairs, return_inverse=True)[1].astype(np.int32)


def state_names(models: ModelSet) -> list[str]:
    """A state's macro name, or else its model and place as in HHEd's item lists."""
    names = {
        state: f"{hmm.name}.state[{place}]"
        for hmm in models.hmms
        for place, state in enumerate(hmm.states, 2)
    }
    names |= {macro.entry: macro.name for macro in models.macros if macro.type == "s"}
    return [names[state] for state in range(models.n_states)]


def log_priors(alignments: Sequence[Integers], state_class: Indices) -> Floats:
    """A class with no frames gets the largest prior, so that dividing by it cannot favour it."""
    counts = np.zeros(state_class.max() + 1)
    for states in alignments:
        counts += np.bincount(state_class[states], minlength=len(counts))
    return np.log(np.where(counts > 0, counts, counts.max()) / counts.sum()).astype(np.float32)


def with_counted_transitions(models: ModelSet, data: Transcribed) -> ModelSet:
    rows = transition_rows(models, keep_free_ending=True)
    floors = np.minimum(LEAST_UNTAKEN_TRANSITION, rows.probabilities)
    return with_transitions(models, rows.proportional(data.transition_counts, floors))
