"""Training an aligner's models on the corpus itself, from a flat start."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyhmmk.align.clips import Progress
from pyhmmk.align.front_ends import KIND
from pyhmmk.align.search import RULES, pruning_for
from pyhmmk.corpus.corpus import BATCH_FRAMES
from pyhmmk.corpus.moments import frame_moments
from pyhmmk.corpus.speech.records import Token
from pyhmmk.decode.decoder import Decoder
from pyhmmk.edit.models.cloning import clone_models
from pyhmmk.edit.models.mixtures import split_mixtures
from pyhmmk.edit.trees.automatic import derive_questions, tie_triphones
from pyhmmk.errors import InputError
from pyhmmk.formats.trees import Forest
from pyhmmk.graph import transcripts as networks
from pyhmmk.graph.beams import Beams, NoPathError
from pyhmmk.graph.contexts import Contexts
from pyhmmk.graph.engine import Engine, HmmNetwork, make_topologies
from pyhmmk.graph.transcripts import GENERAL, PAUSE, SILENCE, search_dictionary, transcript_network
from pyhmmk.graph.word_graph import Weights, expand_words
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.model_set import Macro, ModelSet
from pyhmmk.model.statistics import PassTotals
from pyhmmk.model.topology import prototypes
from pyhmmk.parallel.merge_tree import tree_reduce
from pyhmmk.parallel.workers import ordered_map
from pyhmmk.train.floors import default_floors
from pyhmmk.train.ml.embedded import Utterance, accumulate
from pyhmmk.train.ml.update import MlUpdate

N_STATES = 3
C0 = 12  # the column of the energy
QUIET_SHARE = 0.1  # of the frames, from which the pause model starts
VARIANCE_FLOOR = 0.02
BEAMS = Beams(120, 0, 500, factor=4)  # a transcript that needs more is probably wrong
# In frames of 10 ms.
LONGEST_WHOLE, PIECE, FIRST_OPENING = 3000, 1000, 500
FLAT_START_FRAMES, MONOPHONE_FRAMES, TRIPHONE_FRAMES = 50_000, 150_000, 120_000
FRAMES_PER_STATE, FRAMES_PER_GAUSSIAN = 1200, 150
MOST_STATES, MOST_GAUSSIANS = 2000, 4
MOST_WORDS_PER_FRAME = 0.06


class Speech(NamedTuple):
    frames: Floats
    tokens: Sequence[Token]
    is_opening: bool = False  # the frames may end before the words do


def train_models(
    speech: Sequence[Speech], lexicon: Dictionary, n_threads: int | None, progress: Progress
) -> tuple[ModelSet, Forest | None]:
    """Monophones or, given twenty minutes, word-internal triphones and their trees."""
    trainer = _Trainer(speech, lexicon, n_threads, progress)
    short = [own for own in speech if len(own.frames) <= LONGEST_WHOLE]
    long = [own for own in speech if len(own.frames) > LONGEST_WHOLE]

    # Flat models know nothing of where they are in a long recording. So they learn from the
    # openings first, and those grow as the models do.
    opening = FIRST_OPENING
    while True:
        part = _sample(short + [_opening(own, opening) for own in long], FLAT_START_FRAMES)
        trainer.run("flat start", part, 6 if opening == FIRST_OPENING else 2, "mv")
        if _n_frames(part) >= FLAT_START_FRAMES or opening >= max(map(_length, long), default=0):
            break
        opening += opening // 2
    for _ in range(2 if long else 1):
        pieces = short + trainer.cut(long)
        occupancy = trainer.run("monophones", _sample(pieces, MONOPHONE_FRAMES), 3)

    trees, n_frames = None, _n_frames(pieces)
    if n_frames >= TRIPHONE_FRAMES:
        trees = trainer.grow_triphones(
            pieces, occupancy, min(n_frames // FRAMES_PER_STATE, MOST_STATES)
        )
        occupancy = trainer.run("triphones", pieces, 1)
    for size in (2, MOST_GAUSSIANS):
        now = np.diff(trainer.models.mixture_start)
        wanted = np.clip(occupancy // FRAMES_PER_GAUSSIAN, now, size).astype(int)
        trainer.models = split_mixtures(trainer.models, wanted)
        occupancy = trainer.run(f"{size} Gaussians", pieces, 2)
    return trainer.models, trees


def _length(speech: Speech) -> int:
    return len(speech.frames)


def _n_frames(speech: Sequence[Speech]) -> int:
    return sum(map(_length, speech))


def _sample(speech: Sequence[Speech], n_frames: int) -> Sequence[Speech]:
    """Evenly spread, with at least so many frames if there are."""
    return speech[:: max(_n_frames(speech) // n_frames, 1)]


def _opening(speech: Speech, n_frames: int) -> Speech:
    if n_frames >= len(speech.frames):
        return speech
    return Speech(
        speech.frames[:n_frames], speech.tokens[: int(n_frames * MOST_WORDS_PER_FRAME)], True
    )


class _Trainer:
    def __init__(
        self,
        speech: Sequence[Speech],
        lexicon: Dictionary,
        n_threads: int | None,
        progress: Progress,
    ) -> None:
        self.n_threads, self.progress = n_threads, progress
        tokens = [token for own in speech for token in own.tokens]
        phones = {networks.model_name(phone) for phone in networks.spoken_phones(tokens, lexicon)}
        names = sorted(phones | {SILENCE, GENERAL})
        self.dictionary = search_dictionary(tokens, lexicon, names)
        n_phones = sum(len(self.dictionary[networks.word_of(token)][0].phones) for token in tokens)
        frames = np.concatenate([own.frames[::10] for own in speech])
        self.models = _flat_models(names, frames, _n_frames(speech) / max(n_phones, 1))
        variance = frame_moments(frames).safe_variance
        self.floors = default_floors(self.models, variance, fraction=VARIANCE_FLOOR)

    def run(
        self, stage: str, speech: Sequence[Speech], n_passes: int, flags: str = "tmvw"
    ) -> Doubles:
        """Baum-Welch passes. Returns each state's occupancy."""
        contexts = Contexts(self.models.logical, self.dictionary, RULES)
        topologies = make_topologies(self.models)
        tasks: list[list[tuple[Floats, HmmNetwork]]] = [[]]
        n_frames = 0
        for frames, tokens, is_opening in speech:
            if n_frames >= BATCH_FRAMES // 2:
                tasks.append([])
                n_frames = 0
            network = transcript_network(tokens, is_opening)
            words = expand_words(network, self.dictionary, contexts, topologies, Weights())
            tasks[-1].append((frames, words.network))
            n_frames += len(frames)
        for number in range(n_passes):
            self.progress(stage, number, n_passes)
            totals = self._gather(tasks)
            if not totals.n_frames:
                raise InputError("no recording fits its transcript; are they of the same speech?")
            occupancy = totals.state_occupancy(self.models)
            self.models = MlUpdate(self.floors, flags, False)(self.models, totals.statistics)
        return occupancy

    def _gather(self, tasks: list[list[tuple[Floats, HmmNetwork]]]) -> PassTotals:
        engine = Engine(self.models)

        def of_task(task: list[tuple[Floats, HmmNetwork]]) -> PassTotals:
            totals = PassTotals.zeros(self.models)
            utterances = (Utterance(x, own.graph(engine.topologies), []) for x, own in task)
            accumulate(engine, utterances, BEAMS, totals)
            return totals

        return tree_reduce(PassTotals.add, ordered_map(of_task, tasks, self.n_threads))

    def cut(self, long: Sequence[Speech]) -> list[Speech]:
        """Align long recordings, and cut them between words, in a pause where there is one."""
        decoder = Decoder(Engine(self.models), self.dictionary, RULES)

        def pieces(speech: Speech) -> list[Speech]:
            network = decoder.compile(transcript_network(speech.tokens), Weights(), "words")
            try:
                found = decoder.search(speech.frames, network, pruning_for(len(speech.frames)))
            except NoPathError:
                return []  # it is reported when the corpus is aligned
            cuts = [(0, 0)]
            for n_tokens, pause in enumerate(w for w in found.best().words if w.name == PAUSE):
                needed = PIECE if pause.end > pause.start else 2 * PIECE
                if pause.start - cuts[-1][0] > needed and n_tokens < len(speech.tokens):
                    cuts.append(((pause.start + pause.end) // 2, n_tokens))
            cuts.append((len(speech.frames), len(speech.tokens)))
            return [
                Speech(speech.frames[a:b], speech.tokens[i:j]) for (a, i), (b, j) in pairwise(cuts)
            ]

        self.progress("cutting long recordings", 0, 1)
        return [piece for own in ordered_map(pieces, long, self.n_threads) for piece in own]

    def grow_triphones(self, speech: Sequence[Speech], occupancy: Doubles, n_states: int) -> Forest:
        monophones = self.models
        phones = {
            name: hmm for name, hmm in monophones.logical.items() if name not in (SILENCE, GENERAL)
        }
        questions = derive_questions(replace(monophones, logical=phones), occupancy)
        # Clones share what has a name, so all of a phone's triphones get one transition matrix.
        shared = (Macro("t", f"T_{hmm.name}", hmm.transition, "") for hmm in monophones.hmms)
        named = replace(monophones, macros=(*shared, *monophones.macros))
        names = networks.triphone_names(self.dictionary, phones)
        self.models = clone_models(named, sorted({*names, *monophones.logical}))
        occupancy = self.run("triphones", speech, 1, "mv")
        self.models, trees = tie_triphones(self.models, occupancy, questions, n_states)
        return trees


def _flat_models(names: list[str], frames: Floats, frames_per_phone: float) -> ModelSet:
    """Phones start from the louder frames and at the corpus's pace; the pause from the quietest."""
    models = prototypes(dict.fromkeys(names, (N_STATES, 1)), KIND, [frames.shape[1]])
    order = np.argsort(frames[:, C0], kind="stable")
    n_quiet = max(int(QUIET_SHARE * len(frames)), 1)
    quiet, loud = (
        frame_moments(frames[order[:n_quiet]]),
        frame_moments(frames[order[n_quiet - 1 :]]),
    )
    stay = float(np.clip(1 - N_STATES / (0.85 * frames_per_phone), 0.3, 0.8))
    for hmm in models.hmms:
        own, loop = (quiet, 0.9) if hmm.name == SILENCE else (loud, stay)
        models.means[list(hmm.states)] = own.mean
        models.variances[list(hmm.states)] = np.maximum(own.variance, 0.1 * loud.safe_variance)
        matrix = models.transitions[hmm.transition]
        for state in range(1, N_STATES + 1):
            matrix[state, state : state + 2] = loop, 1 - loop
        if hmm.name == SILENCE:  # a long pause may go round again, through breaths and clicks
            matrix[N_STATES, [1, -1]] = (1 - loop) / 2
    return models
