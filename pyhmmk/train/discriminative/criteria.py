"""Discriminative criteria: from class scores to an objective, and to weights on the statistics.

The gradient of a sequence's objective with respect to its scores is
`slope * (numerator - denominator)`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pyhmmk.decode.classify import log_sum_exp, softmax
from pyhmmk.model.arrays import Doubles, Indices

LAMBDA_TIMES_FRAMES = 0.4


class Weighting(NamedTuple):
    objectives: Doubles  # (n_sequences,)
    numerator: Doubles  # (n_sequences, n_classes)
    denominator: Doubles


class ConditionalLikelihood(NamedTuple):
    """The log posterior of the true class, with the scores multiplied by `scale`."""

    scale: float

    @property
    def slope(self) -> float:
        return self.scale

    def __call__(self, scores: Doubles, targets: Indices) -> Weighting:
        is_true = np.arange(scores.shape[1]) == targets[:, None]
        scaled = self.scale * (scores - scores[is_true][:, None])
        return Weighting(-log_sum_exp(scaled), is_true.astype(np.float64), softmax(scaled))


class Margin(NamedTuple):
    """log h(d^lambda): a smooth hinge h of the ratio d of the true class to a soft best rival."""

    lambda_: float
    eta: float = 2.0

    @property
    def slope(self) -> float:
        return self.lambda_

    def __call__(self, scores: Doubles, targets: Indices) -> Weighting:
        is_true = np.arange(scores.shape[1]) == targets[:, None]
        gaps = np.maximum(scores - scores[is_true][:, None], -1e200)  # a rival may be impossible
        rivals = np.where(is_true, -np.inf, self.eta * gaps)
        y = np.exp(np.minimum(-self.lambda_ * log_sum_exp(rivals) / self.eta, np.log(2)))
        hinge = np.where(y <= 1, y + 0.5, 2 - 0.5 * (y - 2) ** 2)
        weights = (y * np.clip(2 - y, 0, 1) / hinge)[:, None]
        return Weighting(np.log(hinge), weights * is_true, weights * softmax(rivals))


Criterion = ConditionalLikelihood | Margin
