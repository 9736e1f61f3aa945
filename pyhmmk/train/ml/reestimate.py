"""Viterbi and Baum-Welch training of models on isolated samples."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Batch, Corpus
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.graph.engine import Chains
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import Statistics
from pyhmmk.train.ml.update import MlUpdate, report_starved


class MlIteration(NamedTuple):
    number: int
    models: ModelSet  # after the update
    log_likelihood: float  # per sequence, before it
    n_used: int
    has_converged: bool


class Expectation(NamedTuple):
    statistics: Statistics
    scores: Doubles  # of each sequence; -inf where its model cannot produce it

    def join(self, later: Expectation) -> Expectation:
        scores = np.concatenate([self.scores, later.scores])
        return Expectation(self.statistics.add(later.statistics), scores)


def reestimate(
    models: ModelSet,
    corpus: Corpus,
    hmms: Indices,
    update: MlUpdate,
    *,
    viterbi: bool = False,
    max_iterations: int = 20,
    tolerance: float = 1e-4,
    stretch: bool = True,
) -> Iterator[MlIteration]:
    """Train until no model's mean log likelihood moves by `tolerance`, in one pass an iteration.

    `hmms` has each sequence's model. With `stretch`, a sequence that is too short for some model
    has frames repeated, as it will when it is classified.
    """
    trained = np.flatnonzero(np.bincount(hmms))
    previous = np.full(len(trained), np.inf)
    for number in range(1, max_iterations + 1):
        statistics, scores = expectation(models, corpus, hmms, viterbi, stretch)
        is_used = np.isfinite(scores)
        n_used = np.bincount(hmms, is_used)[trained]
        if not n_used.all():
            names = listing(models.hmms[hmm].name for hmm in trained[n_used == 0])
            raise InputError(f"no path through {names} fits any sample; check the transitions")
        means = np.bincount(hmms, np.where(is_used, scores, 0))[trained] / n_used
        has_converged = bool((abs(means - previous) < tolerance).all())
        previous = means
        if has_converged or number == max_iterations:
            report_starved(models, statistics, trained.tolist())
            if not is_used.all():
                names = listing(map(str, corpus.subset(~is_used).origins))
                warn(f"no path through its model fits {names}")
        models = update(models, statistics)
        mean = float(scores[is_used].mean())
        yield MlIteration(number, models, mean, int(is_used.sum()), has_converged)
        if has_converged:
            return


def expectation(
    models: ModelSet, corpus: Corpus, hmms: Indices, viterbi: bool = False, stretch: bool = True
) -> Expectation:
    used, graph_numbers = np.unique(hmms, return_inverse=True)
    chains = Chains(models, used.tolist())
    min_frames = chains.min_frames if stretch else 0

    def of_batch(batch: Batch, batch_graphs: Indices) -> Expectation:
        engine, statistics = chains.engine, Statistics.zeros(models)
        scores = Trellis(engine.scorer, viterbi=viterbi, min_frames=min_frames).run(
            chains.graphs,
            engine.arranged(batch.frames),
            batch.starts,
            batch.lengths,
            batch_graphs,
            engine.accumulator(statistics, best_component=viterbi),
            batch.weights,
        )
        return Expectation(statistics, scores)

    return corpus.map_reduce(of_batch, Expectation.join, graph_numbers)
