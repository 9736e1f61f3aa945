"""The stages from which a training schedule is made. Lengths are in frames of 10 ms."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from itertools import repeat
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np

from pyhmmk.adapt.personal import SPEECH_LABELS, personalised
from pyhmmk.adapt.posteriors import matched
from pyhmmk.corpus.moments import frame_moments
from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.decode.decoder import Decoder
from pyhmmk.decode.forced import Transcribed, aligned, pruning_for
from pyhmmk.edit.models.cloning import clone_models
from pyhmmk.edit.models.mixtures import split_mixtures
from pyhmmk.edit.trees.automatic import derive_questions, tie_triphones
from pyhmmk.errors import InputError, require_extra
from pyhmmk.features.transforms import check_count
from pyhmmk.formats.config import Config
from pyhmmk.graph.beams import Beams, NoPathError
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Engine, HmmNetwork
from pyhmmk.graph.transcripts import GENERAL, PAUSE, SILENCE, transcript_network, triphone_names
from pyhmmk.graph.word_graph import Weights, expand_words
from pyhmmk.hybrid.settings import PRESETS, NetSettings
from pyhmmk.model.arrays import Floats
from pyhmmk.model.dictionary import Pronunciation
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import Macro, ModelSet
from pyhmmk.model.statistics import PassTotals
from pyhmmk.model.topology import prototypes
from pyhmmk.parallel.workers import default_threads, ordered_map
from pyhmmk.systems.folder import System
from pyhmmk.systems.schedule import Stage, Training
from pyhmmk.systems.words import with_triphones_of
from pyhmmk.train.discriminative.sequence import (
    I_SMOOTHING,
    SETTINGS,
    SequenceCriterion,
    train_sequences,
)
from pyhmmk.train.floors import Floors, default_floors
from pyhmmk.train.ml.embedded import Matcher, gather
from pyhmmk.train.ml.update import MlUpdate

QUIET_SHARE = 0.1  # of the frames, from which the pause model starts
VARIANCE_FLOOR = 0.02
BEAMS = Beams(120, 0, 500, factor=4)  # a transcript that needs more is probably wrong
PIECE, FIRST_OPENING, FEWEST_OPENING_FRAMES = 1000, 500, 60
FLAT_START_FRAMES, MONOPHONE_FRAMES, TRIPHONE_FRAMES = 50_000, 150_000, 120_000
FRAMES_PER_STATE, FRAMES_PER_GAUSSIAN = 1200, 150
MOST_STATES = 2000
NO_FIT = "no recording fits its transcript; are they of the same speech?"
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
        kind = corpus.loader.load(corpus.utterances[0].entry).kind
        spoken = {word: entry for word, entry in dictionary.items() if word[0] != " "}
        training.system = System(
            _flat_models(names, self.n_states, kind, training.sample, pace),
            config=Config().overridden(FORCECXTEXP="T"),  # triphones, once there are any
            dictionary={SILENCE: [Pronunciation((SILENCE,), "")]} | spoken,
            adds_pauses=True,
        )
        # Flat models know nothing of where they are in a long recording. So they learn from the
        # openings first, and those grow as the models do.
        opening, longest = FIRST_OPENING, max((len(each.span) for each in training.long), default=0)
        while True:
            openings = [_opening(utterance, opening) for utterance in training.long]
            part = _sample(corpus.with_only(training.short + openings), FLAT_START_FRAMES)
            _reestimate(training, "flat start", part, 6 if opening == FIRST_OPENING else 2, "mv")
            if part.n_frames >= FLAT_START_FRAMES or opening >= longest:
                break
            opening += opening // 2
        if training.long:  # a phone that the openings hardly had may have settled on another sound
            flat = _flat_models(names, self.n_states, kind, training.sample, pace)
            is_rare = (training.occupancy < FEWEST_OPENING_FRAMES)[:, None]
            training.models = replace(
                training.models,
                means=np.where(is_rare, flat.means, training.models.means),
                variances=np.where(is_rare, flat.variances, training.models.variances),
            )
        for _ in range(2 if training.long else 1):
            _cut_long_utterances(training)
            _reestimate(training, "monophones", _sample(training.pieces, MONOPHONE_FRAMES), 3)


@dataclass(frozen=True)
class Reestimate:
    """Passes of embedded Baum-Welch."""

    n_passes: int = 1
    flags: str = "tmvw"

    def __post_init__(self) -> None:
        if set(self.flags) - set("tmvw"):
            raise InputError(f"flags must be letters from tmvw, not {self.flags!r}")

    def __call__(self, training: Training) -> None:
        _reestimate(training, "re-estimating", training.pieces, self.n_passes, self.flags)


@dataclass(frozen=True)
class TieTriphones:
    """Word-internal triphones, tied by trees whose questions come from the monophones.

    By default the number of states follows the data, and under twenty minutes keep monophones.
    """

    n_states: int | None = None

    def __call__(self, training: Training) -> None:
        corpus, monophones = training.pieces, training.models
        if not self.n_states and corpus.n_frames < TRIPHONE_FRAMES:
            return
        if (
            not corpus.dictionary
            or training.system.trees
            or len(monophones.component_weight) > (monophones.n_states * monophones.n_streams)
        ):
            raise InputError("tying needs a dictionary, and monophones of one Gaussian a state")
        _count_occupancy(training)
        pauses = (SILENCE, GENERAL)
        phones = {name: hmm for name, hmm in monophones.logical.items() if name not in pauses}
        questions = derive_questions(replace(monophones, logical=phones), training.occupancy)
        # Clones share what has a name, so all of a phone's triphones get one transition matrix.
        shared = (Macro("t", f"T_{hmm.name}", hmm.transition, "") for hmm in monophones.hmms)
        named = replace(monophones, macros=(*shared, *monophones.macros))
        names = triphone_names(corpus.dictionary, phones)
        training.models = clone_models(named, sorted({*names, *monophones.logical}))
        _reestimate(training, "triphones", corpus, 1, "mv")
        n_states = self.n_states or min(corpus.n_frames // FRAMES_PER_STATE, MOST_STATES)
        models, trees = tie_triphones(training.models, training.occupancy, questions, n_states)
        training.system = training.system._replace(models=models, trees=trees)
        _reestimate(training, "triphones", corpus, 1)


@dataclass(frozen=True)
class SplitMixtures:
    """Up to so many Gaussians in each state that has the frames for them."""

    n_gaussians: int
    n_passes: int = 2

    def __post_init__(self) -> None:
        check_count(self.n_gaussians, "n_gaussians")
        check_count(self.n_passes, "n_passes")

    def __call__(self, training: Training) -> None:
        _count_occupancy(training)
        now, fed = np.diff(training.models.mixture_start), training.occupancy // FRAMES_PER_GAUSSIAN
        wanted = np.maximum(np.minimum(fed, self.n_gaussians), now).astype(int)
        training.models = split_mixtures(training.models, wanted)
        _reestimate(training, f"{self.n_gaussians} Gaussians", training.pieces, self.n_passes)


@dataclass(frozen=True)
class SequenceTraining:
    """MMI or MPE, against a phone bigram of the transcripts."""

    criterion: Literal["mmi", "mpe", "mpfe"] = "mmi"
    n_iterations: int = 4
    boost: float = 0.1  # of MMI

    def __post_init__(self) -> None:
        if self.criterion not in I_SMOOTHING:
            raise InputError(f"the criterion must be mmi, mpe or mpfe, not {self.criterion!r}")

    def __call__(self, training: Training) -> None:
        criterion = SequenceCriterion(self.criterion, boost=self.boost * (self.criterion == "mmi"))
        settings = SETTINGS._replace(max_iterations=self.n_iterations)
        data = _aligned(training)
        for step in train_sequences(training.models, data, criterion, _floors(training), settings):
            training.progress(self.criterion, step.number, self.n_iterations)
            training.models = step.best


@dataclass(frozen=True)
class Adapt:
    """MLLR and then MAP of the means, for a corpus of one person's speech."""

    n_passes: int = 2

    def __call__(self, training: Training) -> None:
        if training.long and training.cuts is None:
            _cut_long_utterances(training)
        corpus, networks = training.pieces, _networks(training, training.pieces)
        start = training.models
        for number in range(self.n_passes):
            training.progress("adapting", number, self.n_passes)
            matcher = Matcher(
                Engine(training.models), PassTotals.zeros(start), BEAMS, 0, records=True
            )
            pairs = zip(corpus.utterances, networks or repeat(None), strict=False)
            found = (
                matched(matcher, corpus.frames(x), x.words, network)[1] for x, network in pairs
            )
            training.models = personalised(start, filter(None, found), SPEECH_LABELS)
            if not matcher.totals.n_frames:
                raise InputError(NO_FIT)


