"""Climbing an objective by damped steps, whatever its parameters are."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.decode.classify import default_scale
from pyhmmk.train.discriminative.criteria import (
    LAMBDA_TIMES_FRAMES,
    ConditionalLikelihood,
    Criterion,
    Margin,
)
from pyhmmk.train.discriminative.ebw import ALL_PARAMETERS
from pyhmmk.train.discriminative.statistics import (
    EbwStatistics,
    Performance,
)

N_TRIES = 6
FIRST_F = 4.0
GIVEN = -1  # in place of an iteration's number: the parameters from before they were widened
Parameters = TypeVar("Parameters")


class AscentSettings(NamedTuple):
    """None stands for a value chosen from the data."""

    criterion: Literal["cll", "margin"] = "margin"
    update: Literal["default", "thesis"] = "default"
    viterbi: bool = True
    flags: str = ALL_PARAMETERS
    scale: float | None = None
    lambda_: float | None = None
    eta: float = 2.0
    f: float | None = None
    e: float = 2.0
    tau: float = 20.0
    max_iterations: int = 20
    tolerance: float = 1e-5  # on the rise of the objective per sequence
    patience: int = 5  # iterations without a gain on held-out data
    widen: bool = False  # the variances and the margin, so that the models carry over to new people

    @property
    def widens(self) -> bool:
        applies = self.criterion == "margin" and self.update == "default"
        return self.widen and applies and self.max_iterations > 0

    def make_criterion(self, corpus: Corpus) -> Criterion:
        if self.criterion == "margin":
            default = LAMBDA_TIMES_FRAMES / float(corpus.lengths.mean())
            return Margin(self.lambda_ or default, self.eta)
        default = 1.0 if self.update == "thesis" else default_scale(corpus)
        return ConditionalLikelihood(self.scale or default)


class Iteration(NamedTuple, Generic[Parameters]):
    number: int  # 0 is the start
    training: Performance
    held_out: Performance | None
    damping: float  # what D was multiplied by; F under the thesis's rule
    best: Parameters  # so far: the latest or, with held-out data, the best there
    best_number: int


def climb(
    parameters: Parameters,
    evaluate: Callable[[Parameters], EbwStatistics],
    step: Callable[[Parameters, EbwStatistics, float], Parameters],
    check: Callable[[Parameters], Performance | None],
    settings: AscentSettings,
    given: Parameters | None = None,
    evaluate_last: Callable[[Parameters], EbwStatistics] | None = None,
) -> Iterator[Iteration[Parameters]]:
    """Take steps that raise the objective, and keep the one that `check` finds best.

    The `given` parameters, from which the start was made, are kept if it finds them better still.
    `evaluate_last` is for the last step, of which only the performance is needed.
    """
    is_thesis = settings.update == "thesis"
    current = evaluate(parameters)
    damping = (settings.f or FIRST_F) if is_thesis else 1.0
    best, best_number, best_rank, rise = parameters, 0, (-1, 0.0), np.inf
    if given is not None and (checked := check(given)) is not None:
        best, best_number, best_rank = given, GIVEN, (checked.n_correct, checked.objective)
    for number in range(settings.max_iterations + 1):
        if number:
            # The thesis stops at the first fall; only an F that we choose is tried again.
            n_tries = 1 if is_thesis and (settings.f or number > 1) else N_TRIES
            for _ in range(n_tries):
                candidate = step(parameters, current, damping)
                is_last = number == settings.max_iterations
                result = (evaluate_last if is_last and evaluate_last else evaluate)(candidate)
                if (rise := result.performance.objective - current.performance.objective) > 0:
                    break
                damping *= 2
            else:
                return
            parameters, current = candidate, result
        if (checked := check(parameters)) is None:
            best, best_number = parameters, number
        elif (rank := (checked.n_correct, checked.objective)) > best_rank:
            best, best_number, best_rank = parameters, number, rank
        yield Iteration(number, current.performance, checked, damping, best, best_number)
        if rise < settings.tolerance or number - max(best_number, 0) >= settings.patience:
            return
        if not is_thesis:
            damping = max(damping / 2, 1.0)
