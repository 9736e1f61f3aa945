"""Boundaries between frames: each is its posterior mean, given the phones that were chosen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyhmmk.decode.hypothesis import Phone
from pyhmmk.graph.engine import chain_graph, make_topologies
from pyhmmk.graph.scorer import make_scorer
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.model_set import ModelSet

STEPS_A_FRAME = 2  # so a phone may be half as short as its states would allow
# Frames are far from independent, so unscaled scores would leave no doubt to average over.
OUTPUT_SCALE, TRANSITION_SCALE = 0.17, 0.4
BEAM, LEAST_POSTERIOR = 25.0, 1e-4
PIECE, MARGIN = 200, 3  # phones
SHORTEST = 0.5  # frames


class BoundaryFinder:
    """Threads may share one."""

    def __init__(self, models: ModelSet) -> None:
        weights = np.vstack([models.stream_weights, np.ones(models.n_streams)])
        tempered = replace(
            models,
            stream_weights=(weights * OUTPUT_SCALE / STEPS_A_FRAME).astype(np.float32),
            state_stream_weights=models.state_stream_weights % len(weights),
        )
        self._scorer = make_scorer(tempered)
        self._topologies = make_topologies(models, TRANSITION_SCALE)
        self._hmms = {hmm.name: number for number, hmm in enumerate(models.hmms)}

    def boundaries(self, arranged: Floats, phones: Sequence[Phone]) -> Doubles:
        """In frames, for phones that follow one another. The first and the last stay."""
        edges = np.array([phones[0].start, *(phone.end for phone in phones)], float)
        trellis = Trellis(self._scorer, beam=BEAM, least_posterior=LEAST_POSTERIOR)
        for first in range(1, len(phones), PIECE):
            low, end = max(first - MARGIN, 0), min(first + PIECE, len(phones))
            piece = phones[low : end + MARGIN]
            graph = chain_graph(self._topologies, [self._hmms[phone.name] for phone in piece])
            steps = _interpolated(arranged[piece[0].start : piece[-1].end])
            _, _, arcs, posteriors, _ = trellis.trace(graph, steps)
            if len(arcs):
                _, _, states, _, links, _ = graph.arc_table().T
                totals = np.bincount(arcs, posteriors, len(links)) * (states >= 0)
                ends = np.cumsum(np.bincount(links.clip(0), totals, len(piece)))
                ends = piece[0].start + ends * (piece[-1].end - piece[0].start) / ends[-1]
                edges[first:end] = ends[first - low - 1 : end - low - 1]
        return kept_apart(edges, SHORTEST)


def kept_apart(edges: Doubles, least: float) -> Doubles:
    """In order, between the first and the last, and if there is room at least so far apart."""
    steps = np.arange(len(edges)) * min(least, (edges[-1] - edges[0]) / (len(edges) - 1))
    loose = (edges - steps).clip(edges[0], edges[-1] - steps[-1])
    return steps + (np.maximum.accumulate(loose) + np.minimum.accumulate(loose[::-1])[::-1]) / 2


def _interpolated(frames: Floats) -> Floats:
    padded = np.concatenate([frames[:1], frames, frames[-1:]])
    steps = np.empty((len(frames), STEPS_A_FRAME, frames.shape[1]), np.float32)
    for step in range(STEPS_A_FRAME):
        offset = (step + 0.5) / STEPS_A_FRAME - 0.5
        steps[:, step] = frames + abs(offset) * (
            (padded[2:] if offset > 0 else padded[:-2]) - frames
        )
    return steps.reshape(-1, frames.shape[1])
