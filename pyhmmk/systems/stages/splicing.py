"""LDA of spliced frames and a semi-tied transform, which become part of the stored front end."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from pyhmmk.adapt.estimation import Method
from pyhmmk.adapt.posteriors import statistics_of
from pyhmmk.adapt.projections import Scatters, hlda
from pyhmmk.adapt.speakers import posteriors_along
from pyhmmk.corpus.moments import frame_moments
from pyhmmk.errors import InputError
from pyhmmk.features.transforms import Whitening, check_count
from pyhmmk.features.views import MOST_STACKED, View, discriminants
from pyhmmk.graph.engine import Engine
from pyhmmk.kernels.adaptation import weighted_rows
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.transforms import Linear
from pyhmmk.systems.schedule import Training
from pyhmmk.systems.stages.passes import align
from pyhmmk.systems.stages.rebuilding import check_sizes, grow, retie
from pyhmmk.train.ml.paths import Aligned

SHRINKAGE = 1e-3
SEMI_TIED_STEPS = (0, 4, 8)
SEMI_TIED_FRAMES, MOST_SCATTERS = 300_000, 5000  # each Gaussian's scatter is a full matrix


@dataclass(frozen=True)
class SpliceFrames:
    """Cross-word triphones on the statics of `reach` frames each side, projected to `width`."""

    n_states: int | None = None
    n_gaussians: int | None = None
    reach: int = 4
    width: int = 40

    def __post_init__(self) -> None:
        check_sizes(self.n_states, self.n_gaussians)
        check_count(self.reach, "reach", 1, MOST_STACKED // 2)
        check_count(self.width, "width")

    def __call__(self, training: Training) -> None:
        plain = training.front_end
        if not plain or not (
            plain.writing or (plain.input == "audio" and not (plain.view or plain.whitening))
        ):
            raise InputError("splicing needs recordings, as from `read_speech`, and is done once")
        data = align(training)
        n_statics = training.models.vector_size // (1 + plain.deltas)
        offsets = range(-self.reach, self.reach + 1)
        view = View(plain.view.n_columns if plain.view else n_statics, stack=tuple(offsets))
        if plain.view:  # the frames have lost their statics
            data = data._replace(corpus=training.seen_through(plain.for_net(), data.corpus))
        mean, directions = _lda(training, data, view, self.width)
        names = [(utterance.entry, utterance.span) for utterance in data.corpus.utterances]
        data = data._replace(corpus=data.corpus.with_only(()))  # the old frames can go

        def project() -> None:
            projected = view._replace(projection=Whitening(mean, directions))
            training.use_front_end(plain._replace(deltas=0, view=projected))

        project()
        pieces = {(x.entry, x.span): x for x in training.pieces.utterances}
        data = data._replace(corpus=training.corpus.with_only([pieces[name] for name in names]))
        del pieces
        turn = np.eye(directions.shape[1])

        def semi_tie(step: int, data: Aligned) -> Aligned:
            nonlocal turn
            is_too_large = step and training.models.n_gaussians > MOST_SCATTERS
            if step not in SEMI_TIED_STEPS or is_too_large:
                return data
            turn = _semi_tie(training, data.sample(SEMI_TIED_FRAMES)) @ turn
            training.variance = frame_moments(training.sample @ turn.T).safe_variance
            speakers = (utterance.speaker for utterance in data.corpus.utterances)
            transforms = dict.fromkeys(speakers, Linear(turn, (len(turn),)))
            return data._replace(corpus=data.corpus._replace(transforms=transforms))

        data = retie(training, data, self.n_states)
        grow(training, data, self.n_gaussians, semi_tie)
        del data
        directions = directions @ turn.T
        project()


def _lda(training: Training, data: Aligned, view: View, width: int) -> tuple[Doubles, Doubles]:
    """The mean of the spliced frames, and the directions that best tell the states apart."""
    job = partial(_class_sums, view, training.models.n_states)
    parts = data.map(job, training.workers)
    sums, total = reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), parts)
    counts = np.bincount(np.concatenate([path.states for path in data.paths]), None, len(sums))
    mean, is_seen = sums.sum(axis=0) / counts.sum(), counts > 0
    sums, total = sums - np.outer(counts, mean), total - counts.sum() * np.outer(mean, mean)
    return mean, discriminants(counts[is_seen], sums[is_seen], total, width, SHRINKAGE)


def _class_sums(view: View, n_states: int, part: Aligned) -> tuple[Doubles, Doubles]:
    statics = [frames[:, : view.n_columns] for frames, _ in part.pairs()]
    spliced = np.concatenate(view.apply(statics), dtype=np.float64)
    states = np.concatenate([path.states for path in part.paths])
    sums = weighted_rows(spliced, np.arange(len(states)), states, np.ones(len(states)), n_states)
    return sums, spliced.T @ spliced


def _semi_tie(training: Training, data: Aligned) -> Doubles:
    """Move the models to the space that best suits diagonal Gaussians, and give its matrix."""
    models = training.models
    found = (posteriors for posteriors, _ in posteriors_along(Engine(models), data.pairs()))
    statistics = statistics_of(models, found, is_full=True)
    moved = hlda(models, Scatters.of(models, statistics), Method("SEMIT", least_frames=0), 0)
    assert moved.input_transform
    training.models = replace(moved, input_transform=None)
    return moved.input_transform.linear.matrix
