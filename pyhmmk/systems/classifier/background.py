"""One HMM for all classes, whose states cut each sequence into comparable parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.moments import moments
from pyhmmk.decode.states import state_paths
from pyhmmk.features.views import Frames, View, candidate_views
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.topology import prototypes
from pyhmmk.systems.classifier.examples import USER, Examples, centred_corpus
from pyhmmk.train.floors import default_floors
from pyhmmk.train.ml.reestimate import reestimate
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.initialise import initialise

N_STATES, N_ITERATIONS, MOST_SAMPLES = 8, 4, 500
VARIANCE_FLOOR = 0.3  # a state must hold the frames of every class


class Background(NamedTuple):
    models: ModelSet
    view: View
    offset: Doubles

    @classmethod
    def trained(cls, sequences: Sequence[Frames]) -> Background:
        sample = sequences[:: len(sequences) // MOST_SAMPLES + 1]
        views = candidate_views(sample[0].shape[1], float(np.median(list(map(len, sample)))))
        view = max(views, key=lambda view: (len(view.curvatures), len(view.slopes)))
        hmms = np.zeros(len(sample), np.int32)
        corpus, _, offset, _ = Examples(
            sample, ["all"], hmms, np.ones(len(sample)), workers=1
        ).viewed(view)
        models = prototypes({"all": (N_STATES, 1)}, USER, [corpus.width])
        floors = default_floors(models, moments(corpus).safe_variance, fraction=VARIANCE_FLOOR)
        models = initialise(models, corpus, hmms, update := MlUpdate(floors))
        for step in reestimate(
            models, corpus, hmms, update, viterbi=True, max_iterations=N_ITERATIONS
        ):
            models = step.models
        return cls(models, view, offset)

    def states(self, sequences: Sequence[Frames]) -> list[Indices]:
        corpus = centred_corpus(self.view.apply(sequences), self.offset, USER, 1)
        kept = [frames for batch in corpus.batches() for frames in batch.sequences()]
        paths = state_paths(self.models, 0, kept)
        if self.view.step == 1:
            return paths
        pairs = zip(paths, sequences, strict=True)
        return [path[np.arange(len(frames)) // self.view.step] for path, frames in pairs]
