"""Judging stages, and settling the decoding weights, on data that training does not see."""

from __future__ import annotations

import math
import os
import random
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.utterances import TranscribedCorpus
from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.decode.paths import Paths, Scales
from pyhmmk.evaluate.alignment import Counts
from pyhmmk.files.guard import guarding
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.native.model_documents import document_in
from pyhmmk.formats.native.records import to_json_data
from pyhmmk.parallel.workers import Progress, Workers
from pyhmmk.systems.folder import System
from pyhmmk.systems.passes import PERIOD_100NS, SECTION, Heard, Settings
from pyhmmk.systems.schedule import WORK_FOLDER, Stage, train_system

HELD_SHARE, MOST_SHARE = 0.08, 0.15
FACTORS, SHIFTS = (0.7, 0.85, 1.0, 1.2, 1.4), (-1.0, -0.5, 0.0, 0.5, 1.0)


class UsualWeights(NamedTuple):
    """A language scale and a word penalty, from which tuning starts."""

    gaussians: tuple[float, float]
    net: tuple[float, float]
    blends: tuple[float, ...] = (
        0.2,
        0.6,
    )  # the shares of the Gaussians that are tried beside a net

    def untuned(self, system: System | None = None) -> Settings:
        own = self.net if system and system.scorer else self.gaussians
        return Settings(own, own)


def held_out(groupings: Sequence[Sequence[str]], sizes: Sequence[float], enough: float) -> set[int]:
    """Whole groups, from the first grouping that has a few of the right size; or none."""
    total = sum(sizes)
    wanted = min(HELD_SHARE * total, enough)
    for names in groupings:
        groups: dict[str, list[int]] = {}
        for number, name in enumerate(names):
            groups.setdefault(name, []).append(number)
        held, length = set[int](), 0.0
        for group in random.Random(0).sample(list(groups.values()), len(groups)):
            own = sum(sizes[number] for number in group)
            if length < wanted and length + own <= min(MOST_SHARE * total, 4 * enough):
                held, length = held | set(group), length + own
        if length >= wanted / 2:
            return held
    return set()


class Judge:
    """Call it with each stage and its system. A stage that clearly adds errors is not kept.

    `hear` searches the held-out data for lattices, and `count` gives the errors of some paths.
    """

    def __init__(
        self,
        hear: Callable[[System, Settings], list[Heard]],
        count: Callable[[Sequence[Heard], Sequence[Hypothesis]], Counts],
        usual: UsualWeights,
        report: Callable[[Stage, float, bool], None],
        tunes_scale: bool = True,
    ) -> None:
        self._hear, self._count, self._usual, self._report = hear, count, usual, report
        self._factors = FACTORS if tunes_scale else (1.0,)
        self.settings, self.n_errors = usual.untuned(), math.inf

    def __call__(self, stage: Stage, system: System) -> bool:
        counts, settings = self.judged(system)
        if is_kept := counts.errors <= self.n_errors + math.sqrt(self.n_errors):
            self.settings, self.n_errors = settings, counts.errors
        self._report(stage, counts.errors / counts.n_labels, is_kept)
        return is_kept

    def judged(self, system: System) -> tuple[Counts, Settings]:
        """Its errors, and the best weights near those of the stage before."""
        if not system.scorer:
            counts, last = self._tuned(system, self.settings)
            return counts, Settings(self.settings.first if system.second_pass else last, last)
        counts, alone = self._tuned(system, self._usual.untuned(system))
        found = [(counts, Settings(alone, alone))]
        for blend in self._usual.blends:
            joint = [net + blend * own for net, own in zip(alone, self.settings.last, strict=True)]
            counts, last = self._tuned(system, Settings(alone, joint, blend))
            found.append((counts, Settings(alone, last, blend)))
        # Two scorers are steadier than one, so a tie goes to the larger share.
        return min(found, key=lambda x: x[0].errors - x[1].blend * math.sqrt(x[0].errors))

    def _tuned(self, system: System, start: Settings) -> tuple[Counts, tuple[float, float]]:
        heard, (scale, penalty) = self._hear(system, start), start.last
        grid = [
            (round(scale * factor, 2), round(penalty + scale * shift, 2))
            for factor, shift in product(self._factors, SHIFTS)
        ]
        counts = [self._count(heard, [_best(x, Scales(*own)) for x in heard]) for own in grid]
        at = _steadiest(np.reshape([own.errors for own in counts], (len(self._factors), -1)))
        return counts[at], grid[at]


def train_judged(
    corpus: TranscribedCorpus,
    stages: Sequence[Stage],
    judge: Judge | None,
    usual: UsualWeights,
    folder: PathLike | None,
    workers: Workers,
    progress: Progress,
) -> System:
    """The system is not saved, but it has its weights. Its progress is kept within `folder`."""
    work = folder and os.path.join(folder, WORK_FOLDER)
    is_resumed = [bool(work and document_in(work))]

    def review(stage: Stage, system: System) -> bool:
        if not judge:
            return True
        progress("judging on held-out data", 0, 1)
        if is_resumed and is_resumed.pop() and work and not hasattr(stage, "is_start"):
            with guarding():
                counts, judge.settings = judge.judged(System.load(work))
            judge.n_errors = counts.errors
        return judge(stage, system)

    system = train_system(
        corpus, stages, n_threads=workers, progress=progress, after_stage=review, work_folder=work
    )
    settings = judge.settings if judge else usual.untuned(system)
    return system._replace(sections={SECTION: to_json_data(settings)})


def _best(heard: Heard, scales: Scales) -> Hypothesis:
    return Paths(heard.lattice, scales).best(PERIOD_100NS) if heard.lattice else heard.best


def _steadiest(errors: np.ndarray) -> int:
    """With so few words, the best cell is mostly luck. So its neighbours and the middle count."""
    padded = np.pad(errors, 1, "edge")
    rows, columns = errors.shape
    near = sum(padded[x : x + rows, y : y + columns] for x, y in product(range(3), repeat=2)) / 9
    away = abs(np.arange(rows)[:, None] - rows // 2) + abs(np.array(SHIFTS))
    return int(np.argmin((errors + near) / 2 + 0.15 * math.sqrt(errors.min() + 1) * away))
