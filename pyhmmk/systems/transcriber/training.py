"""Training a whole recogniser from a corpus of recordings and transcripts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.speech.folders import find_items
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.corpus.speech.records import Item, Token
from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.errors import InputError, listing, require_extra, warn
from pyhmmk.evaluate.alignment import Counts
from pyhmmk.files.guard import guarding, will_read
from pyhmmk.files.reading import path_list
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.arpa import read_arpa
from pyhmmk.graph.prefix_tree import sentence_ends
from pyhmmk.graph.transcripts import PAUSE
from pyhmmk.guess.vocabulary import completed, vocabulary
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.ngram import NGram
from pyhmmk.parallel.workers import Progress, Workers, workers_of
from pyhmmk.systems.folder import SPEECH_FILES, System, will_save
from pyhmmk.systems.held_out import Judge, held_out, train_judged
from pyhmmk.systems.passes import Heard, Passes, Settings
from pyhmmk.systems.schedule import Stage
from pyhmmk.systems.stages import recogniser_stages
from pyhmmk.systems.transcriber.cuts import SpeechRecordings
from pyhmmk.systems.transcriber.hearing import Hearing
from pyhmmk.systems.transcriber.language import (
    Sentence,
    has_seen,
    pronounced,
    read_sentences,
    sentences_of,
    spellings,
    text_ngram,
)
from pyhmmk.systems.transcriber.transcriber import USUAL_WEIGHTS, Transcriber, compared
from pyhmmk.systems.words import common_band_hz, in_model_names, measure_items, speech_corpus

FEWEST_SECONDS, MOST_HELD_SECONDS = 20.0, 300.0
STAGE_NAMES = {
    "FlatStart": "monophones",
    "TieTriphones": "triphones",
    "SpliceFrames": "LDA and a semi-tied transform",
    "AdaptiveTraining": "speaker-adaptive training",
    "SequenceTraining": "boosted MMI",
    "TrainNet": "a neural net",
}


class RecogniserJob:
    """Reads the texts at once, so that their faults show before the long work."""

    def __init__(
        self,
        corpus: PathLike,
        folder: PathLike | None,
        dictionaries: Sequence[PathLike] = (),
        lm: PathLike | None = None,
        texts: Sequence[PathLike] = (),
        net: bool = False,
    ) -> None:
        if lm and texts:
            raise InputError("give a language model, or text to estimate one from; not both")
        if net:
            require_extra("torch", "dnn", "training a net needs PyTorch")
        self.folder, self.net = folder, net
        if folder is not None:
            will_save(folder, SPEECH_FILES)
        lexicon = vocabulary(dictionaries, letters=not dictionaries, adds_english=False)
        items, failures = find_items(corpus, lexicon, folder)
        self.left_out = [f"{name}: {cause}" for name, cause in failures]
        if not items:
            causes = listing((f"\n  {cause}" for cause in self.left_out), "")
            raise InputError(f"{corpus} has no recording with a transcript{causes}")
        will_read(item.audio for item in items)
        keys = [token.key for item in items for own in item.passages for token in own.tokens]
        if dictionaries and sum(map(bool, keys)) < len(keys) / 2:
            raise InputError("most of the words are not in the dictionary; is it the right one?")
        self.given = read_arpa(lm) if lm else None
        if self.given:
            sentence_ends(self.given)
        self._texts = [own for path in texts for own in read_sentences(path, lexicon)]
        listed = list(lexicon.dictionary)
        self.items, self.lexicon, guessed = completed(items, lexicon)
        if guessed:
            warn(f"guessed the phones of {len(guessed)} words: {listing(guessed)}")
        self._spelt = spellings(self._sentences(self.items), listed)
        words = self.given.words if self.given else dict.fromkeys(self._spelt.values())
        self._known = pronounced(words, self.lexicon)
        if not self._known:
            raise InputError("no word of the language model has a pronunciation")
        written = dict.fromkeys(word for own in self._sentences(self.items) for word in own)
        wanted = [word for word in written if not self.lexicon.find(word)]
        if lacking := [word for word in wanted if self._spelt[word] not in self._known]:
            warn(
                f"these words have no phones, and will never be recognised: {listing(lacking)}; "
                + ("spell them out" if self.lexicon.spells else "add them to the dictionary")
            )

    def run(
        self,
        workers: Workers = None,
        progress: Progress = lambda *_: None,
        report: Callable[[str], None] = lambda _: None,
    ) -> System:
        n_threads = workers if isinstance(workers, int) else None
        recordings = SpeechRecordings(Preparation.for_speech(common_band_hz(self.items)))
        unread = measure_items(recordings, self.items, n_threads, progress)
        self.left_out += map(str, unread.values())
        if self.left_out:
            warn(f"left out {listing(self.left_out, '; ')}")
        items = [item for item in self.items if item.audio not in unread]
        seconds = {item.audio: recordings.lengths[item.audio].duration for item in items}
        if (total := sum(seconds.values())) < FEWEST_SECONDS:
            raise InputError(f"there are {total:.0f} s of speech; a recogniser needs some minutes")
        groupings = [item.speaker for item in items], [item.audio for item in items]
        numbers = held_out(groupings, [seconds[item.audio] for item in items], MOST_HELD_SECONDS)
        held = [item for number, item in enumerate(items) if number in numbers]
        kept = [item for number, item in enumerate(items) if number not in numbers]
        corpus = speech_corpus(kept, recordings, self.lexicon.dictionary)
        n_speakers = len({utterance.speaker for utterance in corpus.utterances})
        report(f"{len(items)} recordings, {total / 60:.0f} minutes; {_described(held, kept)}")
        judge = self._judge(held, kept, n_threads, report) if any(sentences_of(held)) else None
        stages = recogniser_stages(corpus.n_frames, n_speakers, self.net)
        system = train_judged(corpus, stages, judge, USUAL_WEIGHTS, self.folder, workers, progress)
        sections = {**system.sections, **({"language": "letters"} if self.lexicon.spells else {})}
        system = system._replace(
            dictionary=self._dictionary(system), ngram=self._ngram(items), sections=sections
        )
        if self.folder is not None:
            system.save(self.folder)
        return system

    def _sentences(self, items: Sequence[Item]) -> list[Sentence]:
        return [*sentences_of(items), *self._texts]

    def _ngram(self, items: Sequence[Item]) -> NGram:
        return self.given or text_ngram(self._sentences(items), self._spelt, self._known)

    def _dictionary(self, system: System) -> Dictionary:
        """All the words, so that another language model finds them."""
        found = Lexicon(self._known).find
        words = self._known | {x: own for x, own in self.lexicon.dictionary.items() if not found(x)}
        entries = in_model_names([Token(word, word) for word in words], words, system.models)
        return {word: entry for word, entry in entries.items() if word != PAUSE}

    def _judge(
        self,
        held: list[Item],
        kept: list[Item],
        n_threads: int | None,
        report: Callable[[str], None],
    ) -> Judge:
        ngram = self._ngram(kept)
        if is_seen := bool(self.given or self._texts) and has_seen(ngram, sentences_of(held)):
            report(
                "the language model has seen the held-out text, so expect more errors on new text"
            )

        def say(stage: Stage, error: float, is_kept: bool) -> None:
            name = STAGE_NAMES[type(stage).__name__]
            report(f"{error:7.1%} word error after {name}{'' if is_kept else '; not kept'}")

        def hear(system: System, settings: Settings) -> list[Heard]:
            hearing = Hearing(Passes(system, self._known, ngram, settings, n_threads), held)
            found = hearing.heard(lattices=True, adapts=bool(system.second_pass))
            return [each for each in found if isinstance(each, Heard)]

        def count(heard: Sequence[Heard], paths: Sequence[Hypothesis]) -> Counts:
            return compared(held, heard, [path.text for path in paths]).words

        return Judge(hear, count, USUAL_WEIGHTS, say, not is_seen)


def _described(held: list[Item], kept: list[Item]) -> str:
    speakers = {item.speaker for item in held} - {item.speaker for item in kept}
    if speakers:
        return f"speakers held out to judge on: {listing(sorted(speakers))}"
    return f"{len(held)} held out to judge on" if held else "too few to hold any out"


@guarding()
def train_recogniser(
    corpus: PathLike,
    folder: PathLike | None = None,
    *,
    dictionary: PathLike | Sequence[PathLike] = (),
    lm: PathLike | None = None,
    text: PathLike | Sequence[PathLike] = (),
    net: bool = False,
    n_threads: int | None = None,
    client: Any = None,
    report: Callable[[str], None] = lambda _: None,
) -> Transcriber:
    """What `pyhmmk train --task transcribe` does. `report` gets the lines that it prints."""
    job = RecogniserJob(corpus, folder, path_list(dictionary), lm, path_list(text), net)
    system = job.run(workers_of(client, n_threads), report=report)
    return Transcriber(system, n_threads=n_threads)
