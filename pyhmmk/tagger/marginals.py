"""Each token's probability of each tag, where a path's is proportional to exp(scale x score)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np

from pyhmmk.evaluate.entities import Tags
from pyhmmk.kernels.dense import smooth
from pyhmmk.model.arrays import Doubles, Offsets
from pyhmmk.tagger.model import TokenScores, sentence_blocks

TYPICAL_LEAD = 6.0  # in nats, of a training token's best state over its second
MOST_TOKENS = 5000  # that settle the scale
OCTAVES = np.arange(-2, 2.1, 0.5)


def marginals(
    scorer: TokenScores, transitions: Doubles, bounds: Offsets, tags: Sequence[str], scale: float
) -> Doubles:
    """A row for each token, over the sorted tags."""
    bounds, edges = np.unique(bounds), scale * transitions
    moves = np.exp(np.maximum(edges[:-1, :-1] - edges[:-1, :-1].max(), -600))[None] / len(tags)
    starts = edges[-1:, :-1] - np.logaddexp.reduce(edges[-1, :-1])
    has_tag = np.array(tags)[:, None] == sorted(set(tags))
    table = np.empty((bounds[-1], has_tag.shape[1]))
    for begin, end in sentence_blocks(bounds, len(transitions)):
        first, stop, cuts = int(bounds[begin]), int(bounds[end]), bounds[begin : end + 1]
        scores = scale * scorer(first, stop)
        scores[cuts[1:] - first - 1] += edges[:-1, -1]
        for is_exact in (False, True):
            job = scores[None], None, np.diff(cuts), None, starts, moves, None
            totals, posteriors, *_ = smooth(*job, "posteriors", is_exact)
            if totals.min() > -np.inf:
                break
        table[first:stop] = posteriors[0] @ has_tag
    return table


def usual_scale(scorer: TokenScores, n_tokens: int) -> float:
    """A learner's scores have no unit of their own, so the training tokens' leads give them one."""
    best = np.sort(scorer(0, min(n_tokens, MOST_TOKENS // 5)), axis=1)[:, -2:]
    return TYPICAL_LEAD / (float(np.median(best[:, -1] - best[:, 0])) or 1.0)


def calibrated_scale(
    scorer: TokenScores,
    transitions: Doubles,
    bounds: Offsets,
    tags: Sequence[str],
    reference: Tags,
    usual: float,
) -> float:
    """The one with the least log loss on development data."""
    bounds = bounds[: np.searchsorted(bounds, MOST_TOKENS) + 1]
    scores = scorer(0, int(bounds[-1]))
    is_right = np.array([*chain.from_iterable(reference)])[: len(scores), None] == sorted(set(tags))

    def loss(scale: float) -> float:
        table = marginals(lambda first, stop: scores[first:stop], transitions, bounds, tags, scale)
        return -float(np.log((table * is_right).sum(axis=1) + 1e-4).sum())

    return float(min(usual * 2**OCTAVES, key=loss))
