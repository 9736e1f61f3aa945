"""Large-margin Gaussian mixtures for plain vectors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.moments import moments
from pyhmmk.errors import InputError
from pyhmmk.estimators.parameters import check_positive, check_whole
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.ellipsoids import Ellipsoids
from pyhmmk.model.topology import prototypes
from pyhmmk.train.floors import default_floors
from pyhmmk.train.large_margin.objectives import frame_margin, labelled, train_large_margin
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.from_scratch import train_from_scratch

LEAST_BATCHES = 16  # so that a small set gets enough steps


@dataclass(eq=False, repr=False)
class LargeMarginGMM(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Sha and Saul's classifier: `n_mix` ellipsoids a class, started from EM. It is deterministic.

    It minimises the hinge losses of a unit margin against every other class, plus `alpha` times the
    traces of the precision matrices in whitened units. `loss_curve_` has that per sample and pass.
    """

    n_mix: int = 1
    alpha: float = 1.0
    max_iter: int = 30
    learning_rate: float = 0.02
    batch_size: int = 128

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        vectors, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, targets = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class; a classifier needs two or more")
        for name in ("n_mix", "max_iter", "batch_size"):
            check_whole(name, getattr(self, name))
        check_positive("alpha", self.alpha, or_zero=True)
        check_positive("learning_rate", self.learning_rate)
        self.offset_ = vectors.mean(axis=0)
        frames = (vectors - self.offset_).astype(np.float32)
        classes = np.arange(len(self.classes_), dtype=np.int32)
        corpus = Corpus.from_arrays([frames[targets == number] for number in classes])
        sizes = dict.fromkeys(map(str, classes), (1, self.n_mix))
        models = prototypes(sizes, corpus.kind, [corpus.width], covariance="full")
        data = moments(corpus, full=True)
        update = MlUpdate(default_floors(models, data.safe_variance))
        start = Ellipsoids.from_gaussians(
            train_from_scratch(models, corpus, classes, update)[0], data.mean, data.safe_covariance
        )
        order = np.random.default_rng(0).permutation(len(frames))
        n_batches = max(-(-len(order) // self.batch_size), min(LEAST_BATCHES, len(order)))
        batches = np.array_split(order, n_batches)
        examples = [
            labelled(start, frames[rows], classes[targets[rows]], frame_margin) for rows in batches
        ]
        self.loss_curve_ = []
        for step in train_large_margin(
            start, examples, self.max_iter, self.learning_rate, self.alpha
        ):
            self.loss_curve_.append(step.objective)
            self.ellipsoids_, self.n_iter_ = step.ellipsoids, step.number
        return self

    def decision_function(self, X: ArrayLike) -> Doubles:
        """Each class's score; for two classes, the second's less the first's."""
        check_is_fitted(self)
        frames = validate_data(self, X, dtype=np.float64, reset=False) - self.offset_
        scores = self.ellipsoids_.scorer().scores(np.ascontiguousarray(frames, np.float32))
        return (scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores).astype(np.float64)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        scores = self.decision_function(X)
        best = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_[best]
