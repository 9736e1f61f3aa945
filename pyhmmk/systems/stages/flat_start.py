"""Monophones from nothing. Lengths are in frames of 10 ms."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pyhmmk.corpus.moments import frame_moments
from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.errors import InputError
from pyhmmk.formats.config import Config
from pyhmmk.graph.transcripts import GENERAL, SILENCE
from pyhmmk.model.arrays import Floats
from pyhmmk.model.dictionary import Pronunciation
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.topology import prototypes
from pyhmmk.systems.folder import System
from pyhmmk.systems.schedule import Training
from pyhmmk.systems.stages.passes import cut_long_utterances, reestimate

QUIET_SHARE = 0.1  # of the frames, from which the pause model starts
FIRST_OPENING, FEWEST_OPENING_FRAMES = 500, 60
FLAT_START_FRAMES, MONOPHONE_FRAMES = 50_000, 150_000
MOST_WORDS_PER_FRAME = 0.06


@dataclass(frozen=True)
class FlatStart:
    """Monophones from nothing, with long recordings cut at their pauses."""

    n_states: int = 3
    is_start = True

    def __call__(self, training: Training) -> None:
        corpus = training.corpus
        if not (dictionary := corpus.dictionary):
            raise InputError("a flat start needs a corpus with a dictionary; use `read_speech`")
        spellings = [pronunciation for entry in dictionary.values() for pronunciation in entry]
        names = sorted({SILENCE, GENERAL}.union(*(spelling.phones for spelling in spellings)))
        words = (word for utterance in corpus.utterances for word in utterance.words)
        pace = corpus.n_frames / max(sum(len(dictionary[word][0].phones) for word in words), 1)
        flat = _flat_phones(names, self.n_states, training.kind, training.sample, pace)
        spoken = {word: entry for word, entry in dictionary.items() if word[0] != " "}
        training.system = System(
            flat,
            config=Config().overridden(FORCECXTEXP="T"),  # triphones, once there are any
            dictionary={SILENCE: [Pronunciation((SILENCE,), "")]} | spoken,
            adds_pauses=True,
        )
        # Flat models know nothing of where they are in a long recording. So they learn from the
        # openings first, and those grow as the models do.
        opening, longest = FIRST_OPENING, max((len(each.span) for each in training.long), default=0)
        while True:
            openings = [_opening(utterance, opening) for utterance in training.long]
            part = thinned(corpus.with_only(training.short + openings), FLAT_START_FRAMES)
            reestimate(training, "flat start", part, 6 if opening == FIRST_OPENING else 2, "mv")
            if part.n_frames >= FLAT_START_FRAMES or opening >= longest:
                break
            opening += opening // 2
        if training.long:  # a phone that the openings hardly had may have settled on another sound
            is_rare = (training.occupancy < FEWEST_OPENING_FRAMES)[:, None]
            training.models = replace(
                training.models,
                means=np.where(is_rare, flat.means, training.models.means),
                variances=np.where(is_rare, flat.variances, training.models.variances),
            )
        for _ in range(2 if training.long else 1):
            cut_long_utterances(training)
            reestimate(training, "monophones", thinned(training.pieces, MONOPHONE_FRAMES), 3)


def thinned(corpus: TranscribedCorpus, n_frames: int) -> TranscribedCorpus:
    """Evenly spread, with at least so many frames if there are."""
    return corpus.with_only(corpus.utterances[:: max(corpus.n_frames // n_frames, 1)])


def _opening(utterance: Utterance, n_frames: int) -> Utterance:
    if n_frames >= len(utterance.span):
        return utterance
    words = slice(int(n_frames * MOST_WORDS_PER_FRAME))
    return utterance.part(slice(n_frames), words)._replace(is_opening=True)


def _flat_phones(
    names: list[str], n_states: int, kind: ParameterKind, frames: Floats, frames_per_phone: float
) -> ModelSet:
    """Phones start from the louder frames and at the corpus's pace; the pause from the quietest."""
    models = prototypes(dict.fromkeys(names, (n_states, 1)), kind, [frames.shape[1]])
    statics = frames[:, : frames.shape[1] // kind.n_blocks]
    loudness = statics[:, -1] if kind.has("0") or kind.has("E") else statics.sum(axis=1)
    order = np.argsort(loudness, kind="stable")
    n_quiet = max(int(QUIET_SHARE * len(frames)), 1)
    quiet, loud = (frame_moments(frames[rows]) for rows in (order[:n_quiet], order[n_quiet - 1 :]))
    stay = float(np.clip(1 - n_states / (0.85 * frames_per_phone), 0.3, 0.8))
    for hmm in models.hmms:
        moments, loop = (quiet, 0.9) if hmm.name == SILENCE else (loud, stay)
        models.means[list(hmm.states)] = moments.mean
        models.variances[list(hmm.states)] = np.maximum(moments.variance, 0.1 * loud.safe_variance)
        matrix = models.transitions[hmm.transition]
        for state in range(1, n_states + 1):
            matrix[state, state : state + 2] = loop, 1 - loop
        if hmm.name == SILENCE:  # a long pause may go round again, through breaths and clicks
            matrix[n_states, [1, -1]] = (1 - loop) / 2
    return models
