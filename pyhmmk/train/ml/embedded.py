"""Embedded Baum-Welch: statistics from whole utterances, each matched to a graph of its labels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, repeat

import numpy as np

from pyhmmk.corpus.corpus import BATCH_FRAMES
from pyhmmk.corpus.moments import Moments
from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.errors import listing, warn
from pyhmmk.graph.beams import Beams, NoPathError, check_length
from pyhmmk.graph.engine import Engine, HmmNetwork, columns_by_stream
from pyhmmk.kernels.graph import Graph
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.model_set import ABSENT, ModelSet
from pyhmmk.model.selection import used_by
from pyhmmk.model.statistics import PassTotals
from pyhmmk.parallel.pickling import PickledAsArguments
from pyhmmk.parallel.workers import Workers, map_reduce
from pyhmmk.train.floors import htk_floors
from pyhmmk.train.ml.distributions import with_transitions
from pyhmmk.train.ml.update import MlUpdate

LEAST_OCCUPANCY = math.exp(-10)
MOST_AT_ONCE = 32  # utterances
UNPRUNED = Beams()


Outcome = float | NoPathError  # an utterance's log likelihood per frame, or why it has none


def gather(
    models: ModelSet,
    corpus: TranscribedCorpus,
    beams: Beams = UNPRUNED,
    workers: Workers = None,
    networks: Sequence[HmmNetwork] | None = None,
    report: Callable[[list[Outcome]], None] = lambda _: None,
    chain_floor: float = 0.0,
) -> PassTotals:
    """One pass. Without `networks`, an utterance's words are models, to be chained.

    `report` gets the outcomes, in order. `Trellis` describes `chain_floor`.
    """
    # Enough data that making and merging a task's statistics costs little beside it.
    tasks = corpus.tasks(32 * models.means.size + 16 * models.precisions.size)
    pairs = list(zip(corpus.utterances, networks or repeat(None), strict=False))
    job = _EmbeddedPass(models, corpus.with_only(()), beams, chain_floor)
    work = [pairs[task.start : task.stop] for task in tasks]
    return map_reduce(job, PassTotals.add, work, workers, report)


def training_engine(models: ModelSet) -> Engine:
    """HTK's HERest gives every stream a weight of 1."""
    return Engine(replace(models, state_stream_weights=np.full(models.n_states, ABSENT, np.int32)))


class Matcher:
    """One thread's forward-backward passes, which add to `totals`."""

    def __init__(
        self, engine: Engine, totals: PassTotals, beams: Beams, floor: float, records: bool = False
    ) -> None:
        self.engine, self.totals, self._beams = engine, totals, beams
        make = engine.recorder if records else engine.accumulator
        self.adder = make(totals.statistics, least_occupancy=floor or LEAST_OCCUPANCY)
        self._trellis = cache(lambda beam: Trellis(engine.scorer, beam=beam, chain_floor=floor))

    def add(self, arranged: Floats, words: Sequence[str], network: HmmNetwork | None) -> Outcome:
        return self.add_all(arranged, [len(arranged)], [(words, network)])[0]

    def add_all(
        self,
        arranged: Floats,
        lengths: Sequence[int],
        transcripts: Sequence[tuple[Sequence[str], HmmNetwork | None]],
    ) -> list[Outcome]:
        """Utterances that lie end to end. One call for all keeps Python out of the way."""
        engine, logical = self.engine, self.engine.models.logical
        outcomes, graphs = dict[int, Outcome](), dict[int, Graph]()
        chains = [[] if network else [logical[x] for x in words] for words, network in transcripts]
        for row, (hmms, (_, network)) in enumerate(zip(chains, transcripts, strict=True)):
            try:
                if not network and not hmms:
                    raise NoPathError("its transcript is empty")
                graph = network.graph(engine.topologies) if network else engine.chain(hmms)
                check_length(graph, lengths[row])
                graphs[row] = graph
            except NoPathError as error:
                outcomes[row] = error.with_traceback(None)
        starts = [0, *accumulate(lengths)]
        for beam in self._beams.widths():
            if not (rows := list(graphs)):
                break
            places = [starts[row] for row in rows], [lengths[row] for row in rows], range(len(rows))
            scores = self._trellis(beam).run(list(graphs.values()), arranged, *places, self.adder)
            for row, score in zip(rows, scores.tolist(), strict=True):
                if score > -math.inf:
                    self.count(chains[row], score, lengths[row])
                    outcomes[row] = score / lengths[row]
                    del graphs[row]
        return [
            outcomes[n] if n in outcomes else self._beams.failure() for n in range(len(lengths))
        ]

    def count(self, hmms: Sequence[int], score: float, n_frames: int) -> None:
        self.totals.log_likelihood += score
        self.totals.n_frames += n_frames
        if hmms:
            np.add.at(self.totals.n_examples, np.array(hmms), 1)


