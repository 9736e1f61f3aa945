"""The one training schedule: stages that each improve a system, and that resume after a stop."""

from __future__ import annotations

import hashlib
import math
import os
import shutil
import time
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.moments import frame_moments
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.errors import InputError, warn
from pyhmmk.files.guard import guarding
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.native.model_documents import document_in
from pyhmmk.formats.native.records import from_json_data, to_json_data
from pyhmmk.graph.beams import Beams
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet
from pyhmmk.parallel.workers import Progress, Workers
from pyhmmk.systems.folder import RECOGNISER_FILES, System, will_save

WORK_FOLDER = ".training"
SECONDS_BETWEEN_SAVES = 2.0
LONGEST_WHOLE = 3000  # frames
MOST_SAMPLE_FRAMES = 200_000


class Tuning(NamedTuple):
    """How the stages that speech and handwriting share differ between them."""

    variance_floor: float  # as a fraction of the data's
    beams: Beams  # a transcript that needs more is probably wrong
    has_contexts: bool
    most_judging_gaussians: float  # in a state; larger models learn wrong transcripts too


SPEECH = Tuning(0.02, Beams(120, 0, 500, factor=4), True, math.inf)
WRITING = Tuning(0.3, Beams(250, 0, 1000, factor=4), False, 3)  # blank paper has no variance


