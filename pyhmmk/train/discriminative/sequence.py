"""MMI and MPE on whole utterances, against a graph of all rivals.

The first pass searches the whole graph. The nodes that it finds in each stretch of an utterance are
that utterance's lattice, to which later passes keep unless it loses the transcript.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Batch
from pyhmmk.decode.classify import Classifier
from pyhmmk.decode.forced import Reference, Transcribed
from pyhmmk.errors import InputError, listing
from pyhmmk.graph.denominator import PhoneBigram, state_phones
from pyhmmk.graph.engine import Engine, HmmNetwork, chain_graph, make_topologies
from pyhmmk.kernels.rivals import BoostedScorer
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.model.arrays import Doubles, Floats, Integers
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import Statistics
from pyhmmk.parallel.pickling import PickledAsArguments
from pyhmmk.train.discriminative.ascent import AscentSettings, Iteration, climb
from pyhmmk.train.discriminative.ebw import DefaultUpdate
from pyhmmk.train.discriminative.occupancy import Cells, Occupier
from pyhmmk.train.discriminative.statistics import EbwStatistics, Performance, Side
from pyhmmk.train.floors import Floors
from pyhmmk.train.ml.gaussian_update import with_floored_variances

USUAL_SCALE = 0.1
TRANSCRIPT_BEAM = 50.0
I_SMOOTHING = {"mmi": 25.0, "mpe": 50.0, "mpfe": 100.0}
SETTINGS = AscentSettings(max_iterations=6, patience=2)


class SequenceCriterion(NamedTuple):
    name: Literal["mmi", "mpe", "mpfe"] = "mmi"
    scale: float = USUAL_SCALE  # on the acoustic scores; about one over the language weight
    boost: float = 0.0
    beam: float = 12.0  # on the rivals' scaled scores
    least_posterior: float = 1e-4
    i_smoothing: float | None = None  # frames of the ML estimate for each Gaussian


class Rivalry(NamedTuple):
    """What competes with a transcript, and what its grammar gives the transcript itself."""

    network: HmmNetwork
    log_probability: Callable[[Reference], float]

    @classmethod
    def of_phones(cls, data: Transcribed, models: ModelSet) -> Rivalry:
        bigram = PhoneBigram([reference.labels for reference in data.references], models)
        return cls(bigram.network(), lambda reference: bigram.log_probability(reference.labels))

    @classmethod
    def of_network(cls, network: HmmNetwork, data: Transcribed, models: ModelSet) -> Rivalry:
        """Refuses a network that cannot produce the transcripts."""
        topologies, known = make_topologies(models), dict[tuple[str, ...], float]()
        graph = network.graph(topologies)

        def log_probability(reference: Reference) -> float:
            if (labels := tuple(reference.labels)) not in known:
                chain = chain_graph(topologies, [models.logical[name] for name in labels])
                occupier = Occupier(Scorer(models.n_states), np.inf)
                within, alone = (occupier.along(way, reference.states) for way in (graph, chain))
                known[labels] = within - alone
            return known[labels]

        pairs = zip(data.corpus.origins, data.references, strict=True)
        if lacking := [origin.name for origin, said in pairs if log_probability(said) == -np.inf]:
            raise InputError(
                f"the network cannot produce the labels of {listing(lacking)}; it needs their "
                "words, silences and pronunciations, and the config's context rules must give "
                "the same models"
            )
        return cls(network, log_probability)


def sequence_statistics(
    models: ModelSet,
    data: Transcribed,
    rivalry: Rivalry,
    criterion: SequenceCriterion,
    gathers: bool = True,
    lattices: list[Integers | None] | None = None,
) -> EbwStatistics:
    """The objective, and statistics that are its gradient divided by the scale.

    A frame counts as correct if the likeliest state among the rivals belongs to its phone.
    Each utterance's search is kept within its entry of `lattices`, which a whole search fills in.
    """
    job = _SequencePass(models, rivalry.network, criterion, gathers)
    log_probabilities = list(map(rivalry.log_probability, data.references))
    earlier = lattices or [None] * len(data.references)
    columns, found = (data.references, log_probabilities, earlier), list[Integers | None]()
    result = data.corpus.map_reduce_noting(job, EbwStatistics.add, found.extend, *columns)
    earlier[:] = [old if new is None else new for old, new in zip(earlier, found, strict=True)]
    if not result.performance.n_decisions:
        raise InputError("no path through the rivals' network fits any utterance")
    return result


class _SequencePass(PickledAsArguments):
    def __init__(
        self, models: ModelSet, network: HmmNetwork, criterion: SequenceCriterion, gathers: bool
    ) -> None:
        self.engine, self.phones = Engine(models), state_phones(models)
        self.topologies = make_topologies(models, criterion.scale)
        self.rivals = network.graph(self.topologies)
        self.criterion, self.gathers = criterion, gathers

    def __call__(
        self,
        batch: Batch,
        references: Sequence[Reference],
        log_probabilities: Sequence[float],
        lattices: Sequence[Integers | None],
    ) -> tuple[EbwStatistics, list[Integers | None]]:
        models, criterion = self.engine.models, self.criterion
        frames = self.engine.arranged(batch.used_frames())
        right = self.phones[np.concatenate([reference.states for reference in references])]
        marked = np.column_stack([frames, right.astype(np.float32)])
        among_rivals = self._occupier(criterion.beam, criterion.boost, is_loop=True)
        in_transcript = self._occupier(TRANSCRIPT_BEAM, 0.0, is_loop=False)
        for_, against, ml = (Statistics.zeros(models) for _ in range(3))
        gradients, occupancies, saids = list[Cells](), list[Cells](), list[Cells]()
        objective, n_frames, end = 0.0, 0, 0
        found: list[Integers | None] = []
        for reference, log_probability, within in zip(
            references, log_probabilities, lattices, strict=True
        ):
            rows = slice(start := end, end := end + len(reference.states))
            said_graph = chain_graph(self.topologies, [models.logical[x] for x in reference.labels])
            said_score, said, said_moves = in_transcript(said_graph, marked[rows])
            said_score += log_probability
            at_least = said_score - criterion.boost * (end - start)
            all_score, occupancy, moves = among_rivals(self.rivals, marked[rows], at_least, within)
            is_new = among_rivals.was_whole and all_score > -np.inf
            found.append(among_rivals.latest.visited() if is_new else None)
            if -np.inf in (said_score, all_score):
                continue
            saids.append(said.moved(start))
            occupancies.append(occupancy.moved(start))
            if criterion.name == "mmi":
                gain, moves = said_score - all_score, said_moves - moves
            else:
                rewards = _rewards(criterion, reference)
                gain, gradient, moves = among_rivals.latest.expect(
                    self.phones, right[rows], *rewards
                )
                gradients.append(Cells(*gradient).moved(start))
            objective, n_frames = objective + gain, n_frames + end - start
            for_.transition_counts += np.maximum(moves, 0)
            against.transition_counts += np.maximum(-moves, 0)
        said, occupancy = Cells.joined(saids), Cells.joined(occupancies)
        if self.gathers:
            slope = said.less(occupancy) if criterion.name == "mmi" else Cells.joined(gradients)
            self._add(for_, frames, slope)
            self._add(against, frames, slope._replace(values=-slope.values))
            if criterion.i_smoothing != 0:
                self._add(ml, frames, said)
        likeliest = occupancy.likeliest()
        n_correct = int((self.phones[likeliest.states] == right[likeliest.frames]).sum())
        total = Performance(objective, n_correct, n_frames)
        return EbwStatistics(total, Side(for_, np.zeros(1)), Side(against, np.zeros(1)), ml), found

    def _occupier(self, beam: float, boost: float, is_loop: bool) -> Occupier:
        scale, least = self.criterion.scale, self.criterion.least_posterior
        widening = max(scale / USUAL_SCALE, 1)  # a larger scale spreads the scores
        scorer = BoostedScorer(self.engine.scorer, self.phones, scale, boost)
        return Occupier(scorer, beam * widening, least, is_loop)

    def _add(self, statistics: Statistics, frames: Floats, cells: Cells) -> None:
        """Only the positive weights."""
        least = self.criterion.least_posterior
        adder = self.engine.accumulator(statistics, least_occupancy=least)
        adder.add_states(frames, *cells.chosen(cells.values > least))


def _rewards(criterion: SequenceCriterion, reference: Reference) -> tuple[Doubles, float]:
    if criterion.name == "mpfe":
        return np.ones(len(reference.states)), 0.0
    # A phone earns -1 + 2 * (its overlap with the same phone), which a graph can sum by frames.
    return 2 / reference.phone_lengths, -1.0


def train_sequences(
    models: ModelSet,
    data: Transcribed,
    criterion: SequenceCriterion,
    floors: Floors,
    settings: AscentSettings = SETTINGS,
    held_out: Transcribed | None = None,
    rivalry: Rivalry | None = None,
) -> Iterator[Iteration[ModelSet]]:
    """By the classifiers' EBW. The rivals are by default a phone bigram of the transcripts."""
    rivals = rivalry or Rivalry.of_phones(data, models)
    update = DefaultUpdate(floors, settings.flags.replace("p", ""), settings.e, settings.tau)
    n_frames = (
        I_SMOOTHING[criterion.name] if criterion.i_smoothing is None else criterion.i_smoothing
    )

    def step(start: ModelSet, current: EbwStatistics, damping: float) -> ModelSet:
        prior = None
        if current.ml and n_frames and not models.is_discrete:
            prior = current.ml.gaussian_sums(start).with_count(n_frames)
        one_class = Classifier(start, np.ones(1))
        return update(one_class, current.numerator, current.denominator, damping, prior).models

    def check(candidate: ModelSet) -> Performance | None:
        unboosted = criterion._replace(boost=0.0)
        return held_out and sequence_statistics(candidate, held_out, rivals, unboosted, False)[0]

    if "v" in settings.flags:
        models = with_floored_variances(models, floors)
    lattices: list[Integers | None] = [None] * len(data.references)
    evaluate = partial(
        sequence_statistics, data=data, rivalry=rivals, criterion=criterion, lattices=lattices
    )
    return climb(models, evaluate, step, check, settings, None, partial(evaluate, gathers=False))
