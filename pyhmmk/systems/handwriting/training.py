"""Training a reader from handwritten lines and their transcripts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyhmmk.corpus.failures import Failure, attempts, failure_list
from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.corpus.writing.characters import as_on_line, character_dictionary, is_right_to_left
from pyhmmk.corpus.writing.fitting import fitted_front_end
from pyhmmk.corpus.writing.lines import Line, find_lines
from pyhmmk.corpus.writing.loader import Writings
from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.errors import InputError, warn
from pyhmmk.evaluate.alignment import Counts
from pyhmmk.files.guard import guarding
from pyhmmk.files.reading import path_list
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.native.records import to_json_data
from pyhmmk.graph.prefix_tree import sentence_ends
from pyhmmk.graph.transcripts import NO_PAUSE
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.ngram import END, START, NGram
from pyhmmk.parallel.workers import Progress, workers_of
from pyhmmk.systems.folder import System
from pyhmmk.systems.handwriting.language import (
    character_ngram,
    pairs_in,
    read_lines,
    read_word_list,
    word_language,
)
from pyhmmk.systems.handwriting.pieces import Pieces, compared, for_word_list, passes_for, text_of
from pyhmmk.systems.handwriting.reader import (
    SECTION,
    Habits,
    HandwritingReader,
    read_character_model,
)
from pyhmmk.systems.held_out import Judge, UsualWeights, held_out
from pyhmmk.systems.job import Plan, Report, TrainingJob, stage_reporter
from pyhmmk.systems.passes import Heard, PassWeights
from pyhmmk.systems.stages import handwriting_stages

FEWEST_CHARACTERS, MOST_HELD_CHARACTERS = 200, 3000
# A smaller corpus of scans, or of pen traces, gets distorted copies.
ENOUGH_FRAMES, MOST_COPIES = {False: 800_000, True: 300_000}, 5
LEAST_PACE, MOST_PACE = 0.4, 4.0  # a line's frames for each character, over the usual
GAUSSIAN_WEIGHTS, NET_WEIGHTS = (12.0, 4.0), (4.0, 3.0)
STAGE_NAMES = {
    "CharacterStart": "first models",
    "SpliceFrames": "LDA and more Gaussians",
    "AdaptiveTraining": "writer-adaptive training",
}


class HandwritingJob(TrainingJob):
    def __init__(
        self,
        corpus: PathLike,
        folder: PathLike | None,
        dictionaries: Sequence[PathLike] = (),
        lm: PathLike | None = None,
        texts: Sequence[PathLike] = (),
        net: bool = False,
        level: str | None = None,
    ) -> None:
        if sum(map(bool, (dictionaries, lm, texts))) > 1:
            raise InputError("give only one of a word list, a language model, and text for one")
        super().__init__(folder, net)
        self.lines, self.left_out = find_lines(path_list(corpus), True, level)
        self._given = read_character_model(lm) if lm else None
        if self._given:
            sentence_ends(self._given)
        self._words = read_word_list(dictionaries)
        self._texts = [line for path in texts for line in read_lines(path)]
        self._usual = UsualWeights(GAUSSIAN_WEIGHTS, NET_WEIGHTS)
        if self._words:
            self._usual = UsualWeights(for_word_list(GAUSSIAN_WEIGHTS), for_word_list(NET_WEIGHTS))
        if self.lines[0].image:  # adding the Gaussians to a net would halve its speed
            self._usual = self._usual._replace(blends=())
        self._right_to_left = is_right_to_left(line.text for line in self.lines)

    def _plan(self, n_threads: int | None, progress: Progress, report: Report) -> Plan:
        loader = Writings(fitted_front_end(self.lines, n_threads), lines=self.lines)
        lines, n_frames = self._usable(loader, n_threads, progress)
        if (n_characters := sum(len(line.text) for line in lines)) < FEWEST_CHARACTERS:
            raise InputError(f"there are {n_characters} characters; a reader needs some thousands")
        held, kept = _divided(lines)
        characters = character_dictionary(x for line in kept for x in line.text)
        is_pen, n_writers = lines[0].image is None, len({line.writer for line in kept})
        n_copies = min(max(round(ENOUGH_FRAMES[is_pen] / n_frames), 1), MOST_COPIES)
        utterances = [
            Utterance(loader.add(line, copy), line.writer, self._units(line))
            for copy in range(n_copies)
            for line in kept
        ]
        corpus = TranscribedCorpus(utterances, loader, characters | NO_PAUSE)
        report(
            f"{len(lines)} lines or words, {n_characters} characters of {len(characters) - 2} "
            f"kinds; {len(held) or 'too few to be'} held out to judge on"
        )
        habits = Habits(pairs_in((x.text for x in lines), self._right_to_left), self._words)
        judge = self._judge(held, kept, characters, habits, n_threads, report) if held else None
        stages = handwriting_stages(n_frames, n_copies, is_pen, n_writers, self.net)

        def complete(system: System) -> System:
            sections = {**system.sections, SECTION: to_json_data(habits)}
            return system._replace(ngram=self._ngram(lines, characters), sections=sections)

        return Plan(corpus, stages, judge, self._usual, complete)

    def _units(self, line: Line) -> list[str]:
        return [START, *as_on_line(line.text, self._right_to_left), END]

    def _usable(
        self, loader: Writings, n_threads: int | None, progress: Progress
    ) -> tuple[list[Line], int]:
        """The lines that can be read and whose lengths suit their transcripts, and their frames."""
        lengths: dict[int, int] = {}
        entries = list(map(loader.add, self.lines))
        outcomes = attempts(lambda entry: len(loader.statics(entry)), entries, n_threads)
        for number, length in enumerate(outcomes):
            progress("reading", number, len(entries))
            if isinstance(length, InputError):
                self.left_out.append(Failure(self.lines[number].name, str(length)))
            else:
                lengths[number] = length
        paces = {at: n / (len(self.lines[at].text) + 1) for at, n in lengths.items()}
        usual = np.median(list(paces.values()))
        for at, pace in paces.items():
            is_telling = len(self.lines[at].text) > 10
            if not pace or (is_telling and not LEAST_PACE < pace / usual < MOST_PACE):
                cause = "its length does not suit its transcript" if pace else "it is blank"
                self.left_out.append(Failure(self.lines[at].name, cause))
                del lengths[at]
        if self.left_out:
            warn(f"left out {failure_list(self.left_out)}")
        return [self.lines[at] for at in lengths], sum(lengths.values())

    def _ngram(self, lines: Sequence[Line], known: Dictionary) -> NGram:
        texts = [*(line.text for line in lines), *self._texts]
        return self._given or character_ngram(texts, list(known), self._right_to_left)

    def _judge(
        self,
        held: list[Line],
        kept: list[Line],
        characters: Dictionary,
        habits: Habits,
        n_threads: int | None,
        report: Report,
    ) -> Judge:
        if has_list := bool(self._words):
            language = word_language(self._words, characters, habits.pairs, self._right_to_left)
        else:
            language = characters, self._ngram(kept, characters)

        def hear(system: System, weights: PassWeights) -> list[Heard]:
            passes = passes_for(system, language, has_list, weights, n_threads)
            return list(Pieces(passes, held).heard(lattices=True))

        def count(heard: Sequence[Heard], paths: Sequence[Hypothesis]) -> Counts:
            texts = [text_of(path, self._right_to_left) for path in paths]
            scores = compared([held[each.piece.item] for each in heard], texts)
            return scores.words if has_list else scores.characters

        say = stage_reporter(report, STAGE_NAMES, "word" if has_list else "character")

        return Judge(hear, count, self._usual, say)


def _divided(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """Those held out, and the rest. Training keeps a line with each character."""
    writers = [line.writer for line in lines]
    groupings = [writers] if len(set(writers)) > 2 else []
    sizes = [len(line.text) for line in lines]
    numbers = held_out([*groupings, [line.name for line in lines]], sizes, MOST_HELD_CHARACTERS)
    known = {x for at, line in enumerate(lines) if at not in numbers for x in line.text}
    held = {at for at in numbers if known >= set(lines[at].text)}
    return [lines[at] for at in sorted(held)], [x for at, x in enumerate(lines) if at not in held]


@guarding()
def train_handwriting(
    corpus: PathLike,
    folder: PathLike | None = None,
    *,
    dictionary: PathLike | Sequence[PathLike] = (),
    lm: PathLike | None = None,
    text: PathLike | Sequence[PathLike] = (),
    net: bool = False,
    level: str | None = None,
    n_threads: int | None = None,
    client: Any = None,
    report: Report = lambda _: None,
) -> HandwritingReader:
    """What `pyhmmk train --task transcribe` does. `report` gets the lines that it prints."""
    job = HandwritingJob(corpus, folder, path_list(dictionary), lm, path_list(text), net, level)
    system = job.run(workers_of(client, n_threads), report=report)
    return HandwritingReader(system, level=level, n_threads=n_threads)