@dataclass(frozen=True)
class TrainNet:
    """A neural net on the same features, which then scores the states. It needs PyTorch."""

    settings: NetSettings = PRESETS["default"]
    device: str = "cpu"

    def __call__(self, training: Training) -> None:
        require_extra("torch", "dnn", "training a net needs PyTorch")
        from pyhmmk.hybrid.descent import open_device
        from pyhmmk.hybrid.training import NetTraining

        data, device = (
            _aligned(training),
            open_device(self.device, training.n_threads or default_threads()),
        )
        with TemporaryDirectory() as scratch:
            output = os.path.join(training.work or scratch, "net")
            job = NetTraining(
                training.models, data, None, None, self.settings, None, output, device
            )
            for done in job.passes(lambda *_: None):
                training.progress("neural net", done.number, self.settings.n_passes)
        training.system = training.system._replace(models=job.models, scorer=job.result())


ALIGNER: tuple[Stage, ...] = FlatStart(), TieTriphones(), SplitMixtures(2), SplitMixtures(4)


def _decoder(training: Training) -> Decoder:
    dictionary = training.corpus.dictionary or {}
    training.models = with_triphones_of(training.system, dictionary)
    rules = ContextRules.from_config(training.system.config)
    return Decoder(Engine(training.models), dictionary, rules)


