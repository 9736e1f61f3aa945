"""What training a recogniser of speech and one of handwriting have in common."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pyhmmk.corpus.failures import Failure
from pyhmmk.corpus.utterances import TranscribedCorpus
from pyhmmk.errors import require_extra
from pyhmmk.files.guard import PathLike, guarding
from pyhmmk.formats.native.model_documents import document_in
from pyhmmk.formats.native.records import to_json_data
from pyhmmk.parallel.workers import Progress, Workers
from pyhmmk.systems.folder import RECOGNISER_FILES, System, will_save
from pyhmmk.systems.held_out import Judge, StageReport, UsualWeights
from pyhmmk.systems.passes import SECTION
from pyhmmk.systems.schedule import WORK_FOLDER, Stage, train_system

Report = Callable[[str], None]


class Plan(NamedTuple):
    corpus: TranscribedCorpus
    stages: Sequence[Stage]
    judge: Judge | None  # None where there is too little data to hold any out
    usual: UsualWeights
    complete: Callable[[System], System]  # it adds the language


class TrainingJob(ABC):
    """It reads the texts at once, so that their faults show before the long work."""

    def __init__(self, folder: PathLike | None, net: bool) -> None:
        if net:
            require_extra("torch", "dnn", "training a net needs PyTorch")
        if folder is not None:
            will_save(folder, RECOGNISER_FILES)
        self.folder, self.net = folder, net
        self.left_out: list[Failure] = []  # what cannot be read, or does not suit its text

    def run(
        self,
        workers: Workers = None,
        progress: Progress = lambda *_: None,
        report: Report = lambda _: None,
    ) -> System:
        plan = self._plan(workers if isinstance(workers, int) else None, progress, report)
        work = self.folder and os.path.join(self.folder, WORK_FOLDER)
        judge, may_resume = plan.judge, bool(work and document_in(work))

        def review(stage: Stage, system: System) -> bool:
            nonlocal may_resume
            if not judge:
                return True
            progress("judging on held-out data", 0, 1)
            if work and may_resume and not hasattr(stage, "is_start"):
                with guarding():
                    judge.start_from(System.load(work))
            may_resume = False
            return judge(stage, system)

        system = train_system(
            *plan[:2], n_threads=workers, progress=progress, after_stage=review, work_folder=work
        )
        weights = judge.weights if judge else plan.usual.untuned(system)
        system = plan.complete(system._replace(sections={SECTION: to_json_data(weights)}))
        if self.folder is not None:
            system.save(self.folder)
        return system

    @abstractmethod
    def _plan(self, n_threads: int | None, progress: Progress, report: Report) -> Plan:
        """Reads the recordings or images."""


def stage_reporter(report: Report, names: Mapping[str, str], unit: str) -> StageReport:
    """`names` describes each class of stage, and `unit` is what errors are counted in."""

    def say(stage: Stage, error: float, is_kept: bool) -> None:
        name = {"SequenceTraining": "boosted MMI", "TrainNet": "a neural net", **names}
        verdict = "" if is_kept else "; not kept"
        report(f"{error:7.1%} {unit} error after {name[type(stage).__name__]}{verdict}")

    return say
