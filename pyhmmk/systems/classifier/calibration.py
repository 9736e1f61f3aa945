"""The factor on class scores that makes their softmax a fair posterior."""

from __future__ import annotations

import numpy as np

from pyhmmk.decode.classify import log_sum_exp, softmax
from pyhmmk.model.arrays import Doubles, Indices

FACTORS = 2.0 ** np.arange(-8, 3.1, 0.25)  # on the default scale
LEAST_LOG_POSTERIOR = -15.0  # so that one wild or mislabelled sample cannot set the scale


def calibrated_scale(scores: Doubles, targets: Indices, default: float) -> float:
    """The scale with the least log loss on held-out scores.

    As in Platt's method, n correct decisions are taken to promise only (n + 1) / (n + 2). That
    keeps the scale finite when there is no error.
    """
    n_sequences, n_classes = scores.shape
    doubt = 1 / (n_sequences + 2)
    is_true = np.arange(n_classes) == targets[:, None]
    wanted = np.where(is_true, 1 - doubt, doubt / max(n_classes - 1, 1))
    floors = np.where(is_true, LEAST_LOG_POSTERIOR, -1e3)

    def loss(scale: float) -> float:
        logs = scale * scores - log_sum_exp(scale * scores)[:, None]
        return float(-(wanted * np.maximum(logs, floors)).sum())

    return min((default * FACTORS).tolist(), key=loss)


def brier_score(scores: Doubles, targets: Indices, scale: float) -> float:
    """The posteriors' mean squared error: like an error rate, but with far less noise."""
    gaps = softmax(scale * scores) - (np.arange(scores.shape[1]) == targets[:, None])
    return float((gaps**2).sum(axis=1).mean())
