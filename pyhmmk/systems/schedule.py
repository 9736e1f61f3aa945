"""The one training schedule: stages that each improve a system, and that resume after a stop."""

from __future__ import annotations

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from pyhmmk.corpus.moments import frame_moments
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.errors import InputError
from pyhmmk.files.guard import guarding
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.native.model_documents import document_in
from pyhmmk.model.model_set import ModelSet
from pyhmmk.parallel.workers import Progress
from pyhmmk.systems.folder import SPEECH_FILES, System, will_save

WORK_FOLDER = ".training"
SECONDS_BETWEEN_SAVES = 2.0
LONGEST_WHOLE = 3000  # frames


class Training:
    """What the stages work on. Each replaces `system`, and may update `occupancy` and `cuts`."""

    def __init__(
        self, corpus: TranscribedCorpus, work: str | None, n_threads: int | None, progress: Progress
    ) -> None:
        if not corpus.utterances:
            raise InputError("the corpus has no utterances")
        self.corpus = corpus = corpus.measured()
        self.system: System  # from a flat start, or given
        self.work, self.n_threads, self.progress = work, n_threads, progress
        self.sample = np.concatenate([corpus.frames(each)[::10] for each in corpus.utterances])
        self.variance = frame_moments(self.sample).safe_variance
        self.short = [each for each in corpus.utterances if len(each.span) <= LONGEST_WHOLE]
        self.long = [each for each in corpus.utterances if len(each.span) > LONGEST_WHOLE]
        self.occupancy = np.zeros(0)  # of each state, in the latest pass
        # For each long utterance, the frames and words before each cut; None until they are cut.
        self.cuts: list[list[tuple[int, int]]] | None = None

    @property
    def models(self) -> ModelSet:
        return self.system.models

    @models.setter
    def models(self, models: ModelSet) -> None:
        self.system = self.system._replace(models=models)

    @property
    def pieces(self) -> TranscribedCorpus:
        """The corpus, with its long utterances cut."""
        if self.cuts is None:
            return self.corpus
        pieces: list[Utterance] = [
            utterance.part(slice(first, end), slice(first_word, end_word))
            for utterance, cuts in zip(self.long, self.cuts, strict=True)
            for (first, first_word), (end, end_word) in pairwise(cuts)
        ]
        return self.corpus.with_only(self.short + pieces)


Stage = Callable[[Training], None]


def train_system(
    corpus: TranscribedCorpus,
    stages: Sequence[Stage],
    folder: PathLike | None = None,
    *,
    start: System | PathLike | None = None,
    n_threads: int | None = None,
    progress: Progress = lambda *_: None,
    work_folder: PathLike | None = None,
) -> System:
    """Run the stages, from `start` if the first is no flat start, and save the result in `folder`.

    The same call goes on from the last stage that a stopped one saved in `work_folder`, which is
    by default within `folder`.
    """
    start = start if isinstance(start, System | None) else System.load(start)
    if not start and not (stages and getattr(stages[0], "is_start", False)):
        raise InputError("begin with FlatStart, or give a system to start from")
    if folder is not None:
        will_save(folder, SPEECH_FILES)
    work = work_folder or (folder and os.path.join(folder, WORK_FOLDER))
    training = Training(corpus, os.fspath(work) if work else None, n_threads, progress)
    front_end = corpus.loader.front_end if isinstance(corpus.loader, Recordings) else None
    if start:
        if start.front_end and start.front_end.to_dict() != (front_end and front_end.to_dict()):
            raise InputError("the system has another front end; give it to `read_speech` as like=")
        training.system = start._replace(scorer=None, sections={})
    keys = list(accumulate(map(repr, stages), _digest, initial=_job_key(training, start)))
    n_done, saved_at = _resume(training, keys), time.monotonic()
    for number, stage in enumerate(stages[n_done:], n_done + 1):
        stage(training)
        is_due = time.monotonic() - saved_at >= SECONDS_BETWEEN_SAVES
        if training.work and is_due and number < len(stages):
            _save_progress(training, training.work, keys[number])
            saved_at = time.monotonic()
    system = training.system._replace(front_end=front_end or training.system.front_end, sections={})
    if folder is not None:
        system.save(folder)
    if training.work:
        shutil.rmtree(training.work, ignore_errors=True)
    return system


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _job_key(training: Training, start: System | None) -> str:
    """Differs if the data or the starting models do."""
    arrays = [training.sample, *([start.models.means, start.models.variances] if start else [])]
    said = [(utterance.words, utterance.span) for utterance in training.corpus.utterances]
    contents = [hashlib.sha256(array.tobytes()).digest() for array in arrays]
    return _digest(said, training.corpus.dictionary, contents)


@guarding()  # these files are neither the command's inputs nor its outputs
def _save_progress(training: Training, work: str, key: str) -> None:
    # By model, since states are numbered afresh when they are read.
    hmms = training.models.hmms if len(training.occupancy) else ()
    occupancy = {hmm.name: training.occupancy[list(hmm.states)].tolist() for hmm in hmms}
    schedule = {"key": key, "occupancy": occupancy, "cuts": training.cuts}
    training.system._replace(sections={"schedule": schedule}).save(work)


@guarding()
def _resume(training: Training, keys: list[str]) -> int:
    """The number of stages that an earlier run of this job finished."""
    if not training.work or not document_in(training.work):
        return 0
    system = System.load(training.work)
    if (saved := system.sections.get("schedule", {})).get("key") not in keys:
        return 0
    training.system, training.cuts = system, saved["cuts"]
    training.occupancy = np.zeros(system.models.n_states if saved["occupancy"] else 0)
    for hmm in system.models.hmms if saved["occupancy"] else ():
        training.occupancy[list(hmm.states)] = saved["occupancy"][hmm.name]
    return keys.index(saved["key"])
