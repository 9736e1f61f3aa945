"""What the stages share: passes over the corpus, and alignments of it."""

from __future__ import annotations

from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.decode.decoder import Decoder
from pyhmmk.decode.forced import pruning_for
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.graph.beams import Beams, NoPathError
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Engine, HmmNetwork
from pyhmmk.graph.transcripts import PAUSE, transcript_network
from pyhmmk.graph.word_graph import Weights, expand_words
from pyhmmk.parallel.workers import ordered_map
from pyhmmk.systems.schedule import Training
from pyhmmk.systems.words import with_triphones_of
from pyhmmk.train.floors import Floors, default_floors
from pyhmmk.train.ml.embedded import gather
from pyhmmk.train.ml.paths import Aligned
from pyhmmk.train.ml.update import MlUpdate

VARIANCE_FLOOR = 0.02
BEAMS = Beams(120, 0, 500, factor=4)  # a transcript that needs more is probably wrong
PIECE = 1000  # frames
NO_FIT = "no recording fits its transcript; are they of the same speech?"


def decoder_of(training: Training) -> Decoder:
    dictionary = training.corpus.dictionary or {}
    training.models = with_triphones_of(training.system, dictionary)
    rules = ContextRules.from_config(training.system.config)
    return Decoder(Engine(training.models), dictionary, rules)


def floors_of(training: Training) -> Floors:
    return default_floors(training.models, training.variance, fraction=VARIANCE_FLOOR)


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
        totals = gather(training.models, corpus, BEAMS, training.workers, networks)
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
    fitting = {utterance.entry.logical for utterance in data.corpus.utterances}
    if new := {x.entry.logical for x in training.corpus.utterances} - fitting - training.misfits:
        warn(f"left out, as they do not fit their transcripts: {listing(sorted(new))}")
        training.misfits |= new
    return data


def realign(training: Training, data: Aligned) -> Aligned:
    """The same phones, at new times."""
    return _fitted(training, data.corpus, [path.network for path in data.paths])


def _fitted(training: Training, corpus: TranscribedCorpus, networks: list[HmmNetwork]) -> Aligned:
    data = Aligned.of(training.models, corpus, networks, BEAMS, training.workers)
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
