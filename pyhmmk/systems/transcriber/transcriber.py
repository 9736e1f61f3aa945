"""From recordings to text, with a recogniser that we trained."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pyhmmk.corpus.failures import Failure, failure_list
from pyhmmk.corpus.speech.folders import transcribed_items
from pyhmmk.corpus.speech.lexicon import Lexicon, folded, read_lexicon
from pyhmmk.corpus.speech.records import Item
from pyhmmk.corpus.speech.untranscribed import find_recordings
from pyhmmk.decode.decoder import Language
from pyhmmk.errors import InputError, listing
from pyhmmk.evaluate.transcripts import Compared, TranscriptScores
from pyhmmk.features.configured import Clip
from pyhmmk.files.reading import path_list
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.arpa import read_arpa
from pyhmmk.graph.word_graph import Weights
from pyhmmk.model.ngram import NGram
from pyhmmk.parallel.workers import Progress
from pyhmmk.systems.folder import ENGLISH, LETTERS, System
from pyhmmk.systems.held_out import UsualWeights
from pyhmmk.systems.passes import SECTION, Heard, Passes, PassWeights
from pyhmmk.systems.recogniser import NO_WORDS
from pyhmmk.systems.stream import Stream
from pyhmmk.systems.transcriber.hearing import Hearing
from pyhmmk.systems.transcriber.language import pronounced, read_commands, spoken, with_words

USUAL_WEIGHTS = UsualWeights((15.0, -5.0), (8.0, -5.0))


class SpokenWord(NamedTuple):
    text: str
    start: float  # in seconds
    end: float
    confidence: float | None  # from 0 to 1, if it was asked for


class Transcript(NamedTuple):
    path: str
    name: str  # its path within the folder that was given, with no extension
    duration: float
    words: list[SpokenWord]
    is_partial: bool  # whether some search did not reach the end of a sentence

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


class Transcriber:
    """A model folder from `pyhmmk train --task transcribe`, or the system in one.

    `lm` is an ARPA file and `grammar` a file of commands, in place of the model's own n-gram.
    `dictionary` adds words to its own, and replaces their pronunciations.
    """

    def __init__(
        self,
        model: System | PathLike,
        *,
        lm: PathLike | None = None,
        grammar: PathLike | None = None,
        dictionary: PathLike | Sequence[PathLike] = (),
        n_threads: int | None = None,
    ) -> None:
        self.system = system = model if isinstance(model, System) else System.load(model)
        if not (system.adds_pauses and system.front_end):
            raise InputError("this needs a model from `pyhmmk train --task transcribe`")
        if lm and grammar:
            raise InputError("give a language model or a grammar, not both")
        added, stored = read_lexicon(path_list(dictionary)), Lexicon(system.dictionary or {})
        replaced = {stored.find(word) for word in added.dictionary}
        entries = {word: x for word, x in stored.dictionary.items() if word not in replaced}
        is_english, spells = system.language == ENGLISH, system.language == LETTERS
        self.lexicon = Lexicon(entries | added.dictionary, (), added.paths, is_english, spells)
        language: Language
        if grammar:
            language = read_commands(grammar, self.lexicon)
        elif source := lm or system.ngram:
            language = source if isinstance(source, Language) else read_arpa(source)
            if isinstance(language, NGram) and added.dictionary and not lm:
                language = with_words(language, added.dictionary)
        else:
            raise InputError("this model has no language model; give one, or a grammar")
        words = [word for word in language.words if word and word not in NO_WORDS]
        known = pronounced(words, self.lexicon)
        lacking = dict.fromkeys(word for word in words if word not in known)
        if not known or (grammar and lacking):
            raise InputError(f"the model has no phones for {listing(lacking)}; give a dictionary")
        # One that was adapted, or trained stage by stage, has none stored.
        is_tuned = SECTION in system.sections
        weights = PassWeights.of(system) if is_tuned else USUAL_WEIGHTS.untuned(system)
        self._passes = Passes(system, known, language, weights, n_threads)

    def transcribe(
        self,
        data: PathLike | Iterable[PathLike],
        *,
        with_confidences: bool = False,
        progress: Progress = lambda *_: None,
    ) -> list[Transcript | Failure]:
        """Recordings, or folders of them. Those in one folder are taken as one speaker's."""
        return list(self.transcripts(find_recordings(path_list(data)), with_confidences, progress))

    def transcripts(
        self, items: Sequence[Item], with_confidences: bool, progress: Progress
    ) -> Iterator[Transcript | Failure]:
        """In the order of the items, each as soon as it and those before it are done."""
        numbers = {item.audio: number for number, item in enumerate(items)}
        done: dict[int, Transcript | Failure] = {}
        n_given, current, hearing = 0, -1, Hearing(self._passes, items)
        for each in hearing.heard(lattices=with_confidences, progress=progress):
            if isinstance(each, Failure):
                done[numbers[each.name]] = each
                continue
            item, current = items[each.piece.item], each.piece.item
            clip = hearing.lengths[item.audio]
            empty = Transcript(item.audio, item.name, clip.duration, [], False)
            so_far = done.setdefault(current, empty)
            assert isinstance(so_far, Transcript)
            so_far.words.extend(_timed_words(each, clip))
            done[current] = so_far._replace(is_partial=so_far.is_partial or each.best.is_partial)
            while n_given in done and n_given != current:
                yield done.pop(n_given)
                n_given += 1
        yield from (done[number] for number in sorted(done))

    def evaluate(
        self, corpus: PathLike, progress: Progress = lambda *_: None
    ) -> tuple[TranscriptScores, list[Failure]]:
        """A recording that cannot be read has all its words wrong."""
        items, failures = transcribed_items(corpus, self.lexicon)
        found = list(Hearing(self._passes, items).heard(lattices=False, progress=progress))
        heard = [each for each in found if isinstance(each, Heard)]
        failures += [each for each in found if isinstance(each, Failure)]
        if not heard:
            raise InputError(failure_list(failures))
        return compared(items, heard, [each.best.text for each in heard]), failures

    def stream(self, rate_hz: float = 16000) -> Stream:
        """For live audio. It does not adapt to the speaker."""
        passes = self._passes
        return passes.recogniser.stream(
            passes.network(Weights(*passes.weights.first), False), rate_hz
        )


def _timed_words(heard: Heard, clip: Clip) -> Iterator[SpokenWord]:
    for word, confidence in heard.written():
        times = (clip.time_of(heard.piece.first + frame) for frame in (word.start, word.end))
        start, end = (min(time, clip.duration) for time in times)
        yield SpokenWord(word.output, start, end, confidence)


def compared(
    items: Sequence[Item], heard: Sequence[Heard], texts: Sequence[str]
) -> TranscriptScores:
    """`texts` has one for each piece that was heard."""
    found: dict[tuple[int, int], list[str]] = {}
    for each, text in zip(heard, texts, strict=True):
        found.setdefault((each.piece.item, each.piece.passage), []).extend(
            map(folded, text.split())
        )
    return TranscriptScores(
        [
            Compared(
                item.name + f" at {passage.start:.1f} s" * (len(item.passages) > 1),
                passage.tier or item.speaker,
                list(map(folded, spoken(passage.tokens))),
                found.get((number, at), []),
            )
            for number, item in enumerate(items)
            for at, passage in enumerate(item.passages)
        ]
    )
