"""Every path through a loop of HMMs, listed one by one."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Path(NamedTuple):
    labels: tuple
    states: list
    language: float
    moves: list  # (transition matrix, from, to)

    def log_moves(self, models):
        return sum(np.log(models.transitions[matrix][i, j]) for matrix, i, j in self.moves)


def bigram_paths(models, transcripts, n_frames):
    """Paths of so many frames, under the maximum-likelihood bigram of the transcripts."""
    pairs = Counter(pair for own in transcripts for pair in pairwise([None, *own, None]))
    totals = Counter(before for before, _ in pairs.elements())

    def between(path, before):
        for (first, after), count in pairs.items():
            if first == before:
                longer = path._replace(language=path.language + np.log(count / totals[first]))
                if after is not None:
                    yield from within(longer._replace(labels=(*path.labels, after)), 0)
                elif len(path.states) == n_frames:
                    yield longer

    def within(path, place):
        hmm = models.hmms[models.logical[path.labels[-1]]]
        for target in np.flatnonzero(models.transitions[hmm.transition][place]):
            moved = path._replace(moves=[*path.moves, (hmm.transition, place, target)])
            if target > len(hmm.states):
                yield from between(moved, path.labels[-1])
            elif len(path.states) < n_frames:
                states = [*path.states, hmm.states[target - 1]]
                yield from within(moved._replace(states=states), target)

    return list(between(Path((), [], 0.0, []), None))
