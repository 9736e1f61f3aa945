"""Stages of Baum-Welch, which keep the states as they are."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pyhmmk.edit.models.mixtures import split_mixtures
from pyhmmk.errors import InputError
from pyhmmk.features.transforms import check_count
from pyhmmk.systems.schedule import Training
from pyhmmk.systems.stages.passes import count_occupancy, reestimate

FRAMES_PER_GAUSSIAN = 150


@dataclass(frozen=True)
class Reestimate:
    """Passes of embedded Baum-Welch."""

    n_passes: int = 1
    flags: str = "tmvw"

    def __post_init__(self) -> None:
        if set(self.flags) - set("tmvw"):
            raise InputError(f"flags must be letters from tmvw, not {self.flags!r}")

    def __call__(self, training: Training) -> None:
        reestimate(training, "re-estimating", training.pieces, self.n_passes, self.flags)


@dataclass(frozen=True)
class SplitMixtures:
    """Up to so many Gaussians in each state that has the frames for them."""

    n_gaussians: int
    n_passes: int = 2

    def __post_init__(self) -> None:
        check_count(self.n_gaussians, "n_gaussians")
        check_count(self.n_passes, "n_passes")

    def __call__(self, training: Training) -> None:
        count_occupancy(training)
        now, fed = np.diff(training.models.mixture_start), training.occupancy // FRAMES_PER_GAUSSIAN
        wanted = np.maximum(np.minimum(fed, self.n_gaussians), now).astype(int)
        training.models = split_mixtures(training.models, wanted)
        reestimate(training, f"{self.n_gaussians} Gaussians", training.pieces, self.n_passes)
