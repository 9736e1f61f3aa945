"""Maximum-likelihood models from prototypes: what `HInit --all` and `HRest --all` do."""

from __future__ import annotations

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.model.arrays import Indices
from pyhmmk.model.model_set import ModelSet
from pyhmmk.train.ml.reestimate import reestimate
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.initialise import N_VITERBI_ITERATIONS, initialise


def train_from_scratch(
    models: ModelSet,
    corpus: Corpus,
    hmms: Indices,
    update: MlUpdate,
    max_iterations: int = 20,
    tolerance: float = 1e-4,
) -> tuple[ModelSet, list[float]]:
    """The models, and the mean log likelihood before each Baum-Welch iteration."""
    models = initialise(models, corpus, hmms, update)
    for step in reestimate(
        models, corpus, hmms, update, viterbi=True, max_iterations=N_VITERBI_ITERATIONS
    ):
        models = step.models
    history = []
    for step in reestimate(
        models, corpus, hmms, update, max_iterations=max_iterations, tolerance=tolerance
    ):
        models = step.models
        history.append(step.log_likelihood)
    return models, history
