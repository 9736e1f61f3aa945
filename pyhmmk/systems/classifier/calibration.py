"""The factors on class scores that make their softmax a fair posterior."""

from __future__ import annotations

import numpy as np

from pyhmmk.decode.classify import softmax
from pyhmmk.model.arrays import Doubles, Indices

LEAST_PROBABILITY = 1e-4  # so that no wild sample, and no distant class, can set a factor
OCTAVES = range(-12, 9, 2)  # about the default scale
MOST_SAMPLES = 2000


def log_loss(logits: Doubles, targets: Indices, weights: Doubles) -> float:
    """Of the true class against all others.

    As in Platt's method, n correct decisions are taken to promise only (n + 1) / (n + 2). That
    keeps a scale finite when there is no error.
    """
    right = softmax(logits)[np.arange(len(targets)), targets]
    doubt = 1 / (len(targets) + 2)
    losses = (doubt - 1) * np.log(right + LEAST_PROBABILITY)
    losses -= doubt * np.log(1 - right + LEAST_PROBABILITY)
    return float(losses @ weights / weights.sum())


def calibrated_scale(
    scores: Doubles, targets: Indices, default: float, weights: Doubles | None = None
) -> float:
    """The scale with the least log loss on held-out scores."""
    rows = np.linspace(0, len(targets) - 1, min(len(targets), MOST_SAMPLES)).astype(int)
    scores, targets = scores[rows], targets[rows]
    shares = np.ones(len(rows)) if weights is None else weights[rows]

    def loss(octave: float) -> float:
        return log_loss(default * 2**octave * scores, targets, shares)

    best: float = min(OCTAVES, key=loss)
    for step in (1, 0.5, 0.25):
        best = min((best, best - step, best + step), key=loss)
    return default * 2**best


def brier_score(logits: Doubles, targets: Indices, weights: Doubles) -> float:
    """The posteriors' mean squared error: like an error rate, but with far less noise."""
    gaps = softmax(logits) - (np.arange(logits.shape[1]) == targets[:, None])
    return float((gaps**2).sum(axis=1) @ weights / weights.sum())
