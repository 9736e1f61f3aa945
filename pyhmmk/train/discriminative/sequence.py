"""MMI and MPE on whole utterances, against a graph of all rivals and with no lattices."""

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
from pyhmmk.kernels.graph import Graph
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Doubles, Floats, Integers, Mask
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import Statistics
from pyhmmk.parallel.pickling import PickledAsArguments
from pyhmmk.train.discriminative.ascent import AscentSettings, Iteration, climb
from pyhmmk.train.discriminative.ebw import DefaultUpdate
from pyhmmk.train.discriminative.statistics import EbwStatistics, Performance, Side
from pyhmmk.train.floors import Floors
from pyhmmk.train.ml.gaussian_update import with_floored_variances

USUAL_SCALE = 0.1
TRANSCRIPT_BEAM = 50.0
I_SMOOTHING = {"mmi": 25.0, "mpe": 50.0, "mpfe": 100.0}
SETTINGS = AscentSettings(max_iterations=6, patience=2)
PRUNING_LOSS = 0.1  # the most that a beam may take from a sum of paths, in nats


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
                occupier = Occupier(models.n_states, np.inf)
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


class Occupier:
    """Posteriors from tables of scores. A search that went wrong is repeated unpruned."""

    def __init__(self, n_states: int, beam: float, least_posterior: float = 0.0) -> None:
        self._n_states, scorer = n_states, Scorer(n_states)
        self._trellises = [
            Trellis(scorer, beam=width, least_posterior=least_posterior) for width in (beam, np.inf)
        ]

    def __call__(
        self, graph: Graph, scores: Floats, at_least: float = -np.inf
    ) -> tuple[float, Floats, Doubles]:
        """`at_least` is the score of some paths that the graph is known to have."""
        for trellis in self._trellises:
            self.latest = trellis
            if (result := trellis.occupy(graph, scores))[0] > at_least - PRUNING_LOSS:
                break
        return result

    def along(self, graph: Graph, states: Integers) -> float:
        """The log probability that the graph's arcs give this sequence of states."""
        table = np.full((len(states), self._n_states), -np.inf, np.float32)
        table[np.arange(len(states)), states] = 0
        return self(graph, table)[0]


def sequence_statistics(
    models: ModelSet,
    data: Transcribed,
    rivalry: Rivalry,
    criterion: SequenceCriterion,
    gathers: bool = True,
) -> EbwStatistics:
    """The objective, and statistics that are its gradient divided by the scale.

    A frame counts as correct if the likeliest state among the rivals belongs to its phone.
    """
    job = _SequencePass(models, rivalry.network, criterion, gathers)
    log_probabilities = list(map(rivalry.log_probability, data.references))
    result = data.corpus.map_reduce(job, EbwStatistics.add, data.references, log_probabilities)
    if not result.performance.n_decisions:
        raise InputError("no path through the rivals' network fits any utterance")
    return result


class _SequencePass(PickledAsArguments):
    def __init__(
        self, models: ModelSet, network: HmmNetwork, criterion: SequenceCriterion, gathers: bool
    ) -> None:
        self.engine, self.phones = Engine(models), state_phones(models)
        self.same_phone = np.arange(self.phones.max() + 1)[:, None] == self.phones
        self.topologies = make_topologies(models, criterion.scale)
        self.rivals = network.graph(self.topologies)
        self.criterion, self.gathers = criterion, gathers

    def __call__(
        self, batch: Batch, references: Sequence[Reference], log_probabilities: Sequence[float]
    ) -> EbwStatistics:
        engine, models, criterion = self.engine, self.engine.models, self.criterion
        widening = max(criterion.scale / USUAL_SCALE, 1)  # a larger scale spreads the scores
        for_, against, ml = (Statistics.zeros(models) for _ in range(3))
        least = criterion.least_posterior
        adders = [engine.accumulator(sums, least_occupancy=least) for sums in (for_, against, ml)]
        among_rivals = Occupier(models.n_states, criterion.beam * widening, least)
        in_transcript = Occupier(models.n_states, TRANSCRIPT_BEAM * widening, least)
        total = Performance(0.0, 0, 0)
        for given, reference, log_probability in zip(
            batch.sequences(), references, log_probabilities, strict=True
        ):
            frames = engine.arranged(given)
            scores = engine.scorer.scores(frames)
            scores -= scores.max(axis=1, keepdims=True)  # it cancels, and float32 keeps more digits
            scores *= np.float32(criterion.scale)
            said_graph = chain_graph(self.topologies, [models.logical[x] for x in reference.labels])
            said_score, said, said_moves = in_transcript(said_graph, scores)
            said_score += log_probability
            is_right = self.same_phone[self.phones[reference.states]]
            if criterion.boost:
                np.subtract(scores, np.float32(criterion.boost), out=scores, where=is_right)
            at_least = said_score - criterion.boost * len(frames)
            all_score, occupancy, moves = among_rivals(self.rivals, scores, at_least)
            if -np.inf in (said_score, all_score):
                continue
            n_correct = int(is_right[np.arange(len(frames)), occupancy.argmax(axis=1)].sum())
            if criterion.name == "mmi":
                objective = said_score - all_score
                gradient, moves = said - occupancy, said_moves - moves
            else:
                rewards = _rewards(criterion, is_right, reference)
                objective, gradient, moves = among_rivals.latest.expect(*rewards)
            total = total.add(Performance(objective, n_correct, len(frames)))
            if self.gathers:
                adders[0].add_table(frames, gradient)
                adders[1].add_table(frames, gradient, -1)
                if criterion.i_smoothing != 0:
                    adders[2].add_table(frames, said)
                for_.transition_counts += np.maximum(moves, 0)
                against.transition_counts += np.maximum(-moves, 0)
        return EbwStatistics(total, Side(for_, np.zeros(1)), Side(against, np.zeros(1)), ml)


def _rewards(
    criterion: SequenceCriterion, is_right: Mask, reference: Reference
) -> tuple[Floats, float]:
    if criterion.name == "mpfe":
        return is_right.astype(np.float32), 0.0
    # A phone earns -1 + 2 * (its overlap with the same phone), which a graph can sum by frames.
    return (2 * is_right / reference.phone_lengths[:, None]).astype(np.float32), -1.0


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
    evaluate = partial(sequence_statistics, data=data, rivalry=rivals, criterion=criterion)
    return climb(models, evaluate, step, check, settings, None, partial(evaluate, gathers=False))
