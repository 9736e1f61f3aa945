"""How well words fit their frames, against yardsticks that need no transcript.

A right transcript puts one of the likeliest few states on most frames, and a wrong one cannot.
So its lead over the state that ranks a tenth of the way down is positive, whatever the models,
the speaker and the noise. That state's score is also that of the filler, for untranscribed speech.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.graph.engine import Engine
from pyhmmk.graph.transcripts import PAUSE_MODELS
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.parallel.workers import ordered_map

FILLER_RANK = 0.09
FILLER_IN_PAUSES = -1.0  # against the best pause state
SCORE_ROWS = 1024


class Yardsticks(NamedTuple):
    """Running sums over the frames, from 0."""

    best: Doubles  # of the likeliest state's scores
    filler: Doubles
    speech: Doubles  # of the frames whose likeliest state is no pause's


class FillerAcoustics:
    """The models' scores, but the last state is the filler."""

    def __init__(self, engine: Engine, bonus: float = 0.0) -> None:
        self.bonus = bonus
        self.engine, self.scorer, models = engine, Scorer(engine.models.n_states), engine.models
        self._pauses = models.states_of(PAUSE_MODELS)
        self._rank = models.n_states - 2 - int(FILLER_RANK * models.n_states)

    def arranged(self, frames: Floats) -> Floats:
        return self._scored(frames)[0]

    def check(self, kind: ParameterKind, width: int, name: str) -> None:
        self.engine.check(kind, width, name)

    def yardsticks(self, frames: Floats, n_threads: int | None) -> Yardsticks:
        def piece(at: int) -> Floats:
            table, best, pause = self._scored(frames[at : at + SCORE_ROWS])
            return np.array([best, table[:, -1], best > pause])

        columns = ordered_map(piece, range(0, len(frames), SCORE_ROWS), n_threads)
        return Yardsticks(*np.cumsum(np.hstack([np.zeros((3, 1)), *columns]), axis=1))

    def _scored(self, frames: Floats) -> tuple[Floats, Floats, Floats]:
        table = self.engine.scorer.scores(self.engine.arranged(frames))
        ranked = np.partition(table[:, :-1], self._rank, axis=1)[:, self._rank :]
        pause = table[:, self._pauses].max(axis=1, initial=-np.inf)
        table[:, -1] = np.maximum(ranked[:, 0] + self.bonus, pause + FILLER_IN_PAUSES)
        return table, ranked.max(axis=1), pause


def losing_runs(leads: Sequence[float], least_loss: float) -> list[range]:
    """The runs whose leads sum to under minus so much, and that no part at either end improves."""
    runs, first, total, worst, end = [], 0, 0.0, 0.0, 0
    for at, lead in enumerate([*leads, np.inf]):
        total += lead
        if total < worst:
            worst, end = total, at + 1
        if total >= 0 or total > worst + 2 * least_loss:
            if worst < -least_loss:
                runs.append(range(first, end))
            first, total, worst = at + 1, 0.0, 0.0
    return runs
