"""Aligning a whole corpus."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyhmmk.align import networks
from pyhmmk.align.clips import Clips, Progress
from pyhmmk.align.corpus import UnknownWord, describe_unknown, find_items
from pyhmmk.align.front_ends import OwnFrontEnd
from pyhmmk.align.lexicon import read_lexicon
from pyhmmk.align.model import DOCUMENT, AlignmentModel
from pyhmmk.align.outputs import write_textgrid
from pyhmmk.align.records import Alignment, Failure, Item
from pyhmmk.align.search import Aligner, with_general_model
from pyhmmk.align.training import Speech, train_models
from pyhmmk.corpus.parallel import ordered_map
from pyhmmk.edit.trees.automatic import add_unseen
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.formats.files import PathLike
from pyhmmk.graph.contexts import split_name

MOST_TRAINING_FRAMES = 1_500_000  # four hours; a larger corpus is sampled


class CorpusAlignment(NamedTuple):
    alignments: list[Alignment]
    failures: list[Failure]

    @property
    def doubtful(self) -> list[Alignment]:
        """All of them, the worst fit first."""
        return sorted(self.alignments, key=lambda alignment: alignment.fit)


class AlignmentJob:
    """Reads the transcripts at once, so that their faults can be shown before the long work."""

    def __init__(
        self, corpus: PathLike, dictionaries: Sequence[PathLike], output: PathLike | None
    ) -> None:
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

    def unknown_words(self) -> list[UnknownWord]:
        return describe_unknown(self.items, self.lexicon)

    def run(
        self,
        model: AlignmentModel | None = None,
        n_threads: int | None = None,
        progress: Progress = lambda *_: None,
    ) -> CorpusAlignment:
        """With no model, one is trained, and saved in the output's folder `model`."""
        folder = os.path.join(self.output, "model") if self.output and not model else None
        if (
            folder
            and os.path.exists(f"{folder}/hmmdefs")
            and not os.path.exists(f"{folder}/{DOCUMENT}")
        ):
            raise InputError(
                f"{folder} holds other models, which would be lost; name another output"
            )
        aligner = self._aligner(model) if model else None
        front_end = model.front_end if model else OwnFrontEnd.suiting(i.audio for i in self.items)
        clips = Clips(self.items, front_end, n_threads, progress)
        result = CorpusAlignment([], self.failures + clips.failures)
        if not clips.items:
            return result
        if aligner is None:
            models, trees = train_models(
                list(_speech(clips)), self.lexicon.dictionary, n_threads, progress
            )
            model = AlignmentModel(models, front_end, trees=trees)
            if folder:
                model.save(folder)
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
                continue
            result.alignments.append(outcome)
            if self.output:
                write_textgrid(self.output, outcome)
        result.failures.sort()
        return result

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


def align_corpus(
    corpus: PathLike,
    dictionary: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    model: PathLike | None = None,
    config: PathLike | None = None,
    rate_hz: float | None = None,
    n_threads: int | None = None,
) -> CorpusAlignment:
    """What `pyhmmk align` does. With no `output`, nothing is written."""
    job = AlignmentJob(
        corpus, [dictionary] if isinstance(dictionary, str | os.PathLike) else dictionary, output
    )
    if unknown := job.unknown_words():
        warn(f"words not in the dictionary: {listing(f'{word} ({n})' for word, n, *_ in unknown)}")
    configs = [os.fspath(config)] if config else []
    loaded = AlignmentModel.load(os.fspath(model), configs, rate_hz) if model else None
    return job.run(loaded, n_threads)
