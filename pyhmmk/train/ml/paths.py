"""Viterbi training. Once each frame has its state, a pass scores only that state's Gaussians."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from pyhmmk.corpus.utterances import TranscribedCorpus
from pyhmmk.graph.beams import Beams, NoPathError, check_length
from pyhmmk.graph.engine import Engine, HmmNetwork
from pyhmmk.kernels.accumulation import Accumulator
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Floats, Indices, starts_of
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import Statistics
from pyhmmk.parallel.workers import Workers, ordered_map

Result = TypeVar("Result")

TASK_FRAMES = 20_000
TASK_FRAMES_PER_GAUSSIAN = 8  # so that merging a task's sums costs little beside making them
LEAST_POSTERIOR = 1e-3


class Path(NamedTuple):
    hmms: Indices  # those that take any frames, in order
    places: Indices  # for each frame, among the states of those HMMs laid end to end
    states: Indices  # for each frame

    def through(self, models: ModelSet, names: Sequence[str]) -> Path:
        """The same times, in other HMMs with as many states."""
        hmms = [models.logical[name] for name in names]
        chain = np.array([state for hmm in hmms for state in models.hmms[hmm].states], np.int32)
        return Path(np.array(hmms, np.int32), self.places, chain[self.places])

    @property
    def network(self) -> HmmNetwork:
        return HmmNetwork.chain(self.hmms)

    def add_to(self, adder: Accumulator, arranged: Floats) -> None:
        n_frames = len(self.states)
        adder.add_states(arranged, np.arange(n_frames), self.states, np.ones(n_frames))


def best_path(engine: Engine, network: HmmNetwork, frames: Floats, beams: Beams) -> Path | None:
    graph, arranged = network.graph(engine.topologies), engine.arranged(frames)

    def attempt(beam: float) -> Indices | None:
        arcs = Trellis(engine.scorer, viterbi=True, beam=beam).trace(graph, arranged)[2]
        return arcs if len(arcs) else None

    try:
        check_length(graph, len(frames))
        steps = graph.arc_table()[beams.first_success(attempt)]
    except NoPathError:
        return None
    _, _, states, positions, links, _ = steps[steps[:, 2] >= 0].T
    is_first = np.diff(links, prepend=-1) != 0
    hmms = network.hmms[links[is_first]]
    starts = starts_of([len(engine.models.hmms[hmm].states) for hmm in hmms.tolist()])
    return Path(hmms, starts[np.cumsum(is_first) - 1] + positions - 1, states.copy())


class Aligned(NamedTuple):
    """A corpus, with a path for each utterance."""

    corpus: TranscribedCorpus
    paths: Sequence[Path]

    @classmethod
    def of(
        cls,
        models: ModelSet,
        corpus: TranscribedCorpus,
        networks: Sequence[HmmNetwork],
        beams: Beams,
        workers: Workers,
    ) -> Aligned:
        """Utterances that do not fit their networks are left out."""
        work = [
            (corpus.with_only(corpus.utterances[x.start : x.stop]), networks[x.start : x.stop])
            for x in corpus.tasks()
        ]
        found = ordered_map(partial(_best_paths, Engine(models), beams), work, workers)
        pairs = zip(corpus.utterances, (path for paths in found for path in paths), strict=True)
        kept = [(utterance, path) for utterance, path in pairs if path]
        return cls(corpus.with_only([x for x, _ in kept]), [path for _, path in kept])

    def only(self, numbers: Sequence[int]) -> Aligned:
        utterances = [self.corpus.utterances[at] for at in numbers]
        return Aligned(self.corpus.with_only(utterances), [self.paths[at] for at in numbers])

    def sample(self, n_frames: int) -> Aligned:
        """Evenly spread, with at least so many frames if there are."""
        return self.only(range(0, len(self.paths), max(self.corpus.n_frames // n_frames, 1)))

    def pairs(self) -> Iterator[tuple[Floats, Path]]:
        return zip(map(self.corpus.frames, self.corpus.utterances), self.paths, strict=True)

    def map(
        self, function: Callable[[Aligned], Result], workers: Workers, n_frames: int = TASK_FRAMES
    ) -> Iterator[Result]:
        """Over parts of about so many frames."""
        lengths = [len(path.states) for path in self.paths]
        parts = starts_of(lengths)[:-1] // max(n_frames, TASK_FRAMES)
        runs = np.split(np.arange(len(parts)), np.flatnonzero(np.diff(parts)) + 1)
        return ordered_map(function, [self.only(run.tolist()) for run in runs], workers)

    def gather(self, models: ModelSet, workers: Workers) -> Statistics:
        """Without counts of transitions."""
        n_frames = TASK_FRAMES_PER_GAUSSIAN * models.n_gaussians
        return reduce(Statistics.add, self.map(partial(_sums, Engine(models)), workers, n_frames))


def _best_paths(
    engine: Engine, beams: Beams, task: tuple[TranscribedCorpus, Sequence[HmmNetwork]]
) -> list[Path | None]:
    corpus, networks = task
    pairs = zip(corpus.utterances, networks, strict=True)
    return [best_path(engine, network, corpus.frames(x), beams) for x, network in pairs]


def _sums(engine: Engine, part: Aligned) -> Statistics:
    statistics = Statistics.zeros(engine.models)
    adder = engine.accumulator(statistics, least_occupancy=LEAST_POSTERIOR)
    for frames, path in part.pairs():
        path.add_to(adder, engine.arranged(frames))
    return statistics
