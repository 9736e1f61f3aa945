"""Models for one person: MLLR moves all the means, and MAP then moves those that have data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyhmmk.adapt.classes import Classes
from pyhmmk.adapt.estimation import Method, SpeakerSums
from pyhmmk.adapt.posteriors import Posteriors
from pyhmmk.model.model_set import ModelSet
from pyhmmk.train.ml.gaussian_update import pool_averages

WIDEST_MATRIX = 100  # wider frames get a diagonal transform


class Trust(NamedTuple):
    """How many frames the old models count as."""

    in_transform: float  # for each dimension
    in_each_mean: float
    scales_variances: bool


TRUE_LABELS, GUESSED_LABELS = Trust(5, 2, False), Trust(2.5, 20, True)
SPEECH_LABELS = Trust(5, 10, False)  # a state of a phone is heard in many words


def personalised(models: ModelSet, posteriors: Iterable[Posteriors], trust: Trust) -> ModelSet:
    blocks = (1,) * models.vector_size * (models.vector_size > WIDEST_MATRIX)
    method = Method("MLLRMEAN", blocks, least_frames=0, n_sweeps=1)._replace(
        scales_variances=trust.scales_variances,
        prior_frames=trust.in_transform * models.vector_size,
    )
    sums = SpeakerSums(models, Classes.single(models), method)
    for each in posteriors:
        sums.add(each)
    moved = sums.adapted_models()
    counts, first = sums.about(moved)
    is_fed, shifts = pool_averages(
        moved.gaussian_mean, len(moved.means), counts + trust.in_each_mean, first
    )
    means = moved.means.copy()
    means[is_fed] += shifts.astype(np.float32)
    return replace(moved, means=means)
