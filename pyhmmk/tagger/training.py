"""Training a tagger, with C and the stopping point chosen on development data if there is any."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.errors import InputError, warn
from pyhmmk.evaluate.entities import Tags, entities, marks_entities, score_tags
from pyhmmk.kernels.tagging import Tokens
from pyhmmk.model.arrays import Doubles, Indices, Offsets
from pyhmmk.tagger.baseline import BACK_OFF, count_hmm
from pyhmmk.tagger.encoders import encoder_for
from pyhmmk.tagger.marginals import calibrated_scale, usual_scale
from pyhmmk.tagger.model import Kernel, Tagger, best_tags, sentence_bounds
from pyhmmk.tagger.passes import Objective, Optimiser, Solution
from pyhmmk.tagger.weights import KernelSpace, LinearSpace, Space

CHOICES = {
    "learner": ("svm", "perceptron", "hmm"),
    "margin": ("hamming", "unit"),
    "kernel": ("linear", "poly", "rbf"),
}
# The default C is this over the tokens' mean squared norm, so it suits any features or kernel.
SCALED_C = 3.0
C_FACTORS = (1, 0.5, 2)  # tried on development data
CHECK_PERIOD, PATIENCE = 2, 3  # passes between looks at it, and looks without a gain
# A visit finds one constraint, which teaches little about a long sequence: so those are cut up.
LONGEST_PIECE = 200
TYPE_LIKENESS = 2 / 3  # between two states of one type of entity; a state's with itself is 1
MOST_STATES = 2000


class TaggerSettings(NamedTuple):
    learner: str = "svm"
    C: float | None = None  # inf is a hard margin
    margin: str = "hamming"
    kernel: str = "linear"
    degree: int = 2
    gamma: float | None = None  # by default, 1 over the tokens' mean squared norm
    coef0: float = 1.0
    max_passes: int = 15
    tolerance: float = 0.01  # of the duality gap, as a fraction of the dual
    features: str | Sequence[str] | None = None
    context: int = 0
    mark_ends: bool = True
    share_types: bool = True
    cache_mb: float = 512
    seed: int = 0

    def check(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be {' or '.join(choices)}, not {value!r}")
        for name, low in {"degree": 1, "max_passes": 1, "context": 0, "seed": 0}.items():
            if not isinstance(value := getattr(self, name), Integral) or int(value) < low:
                raise InputError(f"{name} must be a whole number from {low}, not {value!r}")
        for name in ("C", "gamma"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and float(value) > 0):
                raise InputError(f"{name} must be above 0, not {value!r}")
        for name in ("coef0", "tolerance", "cache_mb"):
            if not (
                isinstance(value := getattr(self, name), Real) and 0 <= float(value) < math.inf
            ):
                raise InputError(f"{name} must be 0 or more, not {value!r}")


class TaggerOutcome(NamedTuple):
    C: float | None = None
    n_passes: int = 0
    objective: Objective | None = None
    dev_score: float | None = None  # entity F1, or else accuracy


class Development(NamedTuple):
    tokens: Tokens
    bounds: Offsets
    reference: Tags
    tags: list[str]

    def score(self, space: Space, solution: Solution) -> float:
        scorer = space.scorer(solution.weights, self.tokens)
        found = best_tags(scorer, solution.transitions, self.bounds, self.tags)
        return score_tags(self.reference, found).headline


def train_tagger(
    sentences: Sequence[Any],
    tags: Tags,
    settings: TaggerSettings,
    dev: tuple[Sequence[Any], Tags] | None = None,
    report: Callable[[TaggerOutcome], None] = lambda _: None,
) -> tuple[Tagger, TaggerOutcome]:
    """`report` hears of every pass."""
    settings.check()
    bounds = _checked_bounds(sentences, tags, "training")
    dev_bounds = _checked_bounds(*dev, "development") if dev else None
    first = next(iter(chain.from_iterable(sentences)))
    is_hmm = settings.learner == "hmm"
    if is_hmm and not isinstance(
        first[0] if isinstance(first, list | tuple) and first else first, str
    ):
        raise InputError("the hmm learner counts words; for other data use svm or perceptron")
    encoder = encoder_for(first, BACK_OFF if is_hmm else settings.features, settings.context)
    tokens = encoder.encode(sentences, learn=True)
    names, states = _states(tags, settings.mark_ends)
    if len(names) > MOST_STATES:
        raise InputError(
            f"{len(names):,} tags are too many (the limit is {MOST_STATES:,}); "
            "check that the tags are tags"
        )
    if is_hmm:
        weights, transitions = count_hmm(tokens, np.unique(bounds), states)
        return Tagger(encoder, names, transitions, weights), TaggerOutcome()
    pieces = _pieces(bounds)
    space = _space(tokens, pieces, settings)
    held_out = None
    if dev and dev_bounds is not None:
        held_out = Development(encoder.encode(dev[0]), dev_bounds, dev[1], names)
    margin = settings.margin if settings.learner == "svm" else None
    candidates = [settings.C or 1.0]
    if margin and settings.C is None:
        usual = SCALED_C / (space.mean_squared_norm() or 1)
        candidates = [usual * factor for factor in (C_FACTORS if dev else (1,))]
    likeness = _likeness(names) if settings.share_types and marks_entities(names) else None
    optimisers = (
        Optimiser(space, pieces, states, likeness, margin, C, settings.tolerance, settings.seed)
        for C in candidates
    )
    runs = (_run(optimiser, settings.max_passes, held_out, report) for optimiser in optimisers)
    solution, outcome = max(runs, key=lambda run: run[1].dev_score or 0)
    if outcome.objective and outcome.objective.primal == math.inf:
        warn("no hard margin was reached; allow more passes, or give C a value")
    rows, support = space.compact(solution.weights)
    tagger = Tagger(encoder, names, solution.transitions.copy(), rows, space.kernel, support)
    scale = usual_scale(tagger.scorer(tokens), tokens.n_tokens)
    if held_out:
        scored = tagger.scorer(held_out.tokens), tagger.transitions, held_out.bounds
        scale = calibrated_scale(*scored, names, held_out.reference, scale)
    return tagger._replace(scale=scale), outcome


def _run(
    optimiser: Optimiser,
    max_passes: int,
    dev: Development | None,
    report: Callable[[TaggerOutcome], None],
) -> tuple[Solution, TaggerOutcome]:
    C = optimiser.C if optimiser.margin else None
    best: tuple[Solution, TaggerOutcome] | None = None
    best_score, best_pass = -1.0, 0
    for n_passes in range(1, max_passes + 1):
        is_last = optimiser.run_pass() or n_passes == max_passes
        score = None
        if dev and (is_last or n_passes % CHECK_PERIOD == 0):
            solution = optimiser.solution()
            if (score := dev.score(optimiser.space, solution)) >= best_score:
                solution = optimiser.assessed(solution)
                best = solution, TaggerOutcome(C, n_passes, solution.objective, score)
                best_score, best_pass = score, n_passes
            is_last = is_last or n_passes - best_pass >= PATIENCE * CHECK_PERIOD
        report(TaggerOutcome(C, n_passes, None, score))
        if is_last:
            break
    if best is None:
        solution = optimiser.assessed(optimiser.solution())
        best = solution, TaggerOutcome(C, optimiser.n_passes, solution.objective)
    return best


def _checked_bounds(sentences: Sequence[Any], tags: Tags, what: str) -> Offsets:
    bounds, tag_bounds = sentence_bounds(sentences), sentence_bounds(tags)
    if len(sentences) != len(tags):
        raise InputError(f"there are {len(sentences)} {what} sentences, but tags for {len(tags)}")
    for index in np.flatnonzero(bounds != tag_bounds)[:1] - 1:
        raise InputError(
            f"{what} sentence {index} has {len(sentences[index])} tokens "
            f"but {len(tags[index])} tags"
        )
    if not bounds[-1]:
        raise InputError(f"there are no {what} tokens")
    return bounds


def _states(tags: Tags, mark_ends: bool) -> tuple[list[str], Indices]:
    """Each state's tag, and each token's state.

    An entity's last token gets a state of its own. From IOB2 that makes BIOES, and any scheme
    comes back as it was.
    """
    flat = list(chain.from_iterable(tags))
    names = sorted(set(flat))
    numbers = {name: 2 * number for number, name in enumerate(names)}
    codes = np.array([numbers[tag] for tag in flat])
    if mark_ends and marks_entities(names):
        for first, sentence in zip(sentence_bounds(tags).tolist(), tags, strict=False):
            for _, _, last in entities(sentence):
                codes[first + last] += 1
    used, states = np.unique(codes, return_inverse=True)
    return [str(names[code // 2]) for code in used], states.astype(np.int32)


def _likeness(names: list[str]) -> Doubles:
    """Lets what is learnt of a word at one place in an entity count at the other places too."""
    types = np.array(["" if name == "O" else f"-{name[2:]}" for name in names])
    likeness = TYPE_LIKENESS * (types[:, None] == types)
    np.fill_diagonal(likeness, 1)
    return likeness


def _pieces(bounds: Offsets) -> Offsets:
    cuts = [
        np.linspace(first, stop, math.ceil((stop - first) / LONGEST_PIECE) + 1).astype(np.int64)
        for first, stop in pairwise(bounds.tolist())
        if stop - first > LONGEST_PIECE
    ]
    return np.unique(np.concatenate([bounds, *cuts]))


def _space(tokens: Tokens, bounds: Offsets, settings: TaggerSettings) -> Space:
    linear = LinearSpace(tokens)
    if settings.kernel == "linear":
        return linear
    gamma = settings.gamma or 1 / (linear.mean_squared_norm() or 1)
    kernel = Kernel(settings.kernel, int(settings.degree), float(gamma), float(settings.coef0))
    return KernelSpace(tokens, bounds, kernel, int(settings.cache_mb * 2**20))
