"""Embedded Baum-Welch: statistics from whole utterances, each matched to a graph of its labels."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.moments import Moments
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.graph.beams import Beams, NoPathError, check_length
from pyhmmk.graph.engine import Engine, check_fit, columns_by_stream
from pyhmmk.kernels.graph import Graph
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.model_set import ABSENT, ModelSet
from pyhmmk.model.selection import used_by
from pyhmmk.model.statistics import PassTotals
from pyhmmk.train.ml.distributions import with_transitions
from pyhmmk.train.ml.update import MlUpdate

LEAST_OCCUPANCY = math.exp(-10)


class Utterance(NamedTuple):
    frames: Floats
    graph: Graph | None  # None for an empty transcript
    hmms: Sequence[int]  # those that it is an example of


Outcome = float | NoPathError  # an utterance's log likelihood per frame, or why it has none


def accumulate(
    engine: Engine,
    utterances: Iterable[Utterance],
    beams: Beams,
    totals: PassTotals,
    chain_floor: float = 0.0,
) -> list[Outcome]:
    """Add the utterances to `totals`. `Trellis` describes `chain_floor`."""
    accumulator = engine.accumulator(
        totals.statistics, least_occupancy=chain_floor or LEAST_OCCUPANCY
    )
    trellises: dict[float, Trellis] = {}
    examples: list[int] = []

    def add(frames: Floats, graph: Graph | None, hmms: Sequence[int]) -> float:
        if graph is None:
            raise NoPathError("its transcript is empty")
        check_length(graph, len(frames))
        frames = engine.arranged(frames)
        for beam in beams.widths():
            if beam not in trellises:
                trellises[beam] = Trellis(engine.scorer, beam=beam, chain_floor=chain_floor)
            (score,) = trellises[beam].run([graph], frames, [0], [len(frames)], [0], accumulator)
            if score > -math.inf:
                totals.log_likelihood += score
                totals.n_frames += len(frames)
                examples.extend(hmms)
                return score / len(frames)
        raise beams.failure()

    outcomes: list[Outcome] = []
    for utterance in utterances:
        try:
            outcomes.append(add(*utterance))
        except NoPathError as error:
            outcomes.append(error.with_traceback(None))
    np.add.at(totals.n_examples, np.array(examples, int), 1)
    return outcomes


def data_variance(models: ModelSet, totals: PassTotals) -> Doubles:
    """The variance of all the frames, recovered from their statistics, and never 0."""
    variance = np.ones(models.vector_size)
    if models.is_discrete:
        return variance
    sums = totals.statistics.gaussian_sums(models)
    for stream, columns in enumerate(columns_by_stream(models)):
        own = models.gaussian_stream == stream
        counts, first = sums.counts[own, None], sums.first[own]
        centres, n_frames = models.means[models.gaussian_mean[own]].astype(np.float64), counts.sum()
        mean = (first + counts * centres).sum(axis=0) / n_frames
        gaps = centres - mean
        spread = (sums.squares[own] + 2 * gaps * first + counts * gaps**2).sum(axis=0) / n_frames
        variance[columns] = Moments(totals.n_frames, mean, spread).safe_variance[: len(columns)]
    return variance


def update_frequent(
    models: ModelSet, totals: PassTotals, update: MlUpdate, min_examples: int
) -> ModelSet:
    """As in HTK, a parameter moves only if some model that shares it has enough examples."""
    new = update(models, totals.statistics)
    used = used_by(models, np.flatnonzero(totals.n_examples >= max(min_examples, 1)).tolist())
    by_component = used["s"][models.component_mixture // models.n_streams]
    by_transition = np.repeat(used["t"], np.diff(models.transition_start))
    new = with_transitions(
        new, np.where(by_transition, new.flat_transitions, models.flat_transitions)
    )
    return replace(
        new,
        means=np.where(used["u"][:, None], new.means, models.means),
        variances=np.where(used["v"][:, None], new.variances, models.variances),
        precisions=np.where(used["i"][:, None, None], new.precisions, models.precisions),
        component_weight=np.where(by_component, new.component_weight, models.component_weight),
    )


class EmbeddedPass:
    """The job of one task: statistics from some files and their transcripts of logical models."""

    def __init__(
        self, models: ModelSet, loader: FeatureLoader, beams: Beams, chain_floor: float
    ) -> None:
        # HTK's HERest gives every stream a weight of 1.
        unweighted = replace(
            models, state_stream_weights=np.full(models.n_states, ABSENT, np.int32)
        )
        self.engine, self.loader, self.beams = Engine(unweighted), loader, beams
        self.chain_floor = chain_floor

    @property
    def least_task_bytes(self) -> int:
        """Enough data that making and merging a task's statistics costs little beside it."""
        models = self.engine.models
        return 16 * models.means.size + 8 * models.precisions.size

    def __call__(
        self, task: tuple[Sequence[ScriptEntry], Sequence[Sequence[str]]]
    ) -> tuple[PassTotals, list[Outcome]]:
        totals = PassTotals.zeros(self.engine.models)
        return totals, accumulate(
            self.engine, map(self._utterance, *task), self.beams, totals, self.chain_floor
        )

    def _utterance(self, entry: ScriptEntry, labels: Sequence[str]) -> Utterance:
        models = self.engine.models
        frames, _, kind = self.loader.load(entry)
        check_fit(models, kind, frames.shape[1], entry.path)
        hmms = [models.logical[label] for label in labels]
        return Utterance(frames, self.engine.chain(hmms) if hmms else None, hmms)
