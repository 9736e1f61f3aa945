"""Aligning a whole corpus."""

from __future__ import annotations

import math
import os
import statistics
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from pyhmmk.align.conventions import Conventions, Example, fine_front_end
from pyhmmk.align.corrections import corrected_paths, examples
from pyhmmk.align.focus import focus
from pyhmmk.align.models import english_model, load_aligner, means_english, sharp_front_end
from pyhmmk.align.output_folder import OutputFolder
from pyhmmk.align.records import Alignment
from pyhmmk.align.search import Aligner
from pyhmmk.corpus.failures import Failure
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.speech.folders import transcribed_items
from pyhmmk.corpus.speech.lexicon import read_lexicon
from pyhmmk.corpus.speech.notes import is_bracketed
from pyhmmk.corpus.speech.records import Item, tokens_of
from pyhmmk.corpus.speech.unknown import warn_of_unknown
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.guard import guarding, will_read
from pyhmmk.files.reading import path_list
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.native.records import to_json_data
from pyhmmk.guess.vocabulary import check_english, completed
from pyhmmk.parallel.workers import Progress, Workers, ordered_map
from pyhmmk.systems.folder import ENGLISH, LETTERS, System
from pyhmmk.systems.schedule import WORK_FOLDER, train_system
from pyhmmk.systems.speech import common_band_hz, measure_items, passage_clips, speech_corpus
from pyhmmk.systems.stages import ALIGNER

MOST_TRAINING_FRAMES = 1_500_000  # four hours; a larger corpus is sampled
FEWEST_TRAINING_FRAMES = 18_000  # three minutes
# Right transcripts lead by 1 in heavy noise, and by 4 or more in clean speech. Models that were
# trained on wrong ones learn to give them up to 1.
LEAST_LEAD, LEAST_TRAINED_LEAD = 0.5, 2.5


class CorpusAlignment(NamedTuple):
    alignments: list[Alignment]
    failures: list[Failure]
    partial: list[Alignment]  # of those failures in which only some intervals failed

    @property
    def ranked(self) -> list[Alignment]:
        """All of them, the worst fit first."""
        return sorted(self.alignments, key=lambda alignment: alignment.fit)

    @property
    def median_fit(self) -> float:
        """The better of two in the middle, so that one bad file of two stands out."""
        return statistics.median_high([each.fit for each in self.alignments] or [float("nan")])

    @property
    def doubtful(self) -> list[Alignment]:
        """Those with a doubtful stretch, or that fit like a wrong transcript; the worst first."""
        return [each for each in self.ranked if each.stretches or each.lead < LEAST_LEAD]


