"""Which Gaussians each frame belongs to: all that adaptation needs from an alignment."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.graph.beams import NoPathError
from pyhmmk.graph.engine import HmmNetwork
from pyhmmk.kernels.accumulation import Accumulator
from pyhmmk.kernels.adaptation import add_moments
from pyhmmk.model.arrays import Doubles, Floats, Indices
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import Statistics
from pyhmmk.train.ml.embedded import Matcher, Outcome


class Posteriors(NamedTuple):
    """Those that are not negligible, as a list."""

    frames: Floats
    rows: Indices
    gaussians: Indices
    weights: Doubles

    @classmethod
    def taken(
        cls, recorder: Accumulator, models: ModelSet, arranged: Floats, frames: Floats
    ) -> Posteriors:
        """`arranged` is what the recorder's scorer saw of the frames."""
        rows, components, weights = recorder.take(arranged)
        return cls(frames, rows, models.component_gaussian[components], weights)

    @classmethod
    def joined(cls, parts: Sequence[Posteriors]) -> Posteriors:
        starts = np.cumsum([0, *(len(part.frames) for part in parts)]).tolist()
        moved = (x._replace(rows=x.rows + at) for x, at in zip(parts, starts, strict=False))
        return cls(*map(np.concatenate, zip(*moved, strict=True)))

    def as_seen_by(self, models: ModelSet) -> Posteriors:
        """With a row for each frame under each of the models' feature maps."""
        if not (maps := models.maps):
            return self
        frames = maps.apply(self.frames).reshape(-1, models.vector_size)
        rows = self.rows * len(maps.biases) + maps.of_gaussian[self.gaussians]
        return self._replace(frames=frames, rows=rows)

    def add_to(self, first: Doubles, second: Doubles, models: ModelSet) -> None:
        """The sums of `Statistics`, about these models' means."""
        add_moments(*self, models.means[models.gaussian_mean], first, second)


def statistics_of(
    models: ModelSet, found: Iterable[Posteriors], is_full: bool = False
) -> Statistics:
    """Of the Gaussians alone, which no two components may share. `is_full` gives outer products."""
    statistics, counts = Statistics.zeros(models), np.zeros(models.n_gaussians)
    if is_full:
        statistics.second = np.zeros((models.n_gaussians, statistics.first.shape[1] ** 2))
    for posteriors in found:
        posteriors.add_to(statistics.first, statistics.second, models)
        counts += np.bincount(posteriors.gaussians, posteriors.weights, len(counts))
    statistics.component_counts = counts[models.component_gaussian]
    return statistics


def matched(
    matcher: Matcher, frames: Floats, words: Sequence[str], network: HmmNetwork | None = None
) -> tuple[Outcome, Posteriors | None]:
    """One utterance, through a matcher that records."""
    outcome = matcher.add(arranged := matcher.engine.arranged(frames), words, network)
    if isinstance(outcome, NoPathError):
        return outcome, None
    return outcome, Posteriors.taken(matcher.adder, matcher.engine.models, arranged, frames)
