"""The transcribed corpus: utterances with their speakers and words, whose frames load lazily."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import BATCH_FRAMES, Corpus, Origin, Part
from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.corpus.samples import load_samples
from pyhmmk.corpus.spool import Spool
from pyhmmk.errors import InputError, listing, unknown_listing
from pyhmmk.features.loader import Loader
from pyhmmk.formats.labels import Label
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.model.arrays import Floats
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.transforms import Linear
from pyhmmk.parallel.workers import Workers

TASK_BYTES = 1 << 20  # some milliseconds of work, which hides the cost of handing a task out
BYTES_PER_FRAME = 100  # roughly, for a segment of a file
MOST_HELD_FRAMES = 400_000


class Utterance(NamedTuple):
    entry: ScriptEntry
    speaker: str
    words: Sequence[str]
    timed: Sequence[Label] = ()  # the same with their times, if those were asked for
    span: range = range(0)  # which of the file's frames it is, once that is known
    held: Floats | None = None  # those frames, if they are in memory
    is_opening: bool = False  # the frames may end before the words do

    def part(self, frames: slice, words: slice) -> Utterance:
        held = None if self.held is None else self.held[frames]
        return self._replace(words=self.words[words], span=self.span[frames], held=held)


class TranscribedCorpus(NamedTuple):
    utterances: Sequence[Utterance]
    loader: Loader
    dictionary: Dictionary | None = None  # None where the words are the names of models
    transforms: Mapping[str, Linear] = {}  # of the frames of those speakers who have one

    @classmethod
    def of_files(
        cls,
        entries: Sequence[ScriptEntry],
        finder: LabelFinder,
        loader: Loader,
        known: Collection[str],
        where: str = "the models",
        timed: bool = False,
    ) -> TranscribedCorpus:
        """A file's folder is its speaker. All labels that are not `known` are reported at once."""
        spellings: dict[str, str] = {}  # one string for each name, however large the corpus
        utterances = []
        found = finder.find_all([entry.logical for entry in entries])
        for entry, labels in zip(entries, found, strict=True):
            words = [spellings.setdefault(label.name, label.name) for label in labels]
            speaker = entry.logical.rpartition("/")[0]
            utterances.append(Utterance(entry, speaker, words, labels if timed else ()))
        if unknown := [name for name in spellings if name not in known]:
            users = {word: each.entry.logical for each in utterances for word in each.words}
            lines = unknown_listing(unknown, known, users, "\n  ")
            raise InputError(
                f"{len(unknown)} labels are not in {where}; add or mend them, or expand words to "
                f"models with HLEd:\n  {lines}"
            )
        return cls(utterances, loader)

    @property
    def n_frames(self) -> int:
        return sum(len(utterance.span) for utterance in self.utterances)

    def with_only(self, utterances: Sequence[Utterance]) -> TranscribedCorpus:
        return self._replace(utterances=utterances)

    def frames(self, utterance: Utterance) -> Floats:
        if (frames := utterance.held) is None:
            span = utterance.span
            frames = self.loader.load(utterance.entry).frames[span.start : span.stop or None]
        transform = self.transforms.get(utterance.speaker)
        return transform.mapped(frames) if transform else frames

    def measured(self) -> TranscribedCorpus:
        """For many passes: every span is known, and about the first hour is held in memory.

        The rest wait in a temporary file.
        """
        utterances, room, entry = [], MOST_HELD_FRAMES, None
        for utterance in self.utterances:
            if utterance.held is None and (room > 0 or not utterance.span):
                if utterance.entry != entry:
                    whole = self.loader.load(entry := utterance.entry).frames
                span = utterance.span or range(len(whole))
                held = whole[span.start : span.stop] if room > 0 else None
                utterance, room = utterance._replace(span=span, held=held), room - len(span)
            utterances.append(utterance)
        rest = [utterance.entry for utterance in utterances if utterance.held is None]
        loader = Spool(self.loader, rest) if rest else self.loader
        return self._replace(utterances=utterances, loader=loader)

    def tasks(self, least_bytes: int = 0) -> list[range]:
        if not all(utterance.span for utterance in self.utterances):
            return file_tasks([utterance.entry for utterance in self.utterances], least_bytes)
        return _runs([len(utterance.span) for utterance in self.utterances], BATCH_FRAMES // 2)

    def batched(self, workers: Workers = None) -> Corpus:
        """An origin's number is its utterance's."""
        entries = [utterance.entry for utterance in self.utterances]
        if not entries or not all(utterance.span for utterance in self.utterances):
            return load_samples(entries, self.loader, workers=workers)
        lengths = np.array([len(utterance.span) for utterance in self.utterances])
        parts = []
        for rows in (slice(task.start, task.stop) for task in self.tasks()):
            starts = np.cumsum(lengths[rows]) - lengths[rows]
            parts.append(Part(self.with_only(self.utterances[rows]), starts, rows))
        first, period_100ns, kind = self.loader.load(entries[0])
        origins = [Origin(entry.logical, number) for number, entry in enumerate(entries)]
        labels = [""] * len(entries)
        return Corpus(kind, first.shape[1], period_100ns, origins, labels, lengths, parts, workers)

    def read(self) -> Floats:
        """All the frames, end to end."""
        return np.concatenate([self.frames(utterance) for utterance in self.utterances])


def file_tasks(entries: Sequence[ScriptEntry], least_bytes: int = 0) -> list[range]:
    """Runs of entries of about equal size. All files that do not exist are reported at once."""
    if not entries:
        raise InputError("no data files were given; name them, or list them in a file with -S")
    sizes, missing = [], []
    for entry in entries:
        try:
            sizes.append(os.path.getsize(entry.path))
        except (OSError, ValueError):
            missing.append(entry.path)
            continue
        if entry.first is not None and entry.last is not None:
            sizes[-1] = min(sizes[-1], (entry.last - entry.first + 1) * BYTES_PER_FRAME)
    if missing:
        raise InputError(f"{len(missing)} of the data files cannot be found: {listing(missing)}")
    return _runs(sizes, max(TASK_BYTES, least_bytes))


def _runs(sizes: Sequence[int], least: int) -> list[range]:
    runs, first, total = [], 0, 0
    for end, size in enumerate(sizes, 1):
        if (total := total + size) >= least or end == len(sizes):
            runs.append(range(first, end))
            first, total = end, 0
    return runs
