"""HDisc's options and set-up for transcribed utterances."""

from __future__ import annotations

from collections.abc import Iterator

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.formats.dictionary import read_dictionary
from pyhmmk.formats.slf import read_network
from pyhmmk.graph.contexts import ContextRules, Contexts
from pyhmmk.graph.engine import make_topologies
from pyhmmk.graph.word_graph import Weights, expand_words
from pyhmmk.model.model_set import ModelSet
from pyhmmk.train.discriminative.ascent import AscentSettings, Iteration
from pyhmmk.train.discriminative.sequence import (
    I_SMOOTHING,
    Rivalry,
    SequenceCriterion,
    train_sequences,
)

from .options import Option, UsageError, non_negative, positive, with_given
from .sample_options import floors
from .standard import HtkCall
from .transcribed import load_transcribed

SEQUENCE_CRITERIA = tuple(I_SMOOTHING)
SEQUENCE_OPTIONS = (
    Option(
        "--boost b",
        "boost",
        "MMI: the margin required for each frame on which a competing hypothesis has the wrong "
        "phone",
        (non_negative,),
    ),
    Option(
        "--i-smoothing n",
        "i_smoothing",
        "utterances: smooth each Gaussian towards its ML estimate, with the weight of n frames "
        "(default: mmi 25, mpe 50, mpfe 100)",
        (non_negative,),
    ),
    Option(
        "--beam f",
        "beam",
        "utterances: the beam on the competing hypotheses' scaled scores (default: 12)",
        (positive,),
    ),
    Option(
        "--network file dictionary",
        "network",
        "utterances: take the competing hypotheses from this word network (default: a phone "
        "bigram of the labels)",
        (str, str),
    ),
)


def start_sequence_training(
    call: HtkCall, models: ModelSet, settings: AscentSettings
) -> tuple[Iterator[Iteration[ModelSet]], list[Corpus]]:
    given = call.options
    if given.boost and given.criterion != "mmi":
        raise UsageError("--boost is for --criterion mmi")
    if given.scale and given.scale > 1:
        raise UsageError("--scale is at most 1: it is about one over HVite's -s")
    criterion = with_given(SequenceCriterion(given.criterion), given)
    data, held_out = load_transcribed(call, models)
    rivalry = None
    if given.network:
        network, dictionary = read_network(given.network[0]), read_dictionary(given.network[1])
        contexts = Contexts(models.logical, dictionary, ContextRules.from_config(call.config))
        words = expand_words(network, dictionary, contexts, make_topologies(models), Weights())
        rivalry = Rivalry.of_network(words.network, data, models)
    print(
        f"{len(data.corpus)} utterances, {data.corpus.lengths.sum()} frames; {criterion.name} "
        f"criterion, scale {criterion.scale:g}; the objective and the accuracy are per frame"
    )
    limits = floors(call, models, data.corpus)
    steps = train_sequences(models, data, criterion, limits, settings, held_out, rivalry)
    return steps, [each.corpus for each in (data, held_out) if each]