def checked_frames(corpus: TranscribedCorpus, utterance: Utterance, engine: Engine) -> Floats:
    if utterance.span:
        return corpus.frames(utterance)
    frames, _, kind = corpus.loader.load(utterance.entry)
    engine.check(kind, frames.shape[1], utterance.entry.path)
    return frames


class _EmbeddedPass(PickledAsArguments):
    def __init__(
        self, models: ModelSet, corpus: TranscribedCorpus, beams: Beams, chain_floor: float
    ) -> None:
        self.engine, self.corpus, self.limits = (
            training_engine(models),
            corpus,
            (beams, chain_floor),
        )

    def __call__(
        self, task: Sequence[tuple[Utterance, HmmNetwork | None]]
    ) -> tuple[PassTotals, list[Outcome]]:
        engine, outcomes = self.engine, list[Outcome]()
        matcher = Matcher(engine, PassTotals.zeros(engine.models), *self.limits)
        while len(outcomes) < len(task):
            batch, lengths, transcripts = [], [], []
            for utterance, network in task[len(outcomes) : len(outcomes) + MOST_AT_ONCE]:
                batch.append(checked_frames(self.corpus, utterance, engine))
                lengths.append(len(batch[-1]))
                transcripts.append((utterance.words, network))
                if sum(lengths) >= BATCH_FRAMES:
                    break
            outcomes += matcher.add_all(
                engine.arranged(np.concatenate(batch)), lengths, transcripts
            )
        return matcher.totals, outcomes


def data_variance(models: ModelSet, totals: PassTotals) -> Doubles:
    """The variance of all the frames, recovered from their statistics, and never 0."""
    variance = np.ones(models.vector_size)
    if models.is_discrete:
        return variance
    sums = totals.statistics.gaussian_sums(models)
    for stream, columns in enumerate(columns_by_stream(models)):
        in_stream = models.gaussian_stream == stream
        counts, first = sums.counts[in_stream, None], sums.first[in_stream]
        centres, n_frames = (
            models.means[models.gaussian_mean[in_stream]].astype(np.float64),
            counts.sum(),
        )
        mean = (first + counts * centres).sum(axis=0) / n_frames
        gaps = centres - mean
        spread = (sums.squares[in_stream] + 2 * gaps * first + counts * gaps**2).sum(
            axis=0
        ) / n_frames
        variance[columns] = Moments(totals.n_frames, mean, spread).safe_variance[: len(columns)]
    return variance


def herest_update(
    models: ModelSet,
    totals: PassTotals,
    flags: str = "tmvw",
    min_examples: int = 3,
    min_variance: float = 0.0,
    min_weight: float = 0.0,
    weight_counts: Doubles | None = None,
) -> ModelSet:
    """As in HTK, a parameter moves only if some model that shares it has enough examples."""
    counts = {models.hmms[hmm].name: totals.n_examples[hmm] for hmm in models.logical.values()}
    if rare := [f"{name} ({n})" for name, n in counts.items() if n < min_examples]:
        warn(
            f"{len(rare)} models have fewer than {min_examples} examples, and keep the "
            f"parameters that they do not share: {listing(rare)}"
        )
    floors = htk_floors(models, data_variance(models, totals), min_variance, min_weight)
    update = MlUpdate(floors, flags, keep_free_ending=False, symbols="truncated")
    new = update(models, totals.statistics, weight_counts)
    return only_well_fed(models, new, totals, min_examples)


def only_well_fed(
    models: ModelSet, new: ModelSet, totals: PassTotals, min_examples: int
) -> ModelSet:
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


def with_percentile_floor(models: ModelSet, percentile: float) -> ModelSet:
    """In each stream and dimension, variances are raised to this percentile of them all."""
    variances, is_diagonal = models.variances.copy(), models.gaussian_variance != ABSENT
    for stream in range(models.n_streams):
        owners = models.gaussian_variance[is_diagonal & (models.gaussian_stream == stream)]
        if len(owners):
            rank = min(int(len(owners) * percentile / 100), len(owners) - 1)
            floor = np.partition(variances[owners], rank, axis=0)[rank]
            variances[owners] = np.maximum(variances[owners], floor)
    return replace(models, variances=variances)
