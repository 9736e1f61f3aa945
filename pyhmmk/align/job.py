"""Aligning a whole corpus."""

from __future__ import annotations

import os
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from pyhmmk.align.output_folder import OutputFolder
from pyhmmk.align.records import Alignment
from pyhmmk.align.search import Aligner
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.speech.folders import UnknownWord, describe_unknown, find_items
from pyhmmk.corpus.speech.lexicon import read_lexicon
from pyhmmk.corpus.speech.records import Failure, Item
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.features.configured import ConfigInput
from pyhmmk.files.guard import guarding, will_read
from pyhmmk.files.reading import path_list
from pyhmmk.files.writing import PathLike
from pyhmmk.parallel.workers import Progress, ordered_map
from pyhmmk.systems.folder import System
from pyhmmk.systems.schedule import WORK_FOLDER, train_system
from pyhmmk.systems.stages import ALIGNER
from pyhmmk.systems.words import front_end_for, measure_items, passage_clips, speech_corpus

MOST_TRAINING_FRAMES = 1_500_000  # four hours; a larger corpus is sampled
FEWEST_TRAINING_FRAMES = 18_000  # three minutes
# Right transcripts lie up to about 1.7 below a median of -2.7, and swapped ones below -5.
DOUBTFUL_DROP, POOR_MEDIAN = 2.0, -5.0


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
        """Those clearly below the median, the worst first."""
        limit = self.median_fit - DOUBTFUL_DROP
        return [alignment for alignment in self.ranked if alignment.fit < limit]


class AlignmentJob:
    """Reads the transcripts at once, so that their faults can be shown before the long work."""

    def __init__(
        self,
        corpus: PathLike,
        dictionaries: Sequence[PathLike],
        output: PathLike | None,
        overwrite: bool = False,
    ) -> None:
        if os.path.isfile(corpus) and any(map(os.path.isdir, dictionaries)):
            raise InputError(
                f"the arguments seem swapped: name the corpus's folder first, and then {corpus}"
            )
        self.output = None if output is None else os.fspath(output)
        if self.output and os.path.realpath(self.output) == os.path.realpath(corpus):
            raise InputError("the output must not be the corpus, whose TextGrids it would replace")
        self.lexicon = read_lexicon(dictionaries)
        self.items, self.failures = find_items(os.fspath(corpus), self.lexicon, self.output)
        if not self.items:
            causes = listing((f"\n  {name}: {cause}" for name, cause in self.failures), "")
            raise InputError(f"{corpus} has no recording with a transcript{causes}")
        self.tokens = [
            token for item in self.items for passage in item.passages for token in passage.tokens
        ]
        if all(token.key is None for token in self.tokens):
            raise InputError(
                "no word of the transcripts is in the dictionary; is it the right one?"
            )
        self.folder = OutputFolder(self.output, overwrite) if self.output else None
        will_read(item.audio for item in self.items)
        if self.folder:
            self.folder.will_write_textgrids([item.name for item in self.items])

    def will_save_model(self) -> None:
        if self.folder:
            self.folder.will_save_model()

    def unknown_words(self) -> list[UnknownWord]:
        return describe_unknown(self.items, self.lexicon)

    def run(
        self,
        model: System | None = None,
        n_threads: int | None = None,
        progress: Progress = lambda *_: None,
    ) -> CorpusAlignment:
        """With no model, one is trained, and saved in the output's folder `model`."""
        if not model:
            self.will_save_model()
        if self.folder:
            self.folder.save_marker()
        try:
            result = self._align(model, n_threads, progress)
        finally:  # what an interrupted run wrote is ours too
            if self.folder:
                self.folder.save_marker()
        if self.folder:
            written = {alignment.name for alignment in result.alignments + result.partial}
            for name in {failure.name for failure in result.failures} - written:
                self.folder.remove_stale(name)
            self.folder.save_marker()
        if result.median_fit < POOR_MEDIAN:
            warn(
                f"even the median fit, {result.median_fit:.2f}, is that of a wrong transcript; "
                "check that the transcripts, dictionary and model suit the recordings"
            )
        return result

    def _align(
        self, model: System | None, n_threads: int | None, progress: Progress
    ) -> CorpusAlignment:
        aligner = model and Aligner(model, self.tokens, self.lexicon.dictionary)
        recordings = Recordings((model and model.front_end) or front_end_for(self.items))
        unread = {}
        if recordings.front_end.per_speaker:
            unread = measure_items(recordings, self.items, n_threads, progress)
        items = [item for item in self.items if item.audio not in unread]
        failures = [Failure(x.name, str(unread[x.audio])) for x in self.items if x.audio in unread]
        result = CorpusAlignment([], self.failures + failures, [])
        if not items:
            return result
        if aligner is None:
            trained = self._train(items, recordings, n_threads, progress)
            aligner = Aligner(trained, self.tokens, self.lexicon.dictionary)

        def attempt(item: Item) -> Alignment | Failure:
            try:
                return aligner.align(item, passage_clips(recordings, item))
            except (InputError, OSError) as error:
                return Failure(item.name, str(error))

        for number, outcome in enumerate(ordered_map(attempt, items, n_threads)):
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
                "poor; give at least three minutes, or a model trained on more"
            )
        work = self.output and os.path.join(self.output, WORK_FOLDER)
        system = train_system(
            corpus, ALIGNER, n_threads=n_threads, progress=progress, work_folder=work
        )
        if self.folder:
            self.folder.save_model(system)
        return system


def load_aligner(folder: PathLike, configs: Sequence[PathLike], rate_hz: float | None) -> System:
    """A model folder, or someone else's HTK models with their config, as a system for audio."""
    system = System.load(folder, configs=configs)
    if system.front_end:
        if configs or rate_hz:
            raise InputError(f"{folder} has its own front end; leave out the config and the rate")
        return system
    if "TARGETRATE" not in system.config:
        raise InputError(f"{folder} has no config with TARGETRATE; name the models' HTK config")
    if not rate_hz and (period_100ns := system.config.real("SOURCERATE", 0.0)):
        rate_hz = round(1e7 / period_100ns)
    if not rate_hz:
        warn("the config does not give the models' sample rate, so recordings keep their own")
    # Whatever the config was for, here it must lead from audio to the models' kind.
    config = system.config.overridden(TARGETKIND=str(system.models.kind))
    return system._replace(front_end=Preparation(config=ConfigInput.of(config, rate_hz)))


@guarding()
def align_corpus(
    corpus: PathLike,
    dictionary: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    model: PathLike | None = None,
    config: PathLike | None = None,
    rate_hz: float | None = None,
    n_threads: int | None = None,
    overwrite: bool = False,
) -> CorpusAlignment:
    """What `pyhmmk align` does. With no `output`, nothing is written."""
    if (config or rate_hz) and not model:
        raise InputError("config and rate_hz describe the models of `model`; give that too")
    job = AlignmentJob(corpus, path_list(dictionary), output, overwrite)
    if unknown := job.unknown_words():
        warn(f"words not in the dictionary: {listing(f'{word} ({n})' for word, n, *_ in unknown)}")
    configs = [config] if config else []
    return job.run(load_aligner(model, configs, rate_hz) if model else None, n_threads)
