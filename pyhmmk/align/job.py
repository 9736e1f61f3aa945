"""Aligning a whole corpus."""

from __future__ import annotations

import os
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyhmmk.align.clips import Clips, Progress
from pyhmmk.align.front_ends import OwnFrontEnd
from pyhmmk.align.model import AlignmentModel
from pyhmmk.align.output_folder import OutputFolder
from pyhmmk.align.records import Alignment
from pyhmmk.align.search import Aligner, with_general_model
from pyhmmk.align.training import Speech, train_models
from pyhmmk.corpus.speech.folders import UnknownWord, describe_unknown, find_items
from pyhmmk.corpus.speech.lexicon import read_lexicon
from pyhmmk.corpus.speech.records import Failure, Item
from pyhmmk.edit.trees.automatic import add_unseen
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.guard import guarding, will_read
from pyhmmk.files.writing import PathLike
from pyhmmk.graph import transcripts as networks
from pyhmmk.graph.contexts import split_name
from pyhmmk.parallel.workers import ordered_map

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
        return statistics.median_high([own.fit for own in self.alignments] or [float("nan")])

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
            token for item in self.items for own in item.passages for token in own.tokens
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
        model: AlignmentModel | None = None,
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
        self, model: AlignmentModel | None, n_threads: int | None, progress: Progress
    ) -> CorpusAlignment:
        aligner = self._aligner(model) if model else None
        front_end = model.front_end if model else OwnFrontEnd.suiting(i.audio for i in self.items)
        clips = Clips(self.items, front_end, n_threads, progress)
        result = CorpusAlignment([], self.failures + clips.failures, [])
        if not clips.items:
            return result
        if aligner is None:
            if not (speech := list(_speech(clips))):
                raise InputError(
                    "no interval of the transcripts lies within its recording; are they of the "
                    "same speech, and their times in seconds?"
                )
            if (n_frames := sum(len(own.frames) for own in speech)) < FEWEST_TRAINING_FRAMES:
                warn(
                    f"training on only {n_frames / 100:.0f} s of speech, so results may be poor; "
                    "give at least three minutes, or a model trained on more"
                )
            models, trees = train_models(speech, self.lexicon.dictionary, n_threads, progress)
            model = AlignmentModel(models, front_end, trees=trees)
            if self.folder:
                self.folder.save_model(model)
            aligner = self._aligner(model)

        def attempt(item: Item) -> Alignment | Failure:
            try:
                return aligner.align(item, clips[item])
            except (InputError, OSError) as error:
                return Failure(item.name, str(error))

        for number, outcome in enumerate(ordered_map(attempt, clips.items, n_threads)):
            progress("aligning", number, len(clips.items))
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

    def _aligner(self, model: AlignmentModel) -> Aligner:
        lexicon, models = self.lexicon.dictionary, with_general_model(model.models)
        phones = {split_name(name)[1] for name in models.logical}
        spoken = networks.spoken_phones(self.tokens, lexicon)
        if lacking := sorted(phone for phone in spoken if not networks.model_for(phone, phones)):
            if len(lacking) > len(spoken) / 2:
                raise InputError(
                    f"the models lack the phones {listing(lacking)}; use their dictionary"
                )
            warn(f"the models lack the phones {listing(lacking)}, which are aligned as any speech")
        dictionary = networks.search_dictionary(self.tokens, lexicon, phones)
        if model.trees:
            in_context = {split_name(name)[1] for name in models.logical if {"-", "+"} & set(name)}
            models = add_unseen(
                models, model.trees, sorted(networks.triphone_names(dictionary, in_context))
            )
        return Aligner(models, dictionary, lexicon, model.rules)


def _speech(clips: Clips) -> Iterator[Speech]:
    for item in clips.items[:: sum(clips.n_frames.values()) // MOST_TRAINING_FRAMES + 1]:
        clip = clips[item]
        for tokens, start, end, _ in item.passages:
            frames = clip.frames[clip.frame_at(start) : clip.frame_at(end or clip.duration)]
            if len(frames):
                yield Speech(frames, tokens)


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
    job = AlignmentJob(
        corpus,
        [dictionary] if isinstance(dictionary, str | os.PathLike) else dictionary,
        output,
        overwrite,
    )
    if unknown := job.unknown_words():
        warn(f"words not in the dictionary: {listing(f'{word} ({n})' for word, n, *_ in unknown)}")
    configs = [os.fspath(config)] if config else []
    loaded = AlignmentModel.load(os.fspath(model), configs, rate_hz) if model else None
    return job.run(loaded, n_threads)
