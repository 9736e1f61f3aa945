"""Transcribed utterances, each with the state that its transcript puts at every frame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Batch, Corpus
from pyhmmk.errors import InputError
from pyhmmk.formats.labels import Label
from pyhmmk.graph.engine import Acoustics, Engine
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Doubles, Floats, Integers
from pyhmmk.model.model_set import ModelSet

BEAMS = (400.0, 4000.0, np.inf)


class Reference(NamedTuple):
    labels: list[str]
    # Both have the smallest type that fits, since those of a whole corpus stay in memory.
    states: Integers  # (n_frames,)
    phone_lengths: Integers  # at each frame, how long its phone lasts


class Transcribed(NamedTuple):
    corpus: Corpus
    references: list[Reference]
    transition_counts: Doubles  # of the paths that were searched for, as `flat_transitions`


def transcribed(
    models: ModelSet,
    corpus: Corpus,
    transcripts: Sequence[Sequence[Label]] | Mapping[int, Sequence[Label]],
    stand_in: Acoustics | None = None,
) -> Transcribed:
    """`transcripts` has an entry for each file. Utterances that do not fit theirs are skipped.

    Where every model has one state, times in the labels are the alignment.
    """
    engine, period_100ns = Engine(models), corpus.period_100ns
    acoustics, n_transitions = stand_in or engine, len(models.flat_transitions)

    def reference(frames: Floats, labels: Sequence[Label], counts: Doubles) -> Reference | None:
        hmms, names = [models.logical[label.name] for label in labels], [x.name for x in labels]
        if not hmms:
            return None
        own = [models.hmms[hmm].states for hmm in hmms]
        if all(
            len(s) == 1 and label.start is not None for s, label in zip(own, labels, strict=True)
        ):
            starts = [round((label.start or 0) / period_100ns) for label in labels[1:]]
            links = np.searchsorted(np.maximum.accumulate(starts), np.arange(len(frames)), "right")
            states = np.array(own)[links, 0]
        else:
            graph, arranged = engine.chain(hmms), acoustics.arranged(frames)
            for beam in BEAMS:
                trellis = Trellis(acoustics.scorer, viterbi=True, beam=beam)
                if len(arcs := trellis.trace(graph, arranged)[2]):
                    break
            else:
                return None
            steps = graph.arc_table()[arcs]
            np.add.at(counts, steps[steps[:, 5] >= 0, 5], 1)
            states, links = steps[steps[:, 2] >= 0][:, [2, 4]].T
        return Reference(names, _narrowed(states), _narrowed(np.bincount(links)[links]))

    def of_batch(
        batch: Batch, own: Sequence[Sequence[Label]]
    ) -> tuple[list[Reference | None], Doubles]:
        counts = np.zeros(n_transitions)
        pairs = zip(batch.sequences(), own, strict=True)
        return [reference(frames, labels, counts) for frames, labels in pairs], counts

    found: list[Reference | None] = []
    transition_counts = np.zeros(n_transitions)
    for references, counts in corpus.map(
        of_batch, [transcripts[at.number] for at in corpus.origins]
    ):
        found += references
        transition_counts += counts
    if not any(found):
        raise InputError("no utterance has enough frames for its transcript")
    unusable = np.array([own is None for own in found])
    usable = corpus.skipping(unusable, "too few frames for the transcript")
    return Transcribed(usable, [own for own in found if own], transition_counts)


def _narrowed(values: Integers) -> Integers:
    return values.astype(np.min_scalar_type(values.max()))
