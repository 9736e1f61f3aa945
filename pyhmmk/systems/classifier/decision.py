"""How the two stages' scores become one decision, settled on held-out scores."""

from __future__ import annotations

import numpy as np

from pyhmmk.model.arrays import Doubles, Indices, Offsets
from pyhmmk.systems.classifier.calibration import calibrated_scale, log_loss

HMM_SHARES = 0.0, 0.15, 0.3, 0.5, 0.7, 0.85, 1.0
LEAST_SHARE = 0.12  # a stage with less is not worth running
# The HMMs won a search on these very samples, which flatters their summed log loss by about this.
OPTIMISM = 5.0
RARE_SHARE, LOW_RECALL = 0.25, 0.5  # of the largest class's samples; of the class's own
BOOSTS, MOST_ACCURACY_LOST = (0.0, 0.25, 0.5, 0.75, 1.0), 0.01


def blended(hmm: Doubles, linear: Doubles, hmm_factor: float, linear_factor: float) -> Doubles:
    # An HMM's logit may be minus infinity, which no factor of 0 would remove.
    return linear_factor * linear + (hmm_factor * hmm if hmm_factor else 0)


def best_factors(
    hmm: Doubles, linear: Doubles, targets: Indices, weights: Doubles
) -> tuple[float, float]:
    """The factors on the two stages' logits.

    A few errors cannot single out the best share, so the shares are averaged by their likelihood.
    """

    def tried(share: float) -> tuple[float, float, float]:
        logits = blended(hmm, linear, share, 1 - share)
        scale = calibrated_scale(logits, targets, 1.0, weights)
        loss = log_loss(scale * logits, targets, weights) + OPTIMISM * share / len(targets)
        return loss, scale * share, scale * (1 - share)

    losses = len(targets) * np.array([tried(share)[0] for share in HMM_SHARES])
    share = float(np.average(HMM_SHARES, weights=np.exp(losses.min() - losses)))
    return tried(share if LEAST_SHARE < share < 1 - LEAST_SHARE else round(share))[1:]


def recalls(scores: Doubles, targets: Indices) -> Doubles:
    """For each class, the share of its samples that get it; NaN if it has none."""
    hits = np.bincount(targets, scores.argmax(axis=1) == targets, scores.shape[1])
    counts = np.bincount(targets, minlength=scores.shape[1])
    return hits / np.where(counts, counts, np.nan)


def vanishing_classes(scores: Doubles, targets: Indices, counts: Offsets) -> list[int]:
    """Those that are rare and mostly missed, at little cost to the accuracy."""
    is_rare = counts < RARE_SHARE * counts.max()
    return np.flatnonzero(is_rare & (recalls(scores, targets) < LOW_RECALL)).tolist()


def class_biases(logits: Doubles, targets: Indices, counts: Offsets, costs: Doubles) -> list[float]:
    """`costs` are the caller's weights on the classes."""
    if np.ptp(costs) <= 1e-9 * costs.max():
        return _rare_class_biases(logits, targets, counts)
    # Models of few samples are too narrow, so a rare class may need more than its weight.
    choices = [np.log(costs) + boost for boost in _boosts(counts)]
    best = max(choices, key=lambda x: costs[targets] @ ((logits + x).argmax(axis=1) == targets))
    return (best - best.min()).tolist()


def _boosts(counts: Offsets) -> list[Doubles]:
    return [boost * np.log(counts.max() / counts) for boost in BOOSTS]


def _rare_class_biases(logits: Doubles, targets: Indices, counts: Offsets) -> list[float]:
    """Where a class would vanish, as much of the priors is taken back as helps the mean recall."""
    if not vanishing_classes(logits, targets, counts):
        return []
    choices = _boosts(counts)
    accuracies = [((logits + biases).argmax(axis=1) == targets).mean() for biases in choices]
    least = accuracies[0] - MOST_ACCURACY_LOST
    allowed = [x for x, accuracy in zip(choices, accuracies, strict=True) if accuracy >= least]
    best = max(allowed, key=lambda biases: np.nanmean(recalls(logits + biases, targets)))
    return best.tolist() if best.any() else []
