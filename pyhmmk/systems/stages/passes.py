"""What the stages share: passes over the corpus, and alignments of it."""

from __future__ import annotations

from functools import partial

import numpy as np

from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.decode.decoder import Decoder
from pyhmmk.decode.forced import pruning_for
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.graph.beams import NoPathError
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Engine, HmmNetwork
from pyhmmk.graph.transcripts import PAUSE, SILENCE, transcript_network
from pyhmmk.graph.word_graph import Weights, expand_words
from pyhmmk.parallel.workers import ordered_map
from pyhmmk.systems.schedule import Training, place
from pyhmmk.systems.words import with_triphones_of
from pyhmmk.train.floors import Floors, default_floors
from pyhmmk.train.ml.embedded import gather
from pyhmmk.train.ml.paths import Aligned
from pyhmmk.train.ml.update import MlUpdate

PIECE = 1000  # frames
MOST_SHORTFALL, MOST_DEVIATIONS = 1.8, 7.0  # times the median; median deviations from it
HARMLESS_SHORTFALL, FEWEST_JUDGED_FRAMES = 3.0, 100
NO_FIT = "no recording fits its transcript; are they of the same speech?"


def decoder_of(training: Training) -> Decoder:
    dictionary = training.corpus.dictionary or {}
    training.models = with_triphones_of(training.system, dictionary)
    rules = ContextRules.from_config(training.system.config)
    return Decoder(Engine(training.models), dictionary, rules)


def floors_of(training: Training) -> Floors:
    fraction = training.tuning.variance_floor
    return default_floors(training.models, training.variance, fraction=fraction)


def count_occupancy(training: Training) -> None:
    if not len(training.occupancy):
        reestimate(training, "counting frames", training.pieces, 1, "")


def networks_of(training: Training, corpus: TranscribedCorpus) -> list[HmmNetwork] | None:
    decoder = decoder_of(training)
    if not corpus.dictionary:
        return None
    expansion = corpus.dictionary, decoder.contexts, decoder.engine.topologies, Weights()
    transcripts = (transcript_network(each.words, each.is_opening) for each in corpus.utterances)
    return [expand_words(transcript, *expansion).network for transcript in transcripts]


def reestimate(
    training: Training, stage: str, corpus: TranscribedCorpus, n_passes: int, flags: str = "tmvw"
) -> None:
    networks = networks_of(training, corpus)
    update = MlUpdate(floors_of(training), flags, False)
    for number in range(n_passes):
        training.progress(stage, number, n_passes)
        totals = gather(training.models, corpus, training.tuning.beams, training.workers, networks)
        if not totals.n_frames:
            raise InputError(NO_FIT)
        training.occupancy = totals.state_occupancy(training.models)
        training.models = update(training.models, totals.statistics)


def align(training: Training) -> Aligned:
    """It chooses pronunciations and pauses, and names the utterances that do not fit."""
    if not training.corpus.dictionary:
        raise InputError("this stage needs a corpus with a dictionary; use `read_speech`")
    if training.long and training.cuts is None:
        cut_long_utterances(training)
    training.progress("aligning", 0, 1)
    corpus = training.pieces
    data = _fitted(training, corpus, networks_of(training, corpus) or [])
    most = training.tuning.most_judging_gaussians * training.models.n_states
    if not training.system.trees and training.models.n_gaussians <= most:
        data = data.only(_plausible(training, data))
    fitting = data.corpus.utterances
    uncut = (x for x, cuts in zip(training.long, training.cuts or (), strict=False) if not cuts)
    if new := set(map(place, [*corpus.utterances, *uncut])) - {
        *map(place, fitting),
        *training.misfits,
    }:
        warn(f"left out, as they do not fit their transcripts: {listing(sorted(new))}")
        training.misfits |= new
    return data


def _plausible(training: Training, data: Aligned) -> list[int]:
    """Those whose states fall short of each frame's likeliest by not much more than is usual."""
    parts = data.map(partial(_shortfalls, Engine(training.models)), training.workers)
    shortfalls = np.concatenate(list(parts))
    usual = np.median(shortfalls)
    far = usual + MOST_DEVIATIONS * np.median(abs(shortfalls - usual))
    most = max(far, MOST_SHORTFALL * usual, HARMLESS_SHORTFALL)
    return np.flatnonzero(shortfalls <= most).tolist()


def _shortfalls(engine: Engine, part: Aligned) -> list[float]:
    """For each frame whose likeliest state, or whose own, is not of the pause."""
    pause, found = engine.models.states_of([SILENCE]), []
    for frames, path in part.pairs():
        table = engine.scorer.scores(engine.arranged(frames))
        n_speech = np.sum(~(np.isin(path.states, pause) & np.isin(table.argmax(axis=1), pause)))
        aligned = table[np.arange(len(table)), path.states]
        found.append(
            float((table.max(axis=1) - aligned).sum() / max(n_speech, FEWEST_JUDGED_FRAMES))
        )
    return found


def realign(training: Training, data: Aligned) -> Aligned:
    """The same phones, at new times."""
    return _fitted(training, data.corpus, [path.network for path in data.paths])


def _fitted(training: Training, corpus: TranscribedCorpus, networks: list[HmmNetwork]) -> Aligned:
    data = Aligned.of(training.models, corpus, networks, training.tuning.beams, training.workers)
    if not data.paths:
        raise InputError(NO_FIT)
    return data


def cut_long_utterances(training: Training) -> None:
    """Between words, in a pause where there is one. Those that do not fit are left out."""
    decoder = decoder_of(training)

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
