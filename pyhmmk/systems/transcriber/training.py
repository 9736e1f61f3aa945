"""Training a whole recogniser from a corpus of recordings and transcripts."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.speech.folders import describe_unknown, find_items
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.corpus.speech.records import Item, Token
from pyhmmk.errors import InputError, listing, require_extra, warn
from pyhmmk.files.guard import guarding, will_read
from pyhmmk.files.reading import path_list
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.arpa import read_arpa
from pyhmmk.formats.native.model_documents import document_in
from pyhmmk.formats.native.records import to_json_data
from pyhmmk.graph.prefix_tree import sentence_ends
from pyhmmk.graph.transcripts import PAUSE
from pyhmmk.guess.vocabulary import completed, vocabulary
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.ngram import NGram
from pyhmmk.parallel.workers import Progress, Workers, workers_of
from pyhmmk.systems.folder import SPEECH_FILES, System, will_save
from pyhmmk.systems.schedule import WORK_FOLDER, Stage, train_system
from pyhmmk.systems.stages import recogniser_stages
from pyhmmk.systems.transcriber.held_out import Judge, has_seen, held_out_items, untuned
from pyhmmk.systems.transcriber.language import (
    Sentence,
    pronounced,
    read_sentences,
    sentences_of,
    spellings,
    text_ngram,
)
from pyhmmk.systems.transcriber.transcriber import SECTION, Transcriber
from pyhmmk.systems.words import common_band_hz, in_model_names, measure_items, speech_corpus

FEWEST_SECONDS = 20.0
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
        if unknown := describe_unknown(self.items, self.lexicon):
            warn(f"words with no phones count as any speech: {listing(x.word for x in unknown)}")
        self._spelt = spellings([*sentences_of(self.items), *self._texts], listed)
        words = self.given.words if self.given else dict.fromkeys(self._spelt.values())
        self._known = pronounced(words, self.lexicon)
        if not self._known:
            raise InputError("no word of the language model has a pronunciation")

    def run(
        self,
        workers: Workers = None,
        progress: Progress = lambda *_: None,
        report: Callable[[str], None] = lambda _: None,
    ) -> System:
        n_threads = workers if isinstance(workers, int) else None
        recordings = Recordings(Preparation.for_speech(common_band_hz(self.items)))
        unread = measure_items(recordings, self.items, n_threads, progress)
        self.left_out += map(str, unread.values())
        if self.left_out:
            warn(f"left out {listing(self.left_out, '; ')}")
        items = [item for item in self.items if item.audio not in unread]
        seconds = {item.audio: recordings.lengths[item.audio].duration for item in items}
        if (total := sum(seconds.values())) < FEWEST_SECONDS:
            raise InputError(f"there are {total:.0f} s of speech; a recogniser needs some minutes")
        held = held_out_items(items, seconds)
        names = {item.audio for item in held}
        kept = [item for item in items if item.audio not in names]
        corpus = speech_corpus(kept, recordings, self.lexicon.dictionary)
        n_speakers = len({utterance.speaker for utterance in corpus.utterances})
        report(f"{len(items)} recordings, {total / 60:.0f} minutes; {_described(held, kept)}")
        work = self.folder and os.path.join(self.folder, WORK_FOLDER)
        judge = self._judge(held, kept, n_threads, report) if any(sentences_of(held)) else None
        is_resumed = [bool(work and document_in(work))]

        def review(stage: Stage, system: System) -> bool:
            if not judge:
                return True
            progress("judging on held-out speech", 0, 1)
            if is_resumed and is_resumed.pop() and work and not hasattr(stage, "is_start"):
                with guarding():
                    judge.n_errors, _, judge.settings = judge.judged(System.load(work))
            return judge(stage, system)

        stages = recogniser_stages(corpus.n_frames, n_speakers, self.net)
        system = train_system(
            corpus,
            stages,
            n_threads=workers,
            progress=progress,
            after_stage=review,
            work_folder=work,
        )
        sections = {SECTION: to_json_data(judge.settings if judge else untuned(system))}
        sections |= {"language": "letters"} if self.lexicon.spells else {}
        system = system._replace(
            dictionary=self._dictionary(system), ngram=self._ngram(items), sections=sections
        )
        if self.folder is not None:
            system.save(self.folder)
        return system

    def _ngram(self, items: Sequence[Item]) -> NGram:
        sentences: list[Sentence] = [*sentences_of(items), *self._texts]
        return self.given or text_ngram(sentences, self._spelt, self._known)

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

        return Judge(held, self._known, ngram, not is_seen, n_threads, say)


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
