"""Models that have their shape, and are still to be trained."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from pyhmmk.corpus.moments import frame_moments
from pyhmmk.model.arrays import Floats
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import Macro, ModelSet
from pyhmmk.model.topology import prototypes


def flat_models(n_states: Mapping[str, int], kind: ParameterKind, frames: Floats) -> ModelSet:
    """Every state has one Gaussian, which fits the frames as a whole."""
    models = prototypes({name: (n, 1) for name, n in n_states.items()}, kind, [frames.shape[1]])
    moments = frame_moments(frames)
    models.means[:], models.variances[:] = moments.mean, moments.safe_variance
    return models


def with_named_transitions(models: ModelSet) -> ModelSet:
    """Clones share what has a name, so all of a phone's triphones get one transition matrix."""
    named = (Macro("t", f"T_{hmm.name}", hmm.transition, "") for hmm in models.hmms)
    return replace(models, macros=(*named, *models.macros))
