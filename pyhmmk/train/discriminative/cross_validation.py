"""Choosing the margin's lambda on the training set."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.decode.classify import Classifier, class_numbers
from pyhmmk.errors import InputError, listing
from pyhmmk.train.discriminative.ascent import AscentSettings
from pyhmmk.train.discriminative.classes import train_discriminatively, with_lambda
from pyhmmk.train.floors import Floors
from pyhmmk.train.folds import held_out_folds
from pyhmmk.train.ml.reestimate import reestimate
from pyhmmk.train.ml.update import MlUpdate

N_FOLDS = 3
N_REFITS = 4
# Multiples of the default, which comes first so that it wins a tie.
LAMBDA_FACTORS = (1.0, 0.5, 2.0, 0.25, 4.0)


class Trial(NamedTuple):
    lambda_: float
    accuracy: float


def cross_validate_lambda(
    classifier: Classifier,
    corpus: Corpus,
    floors: Floors,
    settings: AscentSettings,
    lambdas: Sequence[float] = (),
) -> list[Trial]:
    """Each lambda's accuracy on folds that it was not trained on."""
    targets = class_numbers(corpus, classifier.classes)
    counts = np.bincount(targets, minlength=len(classifier.classes))
    if rare := [name for name, n in zip(classifier.classes, counts, strict=True) if n < 2]:
        raise InputError(
            f"cross-validation needs two samples of each class; add some, or drop {listing(rare)}"
        )
    default = with_lambda(classifier, corpus, floors, settings).make_criterion(corpus).slope
    lambdas = lambdas or [factor * default for factor in LAMBDA_FACTORS]
    hmms = np.array(list(classifier.models.logical.values()), np.int32)[targets]
    n_correct = np.zeros(len(lambdas))
    for is_held in held_out_folds(targets, N_FOLDS):
        training, held_out = corpus.subset(~is_held), corpus.subset(is_held)
        # The given models have seen the held-out fold; refitting makes them forget it.
        refits = reestimate(
            classifier.models, training, hmms[~is_held], MlUpdate(floors), max_iterations=N_REFITS
        )
        start = classifier._replace(models=deque(refits, 1)[0].models)
        for index, lambda_ in enumerate(lambdas):
            steps = train_discriminatively(
                start, training, floors, settings._replace(lambda_=lambda_)
            )
            scores = deque(steps, 1)[0].best.scores(held_out, settings.viterbi)
            n_correct[index] += (scores.argmax(axis=1) == targets[is_held]).sum()
    return [Trial(*pair) for pair in zip(lambdas, (n_correct / len(corpus)).tolist(), strict=True)]
