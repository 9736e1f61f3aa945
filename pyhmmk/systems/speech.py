"""From a user's recordings and transcripts to a corpus for a system."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pyhmmk.corpus.failures import Failure, failure_list
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.speech.channels import Turns
from pyhmmk.corpus.speech.folders import transcribed_items
from pyhmmk.corpus.speech.lexicon import Lexicon, read_lexicon
from pyhmmk.corpus.speech.records import Item, Token
from pyhmmk.corpus.speech.unknown import warn_of_unknown
from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.features.configured import HIGHEST_SPEECH_HZ, Clip
from pyhmmk.files.reading import path_list
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.sound.files import audio_rate
from pyhmmk.graph import transcripts
from pyhmmk.guess.vocabulary import completed
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.model_set import ModelSet
from pyhmmk.parallel.workers import Progress
from pyhmmk.systems.folder import System
from pyhmmk.systems.words import in_model_names


def read_speech(
    folder: PathLike,
    dictionary: PathLike | Sequence[PathLike] = (),
    *,
    like: System | None = None,
    n_threads: int | None = None,
) -> TranscribedCorpus:
    """Recordings with transcripts, as `pyhmmk align` takes them, for a new system or one `like`."""
    lexicon = with_words_of(like, read_lexicon(path_list(dictionary)))
    if not lexicon.dictionary:
        raise InputError("give a dictionary")
    items, failures = transcribed_items(folder, lexicon)
    items, lexicon, _ = completed(items, lexicon, guesses=False)
    warn_of_unknown(items, lexicon)
    recordings = Recordings(front_end_for(items, like))
    items, unread = measure_items(recordings, items, n_threads)
    if failures or unread:
        warn(f"left out {failure_list(failures + unread)}")
    return speech_corpus(items, recordings, lexicon.dictionary, like and like.models)


def with_words_of(system: System | None, lexicon: Lexicon) -> Lexicon:
    """The lexicon's pronunciations prevail."""
    if not (system and system.dictionary):
        return lexicon
    stored = {word: x for word, x in system.dictionary.items() if word != transcripts.SILENCE}
    return Lexicon(stored | lexicon.dictionary, lexicon.pauses, lexicon.paths)


def front_end_for(items: Sequence[Item], system: System | None = None) -> Preparation:
    return (system and system.front_end) or Preparation.for_speech(common_band_hz(items))


def measure_items(
    recordings: Recordings,
    items: Sequence[Item],
    n_threads: int | None,
    progress: Progress = lambda *_: None,
) -> tuple[list[Item], list[Failure]]:
    """For each speaker's moments. Returns the items that can be read, and the others' failures."""
    speakers = {item.audio: item.speaker for item in items}
    turns = {item.audio: _turns(item) for item in items}
    unread = recordings.measure(speakers, n_threads, progress, turns)
    failures = [Failure(x.name, str(unread[x.audio])) for x in items if x.audio in unread]
    return [item for item in items if item.audio not in unread], failures


def passage_clips(recordings: Recordings, item: Item) -> list[Clip]:
    """For each passage, the frames of the whole recording, as its speaker is heard in it."""
    clips = recordings.clips(item.audio, _turns(item))
    return [clips[passage.tier] for passage in item.passages]


def _turns(item: Item) -> Turns:
    turns: dict[str, list[tuple[float, float | None]]] = {}
    for passage in item.passages:
        turns.setdefault(passage.tier, []).append((passage.start, passage.end))
    return turns


def speech_corpus(
    items: Sequence[Item], measured: Recordings, lexicon: Dictionary, models: ModelSet | None = None
) -> TranscribedCorpus:
    """An utterance for each passage that lies within its recording."""
    utterances, tokens = [], list[Token]()
    for item in items:
        clip = measured.lengths[item.audio]
        for said, start, end, tier, *_ in item.passages:
            if span := range(clip.frame_at(start), clip.frame_at(end or clip.duration)):
                words = list(map(transcripts.word_of, said))
                entry = measured.entry(item.name, item.audio, tier)
                speaker = entry.logical if tier else item.speaker
                utterances.append(Utterance(entry, speaker, words, span=span))
                tokens += said
    if not utterances:
        raise InputError(
            "no interval of the transcripts lies within its recording; are they of the "
            "same speech, and their times in seconds?"
        )
    return TranscribedCorpus(utterances, measured, in_model_names(tokens, lexicon, models))


def common_band_hz(items: Iterable[Item]) -> float:
    """The top of the band that every recording has."""
    rates = {}
    for item in items:
        with suppress(InputError, OSError):  # reading it will name the fault
            rates[item.audio] = round(audio_rate(item.audio))
    bands = {path: min(HIGHEST_SPEECH_HZ, 0.475 * rate) for path, rate in rates.items()}
    high_hz = min(bands.values(), default=HIGHEST_SPEECH_HZ)
    usual_hz = statistics.median_high(bands.values() or [high_hz])
    if narrow := [f"{path} ({rates[path]} Hz)" for path in bands if bands[path] < usual_hz]:
        warn(
            f"low sample rates narrow the band of all recordings from {usual_hz:.0f} to "
            f"{high_hz:.0f} Hz; consider aligning these apart: {listing(narrow)}"
        )
    return high_hz