class Training:
    """What the stages work on. Each replaces `system`, and may update `occupancy` and `cuts`."""

    def __init__(
        self, corpus: TranscribedCorpus, work: str | None, workers: Workers, progress: Progress
    ) -> None:
        if not corpus.utterances:
            raise InputError("the corpus has no utterances")
        self.system: System  # from a flat start, or given
        self.work, self.workers, self.progress = work, workers, progress
        self.n_threads = workers if isinstance(workers, int) else None  # for work that stays here
        self._given = corpus
        self.front_end = corpus.loader.front_end if isinstance(corpus.loader, Recordings) else None
        self.tuning = WRITING if self.front_end and self.front_end.writing else SPEECH
        self._hold(corpus)
        self.misfits: set[str] = set()  # the `place` of each piece that fits its words badly
        self.occupancy = np.zeros(0)  # of each state, in the latest pass
        # For each long utterance, the frames and words before each cut; None until they are cut.
        self.cuts: list[list[tuple[int, int]]] | None = None

    def _hold(self, corpus: TranscribedCorpus) -> None:
        self.corpus = corpus  # the old frames go before the new ones come
        self.corpus = corpus = corpus.measured()
        step = max(10, corpus.n_frames // MOST_SAMPLE_FRAMES)
        self.sample = np.concatenate([corpus.frames(x)[::step].copy() for x in corpus.utterances])
        self.variance = frame_moments(self.sample).safe_variance

    def use_front_end(self, front_end: Preparation | None) -> None:
        """Make the frames again, if this is another front end. It must have the same statics."""
        loader, before = self._given.loader, self.front_end
        if not (front_end and before and isinstance(loader, Recordings)):
            return
        if front_end.to_dict() != before.to_dict():
            self.front_end = front_end
            self._hold(self._given._replace(loader=loader.through(front_end)))

    def seen_through(self, front_end: Preparation, corpus: TranscribedCorpus) -> TranscribedCorpus:
        """These utterances, through a front end that has other statics."""
        assert isinstance(self._given.loader, Recordings)
        utterances = [each._replace(held=None) for each in corpus.utterances]
        other = self._given.loader.remeasured(front_end, self.n_threads)
        return TranscribedCorpus(utterances, other, corpus.dictionary).measured()

    @property
    def kind(self) -> ParameterKind:
        """Of the frames."""
        return self.corpus.loader.load(self.corpus.utterances[0].entry).kind

    @property
    def short(self) -> list[Utterance]:
        return [each for each in self.corpus.utterances if len(each.span) <= LONGEST_WHOLE]

    @property
    def long(self) -> list[Utterance]:
        return [each for each in self.corpus.utterances if len(each.span) > LONGEST_WHOLE]

    @property
    def models(self) -> ModelSet:
        return self.system.models

    @models.setter
    def models(self, models: ModelSet) -> None:
        self.system = self.system._replace(models=models)

    @property
    def pieces(self) -> TranscribedCorpus:
        """The corpus, with its long utterances cut, and without the misfits."""
        pieces = self.corpus.utterances
        if self.cuts is not None:
            pieces = self.short + [
                utterance.part(slice(first, end), slice(first_word, end_word))
                for utterance, cuts in zip(self.long, self.cuts, strict=True)
                for (first, first_word), (end, end_word) in pairwise(cuts)
            ]
        return self.corpus.with_only([x for x in pieces if place(x) not in self.misfits])


def place(piece: Utterance) -> str:
    return piece.entry.logical + f" at {piece.span.start / 100:.2f} s" * bool(piece.span.start)


Stage = Callable[[Training], None]
Review = Callable[[Stage, System], bool | None]  # False undoes the stage


def train_system(
    corpus: TranscribedCorpus,
    stages: Sequence[Stage],
    folder: PathLike | None = None,
    *,
    start: System | PathLike | None = None,
    n_threads: Workers = None,
    progress: Progress = lambda *_: None,
    after_stage: Review = lambda *_: None,
    work_folder: PathLike | None = None,
) -> System:
    """Run the stages, from `start` if the first is no flat start, and save the result in `folder`.

    The same call goes on from the last stage that a stopped one saved in `work_folder`, which is
    by default within `folder`. `after_stage` gets each stage that runs, and the system that it
    made. If it returns False, the next stage starts from the system before.
    """
    start = start if isinstance(start, System | None) else System.load(start)
    if not start and not (stages and getattr(stages[0], "is_start", False)):
        raise InputError("begin with FlatStart, or give a system to start from")
    if folder is not None:
        will_save(folder, RECOGNISER_FILES)
    work = work_folder or (folder and os.path.join(folder, WORK_FOLDER))
    training = Training(corpus, os.fspath(work) if work else None, n_threads, progress)
    front_end = training.front_end
    if start:
        if start.front_end and start.front_end.to_dict() != (front_end and front_end.to_dict()):
            raise InputError("the system has another front end; give it to `read_speech` as like=")
        training.system = start._replace(scorer=None, sections={})
    keys = list(accumulate(map(repr, stages), _digest, initial=_job_key(training, start)))
    n_done, saved_at = _resume(training, keys), time.monotonic()
    for number, stage in enumerate(stages[n_done:], n_done + 1):
        _run(stage, training, after_stage)
        is_due = time.monotonic() - saved_at >= SECONDS_BETWEEN_SAVES
        if training.work and is_due and number < len(stages):
            _save_progress(training, training.work, keys[number])
            saved_at = time.monotonic()
    system = _finished(training)
    if folder is not None:
        system.save(folder)
    if training.work:
        shutil.rmtree(training.work, ignore_errors=True)
    return system


def _run(stage: Stage, training: Training, review: Review) -> None:
    before = _finished(training) if hasattr(training, "system") else None
    occupancy = training.occupancy
    if before and before.second_pass and not getattr(stage, "is_adaptive", False):
        warn(f"{type(stage).__name__} trains the first-pass models, and drops the second pass")
        training.system = before._replace(second_pass=None)
    stage(training)
    if review(stage, _finished(training)) is False and before:
        training.system, training.occupancy = before, occupancy
        training.use_front_end(before.front_end)


def _finished(training: Training) -> System:
    system = training.system
    return system._replace(front_end=training.front_end or system.front_end, sections={})


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _job_key(training: Training, start: System | None) -> str:
    """Differs if the data or the starting models do."""
    arrays = [training.sample, *([start.models.means, start.models.variances] if start else [])]
    said = [(utterance.words, utterance.span) for utterance in training.corpus.utterances]
    contents = [hashlib.sha256(array.tobytes()).digest() for array in arrays]
    return _digest(said, training.corpus.dictionary, contents)


class _Saved(NamedTuple):
    key: str
    occupancy: dict[str, Sequence[float]]
    cuts: Sequence[Sequence[Sequence[int]]] | None
    misfits: Sequence[str]

    def suits(self, models: ModelSet, n_long: int) -> bool:
        sizes = {name: len(counts) for name, counts in self.occupancy.items()}
        return (
            sizes in ({}, {hmm.name: len(hmm.states) for hmm in models.hmms})
            and (self.cuts is None or len(self.cuts) == n_long)
            and all(len(cut) == 2 for cuts in self.cuts or () for cut in cuts)
        )


@guarding()  # these files are neither the command's inputs nor its outputs
def _save_progress(training: Training, work: str, key: str) -> None:
    # By model, since states are numbered afresh when they are read.
    hmms = training.models.hmms if len(training.occupancy) else ()
    occupancy = {hmm.name: training.occupancy[list(hmm.states)].tolist() for hmm in hmms}
    schedule = to_json_data(_Saved(key, occupancy, training.cuts, sorted(training.misfits)))
    _finished(training)._replace(sections={"schedule": schedule}).save(work)


@guarding()
def _resume(training: Training, keys: list[str]) -> int:
    """The number of stages that an earlier run of this job finished."""
    if not training.work or not document_in(training.work):
        return 0
    system = System.load(training.work)
    if not isinstance(data := system.sections.get("schedule"), dict) or data.get("key") not in keys:
        return 0
    saved = from_json_data(_Saved, data, f"the progress in {training.work}")
    if not saved.suits(system.models, len(training.long)):
        raise InputError(f"{training.work} is damaged; remove it to train from the start")
    training.system, training.misfits = system, set(saved.misfits)
    if saved.cuts is not None:
        training.cuts = [[(frame, word) for frame, word in cuts] for cuts in saved.cuts]
    training.use_front_end(system.front_end)
    training.occupancy = np.zeros(system.models.n_states if saved.occupancy else 0)
    for hmm in system.models.hmms if saved.occupancy else ():
        training.occupancy[list(hmm.states)] = saved.occupancy[hmm.name]
    return keys.index(saved.key)
