"""The generative baseline: a bigram HMM from counts, which guesses unseen words from their ends."""

from __future__ import annotations

import numpy as np

from pyhmmk.kernels.tagging import Tokens
from pyhmmk.model.arrays import Doubles, Indices, Offsets

# Each determines those before it, and is smoothed towards the one just before.
BACK_OFF = "bias shape shape+suffix1 shape+suffix2 shape+suffix3 word"
CLASS_PRIOR, WORD_PRIOR, TRANSITION_PRIOR = 5.0, 0.5, 0.1  # in counts
RARE = 10  # unseen words are taken to behave like those seen at most so often


def count_hmm(tokens: Tokens, bounds: Offsets, states: Indices) -> tuple[Doubles, Doubles]:
    """Weights on the features of BACK_OFF, and log transition probabilities.

    A feature's weight is log P(tag | it) less that of the level before. So a token's known
    features add up to log P(tag | the finest) / P(tag), which is log P(word | tag) plus a constant.
    """
    n_states = int(states.max()) + 1
    levels = tokens.arrays()[1].reshape(tokens.n_tokens, -1).T
    is_rare = np.bincount(levels[-1])[levels[-1]] <= RARE
    weights = np.zeros((tokens.n_features, n_states))
    previous, places = (np.bincount(states) / len(states))[None], np.zeros(len(states), np.int64)
    for depth, features in enumerate(levels, 1):
        is_word = depth == len(levels)
        distinct, first, own = np.unique(features, return_index=True, return_inverse=True)
        parents, counts = previous[places[first]], np.zeros((len(distinct), n_states))
        np.add.at(counts, (own, states), is_rare | is_word)
        counts += (WORD_PRIOR if is_word else CLASS_PRIOR) * parents
        previous, places = counts / counts.sum(axis=1, keepdims=True), own
        weights[distinct] = np.log(previous / parents)
    path = np.insert(states, bounds, n_states)
    pairs = np.full((n_states + 1, n_states + 1), TRANSITION_PRIOR)
    np.add.at(pairs, (path[:-1], path[1:]), 1)
    return weights, np.log(pairs / pairs.sum(axis=1, keepdims=True))
