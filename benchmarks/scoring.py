"""Gaussian scoring with log-sum-exp, against the rate of matrix products on the same core."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from harness import FailedError, Session, Table

from pyhmmk.graph.scorer import make_scorer
from pyhmmk.kernels.scoring import instruction_sets
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.topology import prototypes

N_GAUSSIANS, WIDTH = 1024, 39
STATE_COUNTS = (1, 128)  # one large mixture, and the small ones of a recogniser
FLOPS_PER_DIMENSION = 4  # two multiply-adds
SGEMM_SIDE = 2048
N_CHECKED_FRAMES = 64


def random_models(n_states: int, rng: np.random.Generator) -> ModelSet:
    sizes = {"model": (n_states, N_GAUSSIANS // n_states)}
    return replace(
        prototypes(sizes, ParameterKind("USER"), [WIDTH]),
        means=rng.standard_normal((N_GAUSSIANS, WIDTH), np.float32),
        variances=rng.uniform(0.5, 2, (N_GAUSSIANS, WIDTH)).astype(np.float32),
    )


def plain_scores(models: ModelSet, frames: Floats) -> Doubles:
    variances = models.variances.astype(np.float64)
    terms = (frames[:, None] - models.means) ** 2 / variances + np.log(2 * np.pi * variances)
    components = np.log(models.component_weight) - 0.5 * terms.sum(axis=2)
    return np.logaddexp.reduceat(components, models.mixture_start[:-1], axis=1)


def run(session: Session) -> Table:
    rng = np.random.default_rng(0)
    n_frames, side = (2000, SGEMM_SIDE // 4) if session.is_quick else (100_000, SGEMM_SIDE)
    frames = rng.standard_normal((n_frames, WIDTH), np.float32)
    left, right, product = rng.standard_normal((3, side, side), np.float32)
    sgemm = ("sgemm", 0)
    jobs: dict[tuple[str, int], Callable[[], object]] = {
        sgemm: partial(np.matmul, left, right, out=product)
    }
    for n_states in STATE_COUNTS:
        models = random_models(n_states, rng)
        expected = plain_scores(models, frames[:N_CHECKED_FRAMES])
        for variant in instruction_sets():
            with patch.dict(os.environ, PYHMMK_SIMD=variant):
                scorer = make_scorer(models)
            got = scorer.scores(frames)[:N_CHECKED_FRAMES]
            if not np.allclose(got, expected, rtol=1e-5, atol=0):
                raise FailedError(f"the {variant} scores are not NumPy's")
            jobs[variant, n_states] = partial(scorer.scores, frames)
    jobs[sgemm]()  # BLAS sets up its buffers in the first call

    seconds = session.medians(jobs)
    sgemm_rate = 2 * side**3 / seconds.pop(sgemm)
    rows = [[f"NumPy's sgemm, {side} x {side}", "", "", f"{sgemm_rate / 1e9:.1f}", "100%"]]
    for (variant, n_states), taken in seconds.items():
        each = taken / (n_frames * N_GAUSSIANS)
        rate = FLOPS_PER_DIMENSION * WIDTH / each
        shape = f"{n_states} x {N_GAUSSIANS // n_states}"
        rows.append(
            [variant, shape, f"{each * 1e9:.2f}", f"{rate / 1e9:.1f}", f"{rate / sgemm_rate:.0%}"]
        )
    return Table(
        f"{n_frames:,} frames, {N_GAUSSIANS:,} diagonal Gaussians of {WIDTH} dimensions, "
        f"log-sum-exp included, counting {FLOPS_PER_DIMENSION} flops a dimension. "
        f"Medians of {session.n_repeats} runs.",
        ["Code", "States x Gaussians", "ns per Gaussian and frame", "GFLOP/s", "Of sgemm"],
        rows,
    )
