"""Passes of a learner over the training sentences, and the HM-SVM's duality gap."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.kernels.tagging_learner import Learner
from pyhmmk.kernels.tagging_weights import SparseWeights
from pyhmmk.model.arrays import Doubles, Indices, Offsets
from pyhmmk.tagger.model import best_paths
from pyhmmk.tagger.weights import Space

FULL_PASS_PERIOD = 3  # the passes between leave out sentences that have met the margin twice


class Objective(NamedTuple):
    """The optimum lies between the two."""

    primal: float
    dual: float

    @property
    def gap(self) -> float:
        return self.primal - self.dual


class Solution(NamedTuple):
    weights: SparseWeights
    transitions: Doubles
    objective: Objective | None = None


class Optimiser:
    """An averaged perceptron if `margin` is None, and otherwise an HM-SVM.

    `likeness` is a kernel between the states; without it, each is like itself alone.
    """

    def __init__(
        self,
        space: Space,
        bounds: Offsets,
        states: Indices,
        likeness: Doubles | None,
        margin: str | None,
        C: float,
        tolerance: float,
        seed: int,
    ) -> None:
        self.space, self.bounds, self.states = space, bounds, states
        self.margin, self.C, self.tolerance = margin, C, tolerance
        self.metric = None if likeness is None else np.linalg.inv(likeness).astype(np.float64)
        n_states = int(states.max()) + 1
        self.learner = Learner(space.basis, bounds, states, n_states, margin, C, likeness)
        self.rng = np.random.default_rng(seed)
        self.n_passes = 0
        self.n_settled_visits = np.zeros(len(bounds) - 1, np.int64)
        self.optimum: Solution | None = None

    def run_pass(self) -> bool:
        """Returns whether there is nothing more to gain."""
        is_full = self.margin is None or self.n_passes % FULL_PASS_PERIOD == 0
        order = self.rng.permutation(np.flatnonzero(is_full | (self.n_settled_visits < 2)))
        self.space.sweep(self.learner, order)
        self.n_passes += 1
        gaps = self.learner.gaps()
        if self.margin is None:
            return not gaps.any()
        self.n_settled_visits = np.where(gaps > 0, 0, self.n_settled_visits + 1)
        if (loss := self.learner.weighted_loss()) == math.inf:
            raise InputError(
                "no hard margin exists: the features cannot part the tags; give C a value"
            )
        # The sentences' own gaps are a free estimate; the true one costs as much as a pass.
        if gaps.sum() <= self.tolerance * loss:
            solution = self.assessed(Solution(*self.learner.current()))
            assert solution.objective
            if solution.objective.gap <= self.tolerance * solution.objective.dual:
                self.optimum = solution
        return self.optimum is not None

    def solution(self) -> Solution:
        """The optimum if it was reached. Until then, the average of the weights is nearer to it."""
        return self.optimum or Solution(*self.learner.averaged())

    def assessed(self, solution: Solution) -> Solution:
        """With its primal objective and the present dual, if this is an HM-SVM."""
        weights, transitions, objective = solution
        if objective or self.margin is None:
            return solution
        scorer = self.space.scorer(weights, self.space.tokens)
        _, violations = best_paths(scorer, transitions, self.bounds, self.states, self.margin)
        slacks, norm = violations.clip(min=0), self._squared_norm(weights, transitions)
        if math.inf > self.C:
            primal = norm / 2 + self.C * slacks.sum()
        else:  # weights that fall short of a hard margin meet it when scaled up
            primal = norm / 2 / (1 - slacks.max()) ** 2 if slacks.max() < 1 else math.inf
        now = self.learner.current()
        norm_now = norm if weights is now[0] else self._squared_norm(*now)
        dual = self.learner.weighted_loss() - norm_now / 2
        return Solution(weights, transitions, Objective(float(primal), float(dual)))

    def _squared_norm(self, weights: SparseWeights, transitions: Doubles) -> float:
        return self.space.squared_norm(weights, self.metric) + float(np.square(transitions).sum())