def _floors(training: Training) -> Floors:
    return default_floors(training.models, training.variance, fraction=VARIANCE_FLOOR)


def _aligned(training: Training) -> Transcribed:
    decoder = _decoder(training)
    return aligned(training.models, training.pieces, training.n_threads, decoder)


def _count_occupancy(training: Training) -> None:
    if not len(training.occupancy):
        _reestimate(training, "counting frames", training.pieces, 1, "")


def _networks(training: Training, corpus: TranscribedCorpus) -> list[HmmNetwork] | None:
    decoder = _decoder(training)
    if not corpus.dictionary:
        return None
    expansion = corpus.dictionary, decoder.contexts, decoder.engine.topologies, Weights()
    transcripts = (transcript_network(each.words, each.is_opening) for each in corpus.utterances)
    return [expand_words(transcript, *expansion).network for transcript in transcripts]


def _reestimate(
    training: Training, stage: str, corpus: TranscribedCorpus, n_passes: int, flags: str = "tmvw"
) -> None:
    networks = _networks(training, corpus)
    update = MlUpdate(_floors(training), flags, False)
    for number in range(n_passes):
        training.progress(stage, number, n_passes)
        totals = gather(training.models, corpus, BEAMS, training.n_threads, networks)
        if not totals.n_frames:
            raise InputError(NO_FIT)
        training.occupancy = totals.state_occupancy(training.models)
        training.models = update(training.models, totals.statistics)


def _cut_long_utterances(training: Training) -> None:
    """Between words, in a pause where there is one. Those that do not fit are left out."""
    decoder = _decoder(training)

    def cuts_of(utterance: Utterance) -> list[tuple[int, int]]:
        frames, n_words = training.corpus.frames(utterance), len(utterance.words)
        network = decoder.compile(transcript_network(utterance.words), Weights(), "words")
        try:
            found = decoder.search(frames, network, pruning_for(len(frames))).best()
        except NoPathError:
            return []
        cuts = [(0, 0)]
        for n_before, pause in enumerate(word for word in found.words if word.name == PAUSE):
            needed = PIECE if pause.end > pause.start else 2 * PIECE
            if pause.start - cuts[-1][0] > needed and n_before < n_words:
                cuts.append(((pause.start + pause.end) // 2, n_before))
        return [*cuts, (len(frames), n_words)]

    training.progress("cutting long recordings", 0, 1)
    training.cuts = list(ordered_map(cuts_of, training.long, training.n_threads))


def _sample(corpus: TranscribedCorpus, n_frames: int) -> TranscribedCorpus:
    """Evenly spread, with at least so many frames if there are."""
    return corpus.with_only(corpus.utterances[:: max(corpus.n_frames // n_frames, 1)])


def _opening(utterance: Utterance, n_frames: int) -> Utterance:
    if n_frames >= len(utterance.span):
        return utterance
    words = slice(int(n_frames * MOST_WORDS_PER_FRAME))
    return utterance.part(slice(n_frames), words)._replace(is_opening=True)


def _flat_models(
    names: list[str], n_states: int, kind: ParameterKind, frames: Floats, frames_per_phone: float
) -> ModelSet:
    """Phones start from the louder frames and at the corpus's pace; the pause from the quietest."""
    models = prototypes(dict.fromkeys(names, (n_states, 1)), kind, [frames.shape[1]])
    statics = frames[:, : frames.shape[1] // (1 + sum(map(kind.has, "DAT")))]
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
