"""HMMs of any speech: one for unknown words, and the filler for what no transcript has."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pyhmmk.align.placing import FILLER
from pyhmmk.errors import InputError
from pyhmmk.graph.transcripts import GENERAL, PAUSE_MODELS
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.model_set import ABSENT, Hmm, Macro, ModelSet
from pyhmmk.model.topology import transition_matrix

GENERAL_COMPONENTS = 256


def with_general_model(models: ModelSet) -> ModelSet:
    """Add a model of any speech: a mixture of Gaussians drawn evenly from the phones' states."""
    if models.is_discrete:
        raise InputError("discrete models cannot be used here; use HVite")
    speech = (hmm for name, hmm in models.logical.items() if name not in (*PAUSE_MODELS, GENERAL))
    states = np.unique([state for hmm in set(speech) for state in models.hmms[hmm].states])
    if not len(states):
        raise InputError("the models are all of pauses; name a folder with models of phones")
    gaussians, weights = [], []
    for stream in range(models.n_streams):
        drawn = np.flatnonzero(
            np.isin(models.component_mixture, states * models.n_streams + stream)
        )
        drawn = drawn[:: -(-len(drawn) // GENERAL_COMPONENTS)]
        gaussians.append(models.component_gaussian[drawn])
        weights.append(models.component_weight[drawn] / models.component_weight[drawn].sum())
    return _with_model(
        models, GENERAL, " general", gaussians, weights, transition_matrix(3, "linear")
    )


def _with_model(
    models: ModelSet,
    name: str,
    physical: str,
    gaussians: list[Indices],
    weights: list[Doubles],
    moves: Doubles,
) -> ModelSet:
    """With an HMM of one new state, which has these components in each stream."""
    ends = models.mixture_start[-1] + np.cumsum([len(mixture) for mixture in weights])
    hmm = Hmm(physical, (models.n_states,) * (len(moves) - 2), len(models.transitions))
    return replace(
        models,
        component_gaussian=np.concatenate([models.component_gaussian, *gaussians]),
        component_weight=np.concatenate([models.component_weight, *weights]),
        mixture_start=np.append(models.mixture_start, ends).astype(np.int32),
        state_stream_weights=np.append(models.state_stream_weights, [ABSENT]).astype(np.int32),
        transitions=(*models.transitions, moves),
        hmms=(*models.hmms, hmm),
        logical=models.logical | {name: len(models.hmms)},
        macros=(*models.macros, Macro("h", hmm.name, len(models.hmms), "")),
    )


def with_filler(models: ModelSet) -> ModelSet:
    """Add FILLER, of one last state. Its Gaussian only holds its place."""
    stay = np.array([[0, 1, 0], [0, 0.999, 0.001], [0, 0, 0]])
    firsts = models.component_gaussian[models.mixture_start[: models.n_streams], None]
    return _with_model(models, FILLER, FILLER, list(firsts), [np.ones(1)] * len(firsts), stay)
