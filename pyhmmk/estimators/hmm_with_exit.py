"""An `HMM` that ends by taking its exit runs on the tools' own engine, and scores as they do."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from pyhmmk.corpus.corpus import Batch, Corpus
from pyhmmk.corpus.moments import moments
from pyhmmk.decode.states import state_path, state_posteriors
from pyhmmk.dense.outputs import Values
from pyhmmk.graph.engine import Engine
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.model_set import ModelSet
from pyhmmk.train.floors import LEAST_LIVE_WEIGHT, LEAST_TRANSITION, default_floors
from pyhmmk.train.ml.reestimate import reestimate
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.from_scratch import train_from_scratch

FLAGS = {"transitions": "t", "means": "m", "covariances": "v", "weights": "w"}
AMPLE_FRAMES, START_SHARE = 20_000, 6  # of more, first estimates copy as little as a sixth


def update_for(
    models: ModelSet, corpus: Corpus, fraction: float, fixed: Collection[str]
) -> MlUpdate:
    floors = default_floors(models, moments(corpus).safe_variance, fraction=fraction)
    # The more data, the rarer the events that it can show.
    rare = 0.1 / (int(corpus.lengths.sum()) + models.n_states)
    floors = floors._replace(transition=min(rare, LEAST_TRANSITION))
    if models.is_discrete:
        floors = floors._replace(weight=min(floors.weight, max(rare, LEAST_LIVE_WEIGHT)))
    flags = "".join(flag for name, flag in FLAGS.items() if name not in fixed)
    return MlUpdate(floors, flags, keep_free_ending=False)


def first_estimate(models: ModelSet, corpus: Corpus, update: MlUpdate) -> ModelSet:
    stride = min(max(int(corpus.lengths.sum()) // AMPLE_FRAMES, 1), START_SHARE)
    part = corpus.subset(np.arange(len(corpus)) % stride == 0)
    hmms = np.zeros(len(part), np.int32)
    return train_from_scratch(models, part, hmms, update._replace(flags="tmvw"), 0)[0]


def trained(
    models: ModelSet, corpus: Corpus, update: MlUpdate, max_iterations: int, tolerance: float
) -> tuple[ModelSet, list[float], bool]:
    """Also the log likelihood before each iteration, and whether it converged."""
    history, hmms = [], np.zeros(len(corpus), np.int32)
    tolerance *= float(corpus.lengths.mean())
    for step in reestimate(
        models, corpus, hmms, update, max_iterations=max_iterations, tolerance=tolerance
    ):
        history.append(step.log_likelihood * step.n_used)
    return step.models, history, step.has_converged


def scores(
    models: ModelSet, sequences: Sequence[Values], viterbi: bool, n_threads: int | None
) -> Doubles:
    engine = Engine(models)
    graph = engine.chain([0])

    def of_batch(batch: Batch) -> Doubles:
        trellis = Trellis(engine.scorer, viterbi=viterbi, min_frames=graph.min_frames or 0)
        numbers = np.zeros(len(batch.starts), np.int32)
        return trellis.run([graph], batch.frames, batch.starts, batch.lengths, numbers)

    corpus = Corpus.from_arrays(sequences, workers=n_threads, copies=False)
    return np.concatenate(list(corpus.map(of_batch)))


def per_frame(models: ModelSet, sequences: Sequence[Values], viterbi: bool) -> Values:
    engine, find = Engine(models), state_path if viterbi else state_posteriors
    return np.concatenate([find(engine, 0, frames)[1] for frames in sequences])
