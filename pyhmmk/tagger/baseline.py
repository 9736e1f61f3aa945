"""The generative baseline: a bigram HMM from counts, which guesses unseen words from their ends."""

from __future__ import annotations

import numpy as np

from pyhmmk.kernels.tagging import Tokens
from pyhmmk.model.arrays import Doubles, Indices, Offsets

# Each determines those before it, and is smoothed towards the one just before.
BACK_OFF = "bias shape shape+suffix1 shape+suffix2 shape+suffix3 word"
CLASS_PRIOR, WORD_PRIOR, TRANSITION_PRIOR = 5.0, 0.5, 0.1  # in counts
RARE = 10  # unseen words are taken to behave like those seen at most so often


def count_hmm(tokens: Tokens, bounds: Offsets, states: Indices) -> tuple[Tokens, Doubles]:
    """Weights on the features of BACK_OFF, and log transition probabilities.

    A feature's weight is log P(tag | it) less that of the level before. So a token's known
    features add up to log P(tag | the finest) / P(tag), which is log P(word | tag) plus a constant.
    All tags that a feature never met would have one weight; taking that from its row changes no
    path, and leaves them 0.
    """
    n_states = int(states.max()) + 1
    levels = tokens.arrays()[1].reshape(tokens.n_tokens, -1).T
    is_rare = np.bincount(levels[-1])[levels[-1]] <= RARE
    chances = (np.bincount(states) / len(states))[states]  # of each token's tag, at a level
    cells, values = [], []
    for depth, features in enumerate(levels.astype(np.int64), 1):
        is_word = depth == len(levels)
        prior, is_counted = WORD_PRIOR if is_word else CLASS_PRIOR, is_rare | is_word
        met, first, token_cells = np.unique(
            features * n_states + states, return_index=True, return_inverse=True
        )
        counts = np.bincount(token_cells, is_counted)
        cells.append(met[counts > 0])
        values.append(np.log1p(counts / (prior * chances[first]))[counts > 0])
        totals = np.bincount(features, is_counted)[features]
        chances = (counts[token_cells] + prior * chances) / (totals + prior)
    rows, tags = np.divmod(np.concatenate(cells), n_states)  # in order, as the levels' features are
    starts = np.searchsorted(rows, np.arange(tokens.n_features + 1))
    weights = Tokens(starts, tags, np.concatenate(values), n_states)
    path = np.insert(states, bounds, n_states)
    pairs = np.full((n_states + 1, n_states + 1), TRANSITION_PRIOR)
    np.add.at(pairs, (path[:-1], path[1:]), 1)
    return weights, np.log(pairs / pairs.sum(axis=1, keepdims=True))
