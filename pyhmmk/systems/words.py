"""From a user's words and recordings to what a system's models take."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.speech.channels import Turns
from pyhmmk.corpus.speech.folders import describe_unknown, find_items
from pyhmmk.corpus.speech.lexicon import Lexicon, read_lexicon
from pyhmmk.corpus.speech.records import Item, Token
from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.edit.trees.automatic import add_shared, add_unseen
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.features.configured import HIGHEST_SPEECH_HZ, Clip
from pyhmmk.files.reading import path_list
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.sound.files import audio_rate
from pyhmmk.graph import transcripts
from pyhmmk.graph.contexts import ContextRules, split_name
from pyhmmk.guess.vocabulary import completed
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.model_set import ModelSet
from pyhmmk.parallel.workers import Progress
from pyhmmk.systems.folder import System


def read_speech(
    folder: PathLike,
    dictionary: PathLike | Sequence[PathLike] = (),
    *,
    like: System | None = None,
    n_threads: int | None = None,
) -> TranscribedCorpus:
    """Recordings with transcripts, as `pyhmmk align` takes them, for a new system or one `like`."""
    lexicon = read_lexicon(path_list(dictionary))
    if like and like.dictionary:
        own = {word: x for word, x in like.dictionary.items() if word != transcripts.SILENCE}
        lexicon = Lexicon(own | lexicon.dictionary, lexicon.pauses, lexicon.paths)
    if not lexicon.dictionary:
        raise InputError("give a dictionary")
    items, failures = find_items(folder, lexicon)
    items, lexicon, _ = completed(items, lexicon, guesses=False)
    recordings = Recordings(
        (like and like.front_end) or Preparation.for_speech(common_band_hz(items))
    )
    unread = measure_items(recordings, items, n_threads)
    if causes := [*(f"{name}: {cause}" for name, cause in failures), *map(str, unread.values())]:
        warn(f"left out {listing(causes, '; ')}")
    if unknown := describe_unknown(items, lexicon):
        warn(f"words not in the dictionary: {listing(f'{word} ({n})' for word, n, *_ in unknown)}")
    items = [item for item in items if item.audio not in unread]
    return speech_corpus(items, recordings, lexicon.dictionary, like and like.models)


def measure_items(
    recordings: Recordings,
    items: Sequence[Item],
    n_threads: int | None,
    progress: Progress = lambda *_: None,
) -> dict[str, InputError]:
    """For each speaker's moments. Returns, by `Item.audio`, the recordings that cannot be read."""
    speakers = {item.audio: item.speaker for item in items}
    turns = {item.audio: _turns(item) for item in items}
    return recordings.measure(speakers, n_threads, progress, turns)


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


def in_model_names(
    tokens: Sequence[Token], lexicon: Dictionary, models: ModelSet | None
) -> Dictionary:
    """A dictionary of these words and the pause, for the models or else for new ones."""
    spoken = transcripts.spoken_phones(tokens, lexicon)
    phones = {transcripts.SILENCE, transcripts.GENERAL, *map(transcripts.model_name, spoken)}
    if models:
        phones = {split_name(name)[1] for name in models.logical}
    if lacking := sorted(phone for phone in spoken if not transcripts.model_for(phone, phones)):
        if len(lacking) > len(spoken) / 2:
            raise InputError(f"the models lack the phones {listing(lacking)}; use their dictionary")
        warn(f"the models lack the phones {listing(lacking)}, which are taken as any speech")
    return transcripts.search_dictionary(tokens, lexicon, phones)


def with_triphones_of(system: System, dictionary: Dictionary) -> ModelSet:
    """The system's models, and from its trees any more that these words need."""
    models = system.models
    if not system.trees:
        return models
    if ContextRules.from_config(system.config).allow_cross_word:
        phones = {tree.phone for tree in system.trees.trees}
        if len(models.logical) >= len(phones) * (len(phones) + 2) ** 2:  # it lists them all
            return models
        names = transcripts.cross_word_names(phones, dictionary)
        is_met = names.keys() <= models.logical.keys()
        return models if is_met else add_shared(models, system.trees, names)
    in_context = {split_name(name)[1] for name in models.logical if {"-", "+"} & set(name)}
    unseen = transcripts.triphone_names(dictionary, in_context) - models.logical.keys()
    return add_unseen(models, system.trees, sorted(unseen)) if unseen else models