class AlignmentJob:
    """Reads the transcripts at once, so that their faults can be shown before the long work."""

    def __init__(
        self,
        corpus: PathLike,
        dictionaries: Sequence[PathLike],
        output: PathLike | None,
        overwrite: bool = False,
        *,
        model: PathLike | None = None,
        configs: Sequence[PathLike] = (),
        rate_hz: float | None = None,
        letters: bool = False,
        guesses: bool = True,
        corrected: PathLike | None = None,
    ) -> None:
        """With no model, one is trained; but with no dictionary either, the English one is used."""
        if os.path.isfile(corpus) and any(map(os.path.isdir, dictionaries)):
            raise InputError(
                f"the arguments seem swapped: name the corpus's folder first, and then {corpus}"
            )
        self.output = None if output is None else os.fspath(output)
        if self.output and os.path.realpath(self.output) == os.path.realpath(corpus):
            raise InputError("the output must not be the corpus, whose TextGrids it would replace")
        if model and means_english(model):
            self.model, language = None, ENGLISH
        else:
            self.model = load_aligner(model, configs, rate_hz) if model else None
            language = self.model.language if self.model else ""
        if letters and language == ENGLISH:
            raise InputError("the English model has phones, not letters; leave out one of the two")
        self.letters = letters or (language == LETTERS and not dictionaries)
        is_english = not self.letters and (language == ENGLISH or not dictionaries)
        self.lexicon = read_lexicon(dictionaries, is_english, self.letters)
        self.items, self.failures = transcribed_items(corpus, self.lexicon, self.output)
        if is_english and not dictionaries:
            check_english(self.items, self.lexicon)
        if not (is_english or self.letters or any(token.key for token in tokens_of(self.items))):
            raise InputError(
                "no word of the transcripts is in the dictionary; is it the right one?"
            )
        self.items, self.lexicon, self.guessed = completed(self.items, self.lexicon, guesses)
        if not self.model and (is_english or language == ENGLISH):
            self.model = english_model(self.items)
        known = [bool(key) for text, key in tokens_of(self.items) if not is_bracketed(text)]
        if guesses and not self.model and 2 * sum(known) < len(known):
            raise InputError(
                f"only {sum(known)} of the transcripts' {len(known)} words have phones, which is "
                "too few to train on; name a fuller dictionary too, or for English add "
                "--model english (--no-guesses trains all the same)"
            )
        self.corrected = corrected_paths(corrected, self.items) if corrected else {}
        will_read(self.corrected.values())
        self.folder = OutputFolder(self.output, overwrite) if self.output else None
        will_read(item.audio for item in self.items)
        if self.folder:
            self.folder.will_write_textgrids([item.name for item in self.items])
        if self.folder and (self.corrected or not self.model):
            self.folder.will_save_model()

    def run(
        self,
        n_threads: int | None = None,
        progress: Progress = lambda *_: None,
        workers: Workers = None,
    ) -> CorpusAlignment:
        """A model that is trained, or that learns from corrections, is saved in `model`.

        `workers` do the aligning, which is mostly Python, in place of the threads.
        """
        if self.folder:
            self.folder.save_marker()
        try:
            result = self._align(n_threads, workers or n_threads, progress)
        finally:  # what an interrupted run wrote is ours too
            if self.folder:
                self.folder.save_marker()
        if self.folder:
            written = {alignment.name for alignment in result.alignments + result.partial}
            for name in {failure.name for failure in result.failures} - written:
                self.folder.remove_stale(name)
            self.folder.save_marker()
        leads = [alignment.lead for alignment in result.alignments] or [math.inf]
        if statistics.median_high(leads) < (LEAST_LEAD if self.model else LEAST_TRAINED_LEAD):
            warn(
                "most recordings fit as poorly as with a wrong transcript; "
                "check that the transcripts, dictionary and model suit the recordings"
            )
        return result

    def _align(
        self, n_threads: int | None, workers: Workers, progress: Progress
    ) -> CorpusAlignment:
        model, tokens = self.model, tokens_of(self.items)
        aligner = model and Aligner(model, tokens, self.lexicon.dictionary)  # its faults come first
        recordings = Recordings(
            (model and model.front_end) or sharp_front_end(common_band_hz(self.items))
        )
        items, unread = self.items, list[Failure]()
        if recordings.front_end.per_speaker:
            items, unread = measure_items(recordings, items, n_threads, progress)
        result = CorpusAlignment([], self.failures + unread, [])
        if not items:
            return result
        system = model or self._train(items, recordings, n_threads, progress)
        aligner = aligner or Aligner(system, tokens, self.lexicon.dictionary)
        aligner.n_threads = n_threads if len(items) == 1 else 1
        if system.language == ENGLISH:  # others learnt their corpus's pauses
            focus(aligner, items, recordings, n_threads, workers)
        fine = Recordings(fine_front_end(recordings.front_end))
        if self.corrected:
            progress("learning from the corrections", 0, 1)
            aligner.conventions = self._conventions(aligner, items, recordings, fine, n_threads)
            system = system._replace(
                sections={**system.sections, "boundaries": to_json_data(aligner.conventions)}
            )
        if self.folder and system is not model:
            self.folder.save_model(system)

        def attempt(item: Item) -> Alignment | Failure:
            try:
                fine_clips = passage_clips(fine, item) if aligner.conventions else ()
                return aligner.align(item, passage_clips(recordings, item), fine_clips)
            except (InputError, OSError) as error:
                return Failure(item.name, str(error))

        for number, outcome in enumerate(ordered_map(attempt, items, workers)):
            progress("aligning", number, len(items))
            if isinstance(outcome, Failure):
                result.failures.append(outcome)
            else:
                self._keep(outcome, result)
        result.failures.sort()
        return result

    def _keep(self, alignment: Alignment, result: CorpusAlignment) -> None:
        try:
            if self.folder:
                self.folder.write(alignment)
        except InputError as error:
            result.failures.append(Failure(alignment.name, str(error)))
            return
        if alignment.left_out:
            state = "its TextGrid is partial, with these intervals left empty"
            cause = f"{state}: {listing(alignment.left_out, '; ')}"
            result.failures.append(Failure(alignment.name, cause))
        (result.partial if alignment.left_out else result.alignments).append(alignment)

    def _train(
        self, items: list[Item], recordings: Recordings, n_threads: int | None, progress: Progress
    ) -> System:
        n_frames = sum(len(recordings.lengths[item.audio].frames) for item in items)
        sample = items[:: n_frames // MOST_TRAINING_FRAMES + 1]
        corpus = speech_corpus(sample, recordings, self.lexicon.dictionary)
        if corpus.n_frames < FEWEST_TRAINING_FRAMES:
            warn(
                f"training on only {corpus.n_frames / 100:.0f} s of speech, so results may be "
                "poor; give at least three minutes, or a model trained on more, "
                "such as --model english"
            )
        work = self.output and os.path.join(self.output, WORK_FOLDER)
        system = train_system(
            corpus, ALIGNER, n_threads=n_threads, progress=progress, work_folder=work
        )
        return system._replace(sections={"language": LETTERS} if self.letters else {})

    def _conventions(
        self,
        aligner: Aligner,
        items: list[Item],
        recordings: Recordings,
        fine: Recordings,
        n_threads: int | None,
    ) -> Conventions:
        def of_item(item: Item) -> list[Example]:
            runs = aligner.boundaries(
                item, passage_clips(recordings, item), passage_clips(fine, item)
            )
            return list(examples(self.corrected[item.name], runs))

        chosen = [item for item in items if item.name in self.corrected]
        return Conventions.learnt([*chain.from_iterable(ordered_map(of_item, chosen, n_threads))])


@guarding()
def align_corpus(
    corpus: PathLike,
    dictionary: PathLike | Sequence[PathLike] | None = None,
    output: PathLike | None = None,
    *,
    model: PathLike | None = None,
    config: PathLike | None = None,
    rate_hz: float | None = None,
    n_threads: int | None = None,
    overwrite: bool = False,
    letters: bool = False,
    guesses: bool = True,
    corrected: PathLike | None = None,
) -> CorpusAlignment:
    """What `pyhmmk align` does. With no `output`, nothing is written."""
    if (config or rate_hz) and not model:
        raise InputError("config and rate_hz describe the models of `model`; give that too")
    job = AlignmentJob(
        corpus,
        path_list(dictionary or ()),
        output,
        overwrite,
        model=model,
        configs=[config] if config else [],
        rate_hz=rate_hz,
        letters=letters,
        guesses=guesses,
        corrected=corrected,
    )
    if job.guessed:
        warn(f"words not in the dictionary, whose phones are guessed: {listing(job.guessed)}")
    warn_of_unknown(job.items, job.lexicon)
    return job.run(n_threads)
