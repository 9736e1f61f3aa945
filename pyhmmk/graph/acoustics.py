"""Scorers that stand in for a model set's Gaussians."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.graph.engine import Acoustics, check_fit
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.model.arrays import Floats
from pyhmmk.model.ellipsoids import Ellipsoids
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.neural_net import Hybrid, NetInput
from pyhmmk.model.transforms import Linear
from pyhmmk.parallel.pickling import PickledAsArguments


class LargeMarginAcoustics(PickledAsArguments):
    def __init__(self, ellipsoids: Ellipsoids, models: ModelSet) -> None:
        self.scorer, self.models = ellipsoids.scorer(), models

    def arranged(self, frames: Floats) -> Floats:
        return frames

    def check(self, kind: ParameterKind, width: int, name: str) -> None:
        check_fit(self.models, kind, width, name)


class StoredScores(PickledAsArguments):
    """Frames that are already the states' log likelihoods."""

    def __init__(self, n_states: int) -> None:
        self.scorer = Scorer(n_states)

    def arranged(self, frames: Floats) -> Floats:
        return frames

    def check(self, kind: ParameterKind, width: int, name: str) -> None:
        if kind.base != "USER" or width != self.scorer.n_states:
            raise InputError(
                f"{name} has {width} values a frame of kind {kind}, but scores are of kind USER, "
                f"with one for each of these models' {self.scorer.n_states} states"
            )


class NetAcoustics(PickledAsArguments):
    def __init__(
        self, scores: Callable[[Floats], Floats], net_input: NetInput, n_states: int
    ) -> None:
        self.scores, self.input, self.scorer = scores, net_input, Scorer(n_states)

    def arranged(self, frames: Floats) -> Floats:
        return self.scores(frames)

    def check(self, kind: ParameterKind, width: int, name: str) -> None:
        self.input.check(kind, width, name)


class MappedAcoustics(PickledAsArguments):
    """Others, which see the frames through a transform. Its Jacobian is the same on every path."""

    def __init__(self, acoustics: Acoustics, transform: Linear) -> None:
        self.acoustics, self.transform, self.scorer = acoustics, transform, acoustics.scorer

    def arranged(self, frames: Floats) -> Floats:
        return self.acoustics.arranged(self.transform.mapped(frames))

    def check(self, kind: ParameterKind, width: int, name: str) -> None:
        self.acoustics.check(kind, width, name)


class BlendedAcoustics(PickledAsArguments):
    """A net's scores, plus a share of the Gaussians'. Each frame has the net's columns first."""

    def __init__(self, net: Hybrid, gaussians: Acoustics, share: float) -> None:
        self.net, self.gaussians, self.share = net, gaussians, share
        self.scorer = Scorer(len(net.state_class))

    def arranged(self, frames: Floats) -> Floats:
        scores = self.net.scores(frames[:, : (width := self.net.input.width)])
        if self.share:
            arranged = self.gaussians.arranged(np.ascontiguousarray(frames[:, width:]))
            scores += self.share * self.gaussians.scorer.scores(arranged)
        return scores

    def check(self, kind: ParameterKind, width: int, name: str) -> None:
        self.gaussians.check(kind, width - self.net.input.width, name)


def acoustics_of(scorer: Ellipsoids | Hybrid, models: ModelSet) -> Acoustics:
    if isinstance(scorer, Ellipsoids):
        return LargeMarginAcoustics(scorer, models)
    return NetAcoustics(scorer.scores, scorer.input, models.n_states)
