"""Large-margin output models for a set of HMMs, trained on transcribed utterances."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Literal, NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Batch
from pyhmmk.corpus.moments import moments
from pyhmmk.decode.forced import Transcribed
from pyhmmk.graph.denominator import state_phones
from pyhmmk.graph.engine import make_topologies
from pyhmmk.kernels.graph import Graph
from pyhmmk.kernels.rivals import RivalTrellis
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.model.arrays import Floats, Indices, Integers
from pyhmmk.model.ellipsoids import Ellipsoids
from pyhmmk.model.model_set import ModelSet
from pyhmmk.train.discriminative.occupancy import Occupier
from pyhmmk.train.discriminative.sequence import Rivalry
from pyhmmk.train.large_margin.objectives import (
    HELD_BATCHES,
    Example,
    Loss,
    LossMaker,
    MarginPass,
    frame_margin,
    labelled,
    train_large_margin,
)


class UtteranceMargin:
    """The reference must beat the softmax of all other paths, each by its Hamming distance."""

    def __init__(self, graph: Graph, n_states: int, beam: float = 25.0) -> None:
        self.graph, least = graph, 1e-5 if beam < np.inf else 0
        self.occupier = Occupier(Scorer(n_states), beam, least, is_loop=True)

    def __call__(self, states: Integers) -> Loss:
        # The reference's transitions are not trained, so one search gives their score for good.
        return partial(self._loss, states, self.occupier.along(self.graph, states))

    def _loss(
        self, states: Integers, moves: float, scores: Floats, right: Floats
    ) -> tuple[float, Floats, Floats]:
        at = np.arange(len(states)), states
        table = scores - scores[at][:, None] + 1
        table[at] = 0
        everything, cells, _ = self.occupier(self.graph, table, moves)
        reference_share = np.exp(moves - everything) if moves > -np.inf else 1.0
        if reference_share < 1 - 1e-6:
            rivals = everything + np.log1p(-reference_share)
            if (slack := rivals - moves + float((scores[at] - right).sum(dtype=np.float64))) > 0:
                occupancy = cells.table(table.shape)
                occupancy[at] -= reference_share
                occupancy /= np.float32(1 - reference_share)
                return slack, occupancy, np.full_like(right, -1)
        return 0.0, np.zeros_like(scores), np.zeros_like(right)


class _Examples(Sequence[Example]):
    """Only their labels stay in memory. The frames are fetched from the corpus when used."""

    def __init__(self, start: Ellipsoids, data: Transcribed, margin: LossMaker) -> None:
        corpus, self._start = data.corpus, start
        self._sequences = lru_cache(HELD_BATCHES)(
            lambda n: corpus.read(corpus.parts[n]).sequences()
        )
        self._places = [
            (number, rank, labelled(start, frames, reference.states, margin)[1:])
            for number, part in enumerate(corpus.parts)
            for rank, (frames, reference) in enumerate(
                zip(self._sequences(number), data.references[part.rows], strict=True)
            )
        ]

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Example:  # type: ignore[override]
        number, rank, labels = self._places[index]
        return Example(self._start.augmented(self._sequences(number)[rank]), *labels)


class CheckedPass(NamedTuple):
    latest: MarginPass
    held_out_error: float | None  # the share of frames given to the wrong phone
    best: MarginPass  # so far: by that error or, with nothing held out, by the objective


def train_output_models(
    models: ModelSet,
    data: Transcribed,
    held_out: Transcribed | None,
    objective: Literal["frame", "utterance"],
    n_passes: int,
    rate: float,
    regulariser: float,
) -> Iterator[CheckedPass]:
    """Start from the models' Gaussians. The rivals are a phone bigram of the transcripts."""
    spread = moments(data.corpus, full=True)
    start = Ellipsoids.from_gaussians(models, spread.mean, spread.safe_covariance)
    graph = Rivalry.of_phones(data, models).network.graph(make_topologies(models))
    margin = frame_margin if objective == "frame" else UtteranceMargin(graph, models.n_states)
    examples, batches = _Examples(start, data, margin), [part.rows for part in data.corpus.parts]
    phones, least_cost = state_phones(models), np.inf
    for latest in train_large_margin(start, examples, n_passes, rate, regulariser, batches):
        error = _frame_error(latest.ellipsoids, held_out, graph, phones) if held_out else None
        if (cost := latest.objective if error is None else error) <= least_cost:
            best, least_cost = latest, cost
        yield CheckedPass(latest, error, best)


def _frame_error(ellipsoids: Ellipsoids, data: Transcribed, graph: Graph, phones: Indices) -> float:
    scorer = ellipsoids.scorer()

    def n_wrong(batch: Batch) -> int:
        trellis = RivalTrellis(scorer, viterbi=True)
        found = [trellis.occupy(graph, frames)[1][1] for frames in batch.sequences()]
        right = [reference.states for reference in data.references[batch.rows]]
        return int((phones[np.concatenate(found)] != phones[np.concatenate(right)]).sum())

    return sum(data.corpus.map(n_wrong)) / int(data.corpus.lengths.sum())
