"""Judging stages, and settling the decoding weights, on data that training does not see."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.decode.paths import Paths, Scales
from pyhmmk.evaluate.alignment import Counts
from pyhmmk.systems.folder import System
from pyhmmk.systems.passes import PERIOD_100NS, Heard, PassWeights
from pyhmmk.systems.schedule import Stage

HELD_SHARE, MOST_SHARE = 0.08, 0.15
FACTORS, SHIFTS = (0.7, 0.85, 1.0, 1.2, 1.4), (-1.0, -0.5, 0.0, 0.5, 1.0)


StageReport = Callable[[Stage, float, bool], None]  # with its error rate, and whether it is kept


class UsualWeights(NamedTuple):
    """A language scale and a word penalty, from which tuning starts."""

    gaussians: tuple[float, float]
    net: tuple[float, float]
    blends: tuple[float, ...] = (0.2, 0.6)  # the Gaussians' shares that are tried beside a net

    def untuned(self, system: System | None = None) -> PassWeights:
        weights = self.net if system and system.scorer else self.gaussians
        return PassWeights(weights, weights)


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
            size = sum(sizes[number] for number in group)
            if length < wanted and length + size <= min(MOST_SHARE * total, 4 * enough):
                held, length = held | set(group), length + size
        if length >= wanted / 2:
            return held
    return set()


class Judge:
    """Call it with each stage and its system. A stage that clearly adds errors is not kept.

    `hear` searches the held-out data for lattices, and `count` gives the errors of some paths.
    """

    def __init__(
        self,
        hear: Callable[[System, PassWeights], list[Heard]],
        count: Callable[[Sequence[Heard], Sequence[Hypothesis]], Counts],
        usual: UsualWeights,
        report: StageReport,
        tunes_scale: bool = True,
    ) -> None:
        self._hear, self._count, self._usual, self._report = hear, count, usual, report
        self._factors = FACTORS if tunes_scale else (1.0,)
        self.weights, self.n_errors = usual.untuned(), math.inf

    def __call__(self, stage: Stage, system: System) -> bool:
        counts, weights = self.judged(system)
        if is_kept := counts.errors <= self.n_errors + math.sqrt(self.n_errors):
            self.weights, self.n_errors = weights, counts.errors
        self._report(stage, counts.errors / counts.n_labels, is_kept)
        return is_kept

    def start_from(self, system: System) -> None:
        """The system of a run that was stopped, which the next stage must match."""
        counts, self.weights = self.judged(system)
        self.n_errors = counts.errors

    def judged(self, system: System) -> tuple[Counts, PassWeights]:
        """Its errors, and the best weights near those of the stage before."""
        if not system.scorer:
            counts, last = self._tuned(system, self.weights)
            return counts, PassWeights(self.weights.first if system.second_pass else last, last)
        counts, alone = self._tuned(system, self._usual.untuned(system))
        found = [(counts, PassWeights(alone, alone))]
        for blend in self._usual.blends:
            joint = [net + blend * gmm for net, gmm in zip(alone, self.weights.last, strict=True)]
            counts, last = self._tuned(system, PassWeights(alone, joint, blend))
            found.append((counts, PassWeights(alone, last, blend)))
        # Two scorers are steadier than one, so a tie goes to the larger share.
        return min(found, key=lambda x: x[0].errors - x[1].blend * math.sqrt(x[0].errors))

    def _tuned(self, system: System, start: PassWeights) -> tuple[Counts, tuple[float, float]]:
        heard, (scale, penalty) = self._hear(system, start), start.last
        grid = [
            (round(scale * factor, 2), round(penalty + scale * shift, 2))
            for factor, shift in product(self._factors, SHIFTS)
        ]
        counts = [self._count(heard, [_best(x, Scales(*cell)) for x in heard]) for cell in grid]
        at = _steadiest(np.reshape([each.errors for each in counts], (len(self._factors), -1)))
        return counts[at], grid[at]


def _best(heard: Heard, scales: Scales) -> Hypothesis:
    return Paths(heard.lattice, scales).best(PERIOD_100NS) if heard.lattice else heard.best


def _steadiest(errors: np.ndarray) -> int:
    """With so few words, the best cell is mostly luck. So its neighbours and the middle count."""
    padded = np.pad(errors, 1, "edge")
    rows, columns = errors.shape
    near = sum(padded[x : x + rows, y : y + columns] for x, y in product(range(3), repeat=2)) / 9
    away = abs(np.arange(rows)[:, None] - rows // 2) + abs(np.array(SHIFTS))
    return int(np.argmin((errors + near) / 2 + 0.15 * math.sqrt(errors.min() + 1) * away))
