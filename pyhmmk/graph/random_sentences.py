"""Random walks through a network of words."""

from __future__ import annotations

import math
import random
from bisect import bisect
from collections.abc import Iterator
from functools import cache

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Offsets, starts_of
from pyhmmk.model.words import WordNetwork

LONGEST_WALK = 1_000_000  # arcs


def random_sentences(
    network: WordNetwork, seed: int | None = None
) -> Iterator[tuple[list[str], float]]:
    """Sentences without end, each with the natural log of the chance of its walk.

    The arcs that leave a node are taken in proportion to their probabilities.
    """
    draw, arcs = random.Random(seed).random, _useful_arcs(network)
    arcs = arcs[np.argsort(network.sources[arcs], kind="stable")]
    starts = starts_of(np.bincount(network.sources[arcs], minlength=len(network.words)))

    @cache
    def choices(node: int) -> tuple[list[tuple[int, float]], list[float]]:
        leaving = arcs[starts[node] : starts[node + 1]]
        scores = network.log_probabilities[leaving].astype(float)
        scores -= np.logaddexp.reduce(scores)
        steps = zip(network.targets[leaving].tolist(), scores.tolist(), strict=True)
        return list(steps), np.exp(scores).cumsum().tolist()

    words, end = network.words, network.end
    while True:
        node, said, total = network.start, [words[network.start]], 0.0
        for _ in range(LONGEST_WALK):
            if node == end:
                break
            steps, sums = choices(node)
            node, score = steps[bisect(sums, draw() * sums[-1], 0, len(sums) - 1)]
            said.append(words[node])
            total += score
        else:
            raise InputError(f"a sentence did not end within {LONGEST_WALK:,} arcs")
        yield [word for word in said if word is not None], total


def _useful_arcs(network: WordNetwork) -> Offsets:
    """Those that are possible, and after which the end can still be reached."""
    arcs = np.flatnonzero(network.log_probabilities > -math.inf)
    arcs = arcs[np.argsort(network.targets[arcs], kind="stable")]
    starts = starts_of(np.bincount(network.targets[arcs], minlength=len(network.words))).tolist()
    sources, reached, waiting = network.sources[arcs].tolist(), {network.end}, [network.end]
    for node in waiting:
        new = set(sources[starts[node] : starts[node + 1]]) - reached
        reached |= new
        waiting += new
    if network.start not in reached:
        raise InputError("no path leads from the network's start to its end")
    return arcs[np.isin(network.targets[arcs], waiting)]
