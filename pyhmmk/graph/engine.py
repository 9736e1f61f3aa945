"""A model set made ready for the kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.features.streams import stream_columns
from pyhmmk.graph.scorer import log, make_scorer
from pyhmmk.kernels.accumulation import Accumulator
from pyhmmk.kernels.graph import Graph, Topologies
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.model.arrays import Doubles, Floats, Indices
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import Statistics
from pyhmmk.parallel.pickling import PickledAsArguments


class HmmNetwork(NamedTuple):
    """Links that each hold an HMM or -1, from junction 0 to the last."""

    sources: Indices
    targets: Indices
    hmms: Indices
    log_weights: Doubles

    @classmethod
    def chain(cls, hmms: Sequence[int] | Indices) -> HmmNetwork:
        """These HMMs one after another."""
        junctions = np.arange(len(hmms) + 1, dtype=np.int32)
        return cls(junctions[:-1], junctions[1:], np.asarray(hmms, np.int32), np.zeros(len(hmms)))

    def graph(self, topologies: Topologies) -> Graph:
        return topologies.expand(int(self.targets.max()) + 1, *self)


class Acoustics(Protocol):
    """What a search needs to score a model set's states: the set's own Gaussians, or a stand-in."""

    @property
    def scorer(self) -> Scorer: ...

    def arranged(self, frames: Floats) -> Floats:
        """What the scorer takes for these frames."""

    def check(self, kind: ParameterKind, width: int, name: str) -> None:
        """Refuse data that it cannot score."""


class Engine(PickledAsArguments):
    """Built once per pass over the data, and shared by all threads."""

    def __init__(self, models: ModelSet, stored_constants: bool = False) -> None:
        self.models = models
        self.scorer = make_scorer(models, stored_constants)
        self.topologies = make_topologies(models)
        columns = np.concatenate(columns_by_stream(models))
        self._columns = None if (np.diff(columns) == 1).all() else columns

    def with_gaussians(self, adapted: ModelSet) -> Engine:
        """For the same HMMs. It shares their topologies, and is not for pickling."""
        engine = object.__new__(Engine)
        vars(engine).update(vars(self), models=adapted, scorer=make_scorer(adapted))
        del engine._made_from
        return engine

    def arranged(self, frames: Floats) -> Floats:
        """Frames as the scorer takes them: one stream after another."""
        if self.models.maps:
            return self.models.maps.apply(frames)
        return np.ascontiguousarray(frames if self._columns is None else frames[:, self._columns])

    def check(self, kind: ParameterKind, width: int, name: str) -> None:
        check_fit(self.models, kind, width, name)

    def chain(self, hmms: Sequence[int]) -> Graph:
        return chain_graph(self.topologies, hmms)

    def accumulator(
        self, statistics: Statistics, best_component: bool = False, least_occupancy: float = 0.0
    ) -> Accumulator:
        return Accumulator(
            self.scorer,
            statistics.transition_counts,
            statistics.component_counts,
            statistics.first,
            statistics.second,
            best_component,
            least_occupancy,
        )

    def recorder(self, statistics: Statistics, least_occupancy: float = 0.0) -> Accumulator:
        """It adds only the counts, and keeps the posteriors."""
        counts = statistics.transition_counts, statistics.component_counts
        return Accumulator(self.scorer, *counts, None, None, False, least_occupancy)


class Chains(PickledAsArguments):
    """Some HMMs, each as a graph of its own."""

    def __init__(self, models: ModelSet, hmms: Sequence[int]) -> None:
        self.engine = Engine(models)
        self.graphs = [self.engine.chain([hmm]) for hmm in hmms]
        self.min_frames = max(graph.min_frames or 0 for graph in self.graphs)


def make_topologies(models: ModelSet, scale: float = 1.0) -> Topologies:
    return Topologies(
        np.cumsum([0, *(len(hmm.states) for hmm in models.hmms)]),
        [state for hmm in models.hmms for state in hmm.states],
        models.transition_start[[hmm.transition for hmm in models.hmms]],
        scale * log(models.flat_transitions),
    )


def chain_graph(topologies: Topologies, hmms: Sequence[int]) -> Graph:
    return topologies.expand(len(hmms) + 1, *HmmNetwork.chain(hmms))


def columns_by_stream(models: ModelSet) -> list[Indices]:
    if models.is_discrete:
        return list(np.arange(models.n_streams, dtype=np.int32)[:, None])
    return stream_columns(models.kind, models.vector_size, models.stream_widths)


def check_fit(models: ModelSet, kind: ParameterKind, width: int, name: str) -> None:
    """Refuse data, such as the file `name`, that these models do not describe."""
    n_values = models.n_streams if models.is_discrete else models.vector_size
    same_kind = models.kind.base == "ANON" or kind.without("CK") == models.kind.without("CK")
    if width != n_values or not (kind.base == "DISCRETE" if models.is_discrete else same_kind):
        raise InputError(
            f"{name} has {width} values a frame of kind {kind}, but the models take {n_values} of "
            f"kind {models.kind}; use other files, or convert them with TARGETKIND in a -C file"
        )
