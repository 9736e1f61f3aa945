"""Training a whole recogniser from a corpus of recordings and transcripts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from pyhmmk.corpus.failures import failure_list
from pyhmmk.corpus.speech.folders import transcribed_items
from pyhmmk.corpus.speech.lexicon import Lexicon, read_lexicon
from pyhmmk.corpus.speech.records import Item, tokens_of
from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.evaluate.alignment import Counts
from pyhmmk.files.guard import guarding, will_read
from pyhmmk.files.reading import path_list
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.arpa import read_arpa
from pyhmmk.graph.prefix_tree import sentence_ends
from pyhmmk.graph.transcripts import PAUSE
from pyhmmk.guess.vocabulary import completed, warn_of_guesses
from pyhmmk.model.ngram import NGram
from pyhmmk.parallel.workers import Progress, workers_of
from pyhmmk.systems.folder import LETTERS, System
from pyhmmk.systems.held_out import Judge, held_out
from pyhmmk.systems.job import Plan, Report, TrainingJob, stage_reporter
from pyhmmk.systems.passes import Heard, Passes, PassWeights
from pyhmmk.systems.speech import front_end_for, measure_items, speech_corpus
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
from pyhmmk.systems.words import whole_in_model_names

FEWEST_SECONDS, MOST_HELD_SECONDS = 20.0, 300.0
STAGE_NAMES = {
    "FlatStart": "monophones",
    "TieTriphones": "triphones",
    "SpliceFrames": "LDA and a semi-tied transform",
    "AdaptiveTraining": "speaker-adaptive training",
}


class RecogniserJob(TrainingJob):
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
        super().__init__(folder, net)
        lexicon = read_lexicon(dictionaries, spells=not dictionaries)
        items, self.left_out = transcribed_items(corpus, lexicon, folder)
        will_read(item.audio for item in items)
        keys = [token.key for token in tokens_of(items)]
        if dictionaries and sum(map(bool, keys)) < len(keys) / 2:
            raise InputError("most of the words are not in the dictionary; is it the right one?")
        self.given = read_arpa(lm) if lm else None
        if self.given:
            sentence_ends(self.given)
        self._texts = [line for path in texts for line in read_sentences(path, lexicon)]
        listed = list(lexicon.dictionary)
        self.items, self.lexicon, guessed = completed(items, lexicon)
        warn_of_guesses(guessed)
        self._spelt = spellings(sentences := self._sentences(self.items), listed)
        words = self.given.words if self.given else dict.fromkeys(self._spelt.values())
        self._known = pronounced(words, self.lexicon)
        if not self._known:
            raise InputError("no word of the language model has a pronunciation")
        written = dict.fromkeys(word for sentence in sentences for word in sentence)
        wanted = [word for word in written if not self.lexicon.find(word)]
        if lacking := [word for word in wanted if self._spelt[word] not in self._known]:
            warn(
                f"these words have no phones, and will never be recognised: {listing(lacking)}; "
                + ("spell them out" if self.lexicon.spells else "add them to the dictionary")
            )

    def _plan(self, n_threads: int | None, progress: Progress, report: Report) -> Plan:
        recordings = SpeechRecordings(front_end_for(self.items))
        items, unread = measure_items(recordings, self.items, n_threads, progress)
        self.left_out += unread
        if self.left_out:
            warn(f"left out {failure_list(self.left_out)}")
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
        return Plan(corpus, stages, judge, USUAL_WEIGHTS, partial(self._with_language, items))

    def _sentences(self, items: Sequence[Item]) -> list[Sentence]:
        return [*sentences_of(items), *self._texts]

    def _ngram(self, items: Sequence[Item]) -> NGram:
        return self.given or text_ngram(self._sentences(items), self._spelt, self._known)

    def _with_language(self, items: Sequence[Item], system: System) -> System:
        """The dictionary has all the words, so that another language model finds them."""
        found = Lexicon(self._known).find
        others = {word: x for word, x in self.lexicon.dictionary.items() if not found(word)}
        entries = whole_in_model_names(self._known | others, system.models)
        return system._replace(
            dictionary={word: entry for word, entry in entries.items() if word != PAUSE},
            ngram=self._ngram(items),
            sections={**system.sections, **({"language": LETTERS} if self.lexicon.spells else {})},
        )

    def _judge(
        self, held: list[Item], kept: list[Item], n_threads: int | None, report: Report
    ) -> Judge:
        ngram = self._ngram(kept)
        if is_seen := bool(self.given or self._texts) and has_seen(ngram, sentences_of(held)):
            report(
                "the language model has seen the held-out text, so expect more errors on new text"
            )

        def hear(system: System, weights: PassWeights) -> list[Heard]:
            hearing = Hearing(Passes(system, self._known, ngram, weights, n_threads), held)
            found = hearing.heard(lattices=True, adapts=bool(system.second_pass))
            return [each for each in found if isinstance(each, Heard)]

        def count(heard: Sequence[Heard], paths: Sequence[Hypothesis]) -> Counts:
            return compared(held, heard, [path.text for path in paths]).words

        say = stage_reporter(report, STAGE_NAMES, "word")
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
    report: Report = lambda _: None,
) -> Transcriber:
    """What `pyhmmk train --task transcribe` does. `report` gets the lines that it prints."""
    job = RecogniserJob(corpus, folder, path_list(dictionary), lm, path_list(text), net)
    system = job.run(workers_of(client, n_threads), report=report)
    return Transcriber(system, n_threads=n_threads)
