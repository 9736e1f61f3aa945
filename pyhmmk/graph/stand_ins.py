"""Scorers that stand in for a model set's Gaussians."""

from __future__ import annotations

from pyhmmk.errors import InputError
from pyhmmk.formats.files import PathLike
from pyhmmk.formats.scorer_files import read_scorer_file, write_scorer_file
from pyhmmk.graph.engine import Acoustics, check_fit
from pyhmmk.model.arrays import Floats
from pyhmmk.model.ellipsoids import Ellipsoids
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet

LARGE_MARGIN = "pyhmmk-large-margin"


class LargeMarginAcoustics:
    def __init__(self, ellipsoids: Ellipsoids, models: ModelSet) -> None:
        self.scorer, self.models = ellipsoids.scorer(), models
        if (self.scorer.n_states, self.scorer.width) != (models.n_states, models.vector_size):
            raise ValueError("its sizes are not the models'")

    def arranged(self, frames: Floats) -> Floats:
        return frames

    def check(self, kind: ParameterKind, width: int, name: str) -> None:
        check_fit(self.models, kind, width, name)


def save_ellipsoids(path: PathLike, ellipsoids: Ellipsoids, models: ModelSet) -> None:
    write_scorer_file(path, LARGE_MARGIN, ellipsoids._asdict(), models)


def load_scorer(path: PathLike, models: ModelSet) -> Acoustics:
    tensors = read_scorer_file(path, models)
    try:
        return LargeMarginAcoustics(Ellipsoids(**tensors), models)
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
