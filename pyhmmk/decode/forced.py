"""Transcribed utterances, each with the state that its transcript puts at every frame."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Batch, Corpus
from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.decode.classify import check_corpus
from pyhmmk.decode.decoder import Decoder
from pyhmmk.errors import InputError
from pyhmmk.formats.labels import Label
from pyhmmk.graph.beams import Beams, NoPathError, Pruning, check_length
from pyhmmk.graph.engine import Acoustics, Engine
from pyhmmk.graph.transcripts import transcript_network
from pyhmmk.graph.word_graph import Weights
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Doubles, Floats, Integers
from pyhmmk.model.model_set import ModelSet
from pyhmmk.parallel.workers import Workers, ordered_map

BEAMS = Beams(400, 0, 1e12, factor=10)
MOST_SEARCH_STEPS = 1_000_000_000  # frames x active states: it bounds a hopeless search


class Reference(NamedTuple):
    labels: list[str]
    # Both have the smallest type that fits, since those of a whole corpus stay in memory.
    states: Integers  # (n_frames,)
    phone_lengths: Integers  # at each frame, how long its phone lasts


class Transcribed(NamedTuple):
    corpus: Corpus
    references: list[Reference]
    transition_counts: Doubles  # of the paths that were searched for, as `flat_transitions`


def pruning_for(n_frames: int) -> Pruning:
    """For searching a transcript's words."""
    most_active = max(MOST_SEARCH_STEPS // n_frames, 1000)
    return Pruning(Beams(250, 0, 1e5, factor=6), max_active=most_active)


def aligned(
    models: ModelSet,
    corpus: TranscribedCorpus,
    workers: Workers = None,
    decoder: Decoder | None = None,
) -> Transcribed:
    """A corpus with a dictionary needs a decoder, which chooses pronunciations and pauses."""

    def labels(utterance: Utterance) -> Sequence[Label]:
        if not (decoder and corpus.dictionary):
            return utterance.timed or list(map(Label, utterance.words))
        frames = corpus.frames(utterance)
        network = decoder.compile(transcript_network(utterance.words), Weights(), "phones")
        with suppress(NoPathError):
            found = decoder.search(frames, network, pruning_for(len(frames))).best()
            return [Label(phone.name) for phone in found.phones]
        return []

    check_corpus(models, batched := corpus.batched(workers))
    transcripts = ordered_map(labels, corpus.utterances, workers if corpus.dictionary else 1)
    return transcribed(models, batched, list(transcripts))


def transcribed(
    models: ModelSet,
    corpus: Corpus,
    transcripts: Sequence[Sequence[Label]] | Mapping[int, Sequence[Label]],
    scoring: Acoustics | None = None,
) -> Transcribed:
    """`transcripts` has an entry for each file. Utterances that do not fit theirs are skipped.

    Where every model has one state, times in the labels are the alignment.
    """
    engine, period_100ns = Engine(models), corpus.period_100ns
    acoustics, n_transitions = scoring or engine, len(models.flat_transitions)

    def reference(
        frames: Floats,
        labels: Sequence[Label],
        counts: Doubles,
        trellis: Callable[[float], Trellis],
    ) -> Reference | None:
        hmms, names = [models.logical[label.name] for label in labels], [x.name for x in labels]
        if not hmms:
            return None
        chain = [models.hmms[hmm].states for hmm in hmms]
        if all(
            len(s) == 1 and label.start is not None for s, label in zip(chain, labels, strict=True)
        ):
            starts = [round((label.start or 0) / period_100ns) for label in labels[1:]]
            links = np.searchsorted(np.maximum.accumulate(starts), np.arange(len(frames)), "right")
            states = np.array(chain)[links, 0]
        else:
            graph, arranged = engine.chain(hmms), acoustics.arranged(frames)

            def attempt(beam: float) -> Integers | None:
                return arcs if len(arcs := trellis(beam).trace(graph, arranged)[2]) else None

            try:
                check_length(graph, len(frames))
                steps = graph.arc_table()[BEAMS.first_success(attempt)]
            except NoPathError:
                return None
            _, _, states, _, links, moves = steps.T
            np.add.at(counts, moves[moves >= 0], 1)
            states, links = states[states >= 0], links[states >= 0]
        return Reference(names, _narrowed(states), _narrowed(np.bincount(links)[links]))

    def of_batch(
        batch: Batch, said: Sequence[Sequence[Label]]
    ) -> tuple[list[Reference | None], Doubles]:
        counts = np.zeros(n_transitions)
        trellis = cache(lambda beam: Trellis(acoustics.scorer, viterbi=True, beam=beam))
        pairs = zip(batch.sequences(), said, strict=True)
        return [reference(frames, labels, counts, trellis) for frames, labels in pairs], counts

    found: list[Reference | None] = []
    transition_counts = np.zeros(n_transitions)
    for references, counts in corpus.map(
        of_batch, [transcripts[at.number] for at in corpus.origins]
    ):
        found += references
        transition_counts += counts
    if not any(found):
        raise InputError("no utterance has enough frames for its transcript")
    unusable = np.array([reference is None for reference in found])
    usable = corpus.skipping(unusable, "too few frames for the transcript")
    return Transcribed(usable, list(filter(None, found)), transition_counts)


def _narrowed(values: Integers) -> Integers:
    return values.astype(np.min_scalar_type(values.max()))
