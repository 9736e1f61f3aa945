"""Gaussian scoring with log-sum-exp, against the rate of matrix products on the same core."""

import os
import struct
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from harness import AbsentError, FailedError, Ratio, Session, Table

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
KALDI = "Kaldi's gmm-global-get-frame-likes, less its start-up"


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


def kaldi_jobs(
    session: Session, models: ModelSet, frames: Floats
) -> dict[tuple[str, int], Callable[[], object]]:
    """Its program on all the frames, and on one, whose time is that of starting."""
    programs = session.kaldi_programs()
    precisions = 1 / models.variances

    def rows(array: Floats | Doubles) -> str:
        return "\n".join(" ".join(map(str, row)) for row in np.atleast_2d(array))

    (session.folder / "gmm.txt").write_text(
        f"<DiagGMM> <WEIGHTS> [ {rows(models.component_weight)} ] "
        f"<MEANS_INVVARS> [\n{rows(models.means * precisions)} ] "
        f"<INV_VARS> [\n{rows(precisions)} ] </DiagGMM>\n"
    )
    for name, chosen in (("all", frames), ("one", frames[:1])):
        matrices = (
            b"u%d \0BFM " % n + struct.pack("<bibi", 4, len(part), 4, WIDTH) + part.tobytes()
            for n, part in enumerate(np.split(chosen, range(300, len(chosen), 300)))
        )
        (session.folder / f"{name}.ark").write_bytes(b"".join(matrices))
    line = "gmm-global-get-frame-likes gmm.txt ark:{}.ark {}"
    got = session.call(programs, line.format("all", "ark,t:-")).split()[2 : 2 + N_CHECKED_FRAMES]
    expected = plain_scores(models, frames[:N_CHECKED_FRAMES])[:, 0]
    if not np.allclose(np.array(got, float), expected, rtol=1e-4, atol=0):
        raise FailedError("Kaldi's scores are not NumPy's")
    return {
        (name, 1): partial(session.call, programs, line.format(ark, "ark:likes.ark"))
        for name, ark in ((KALDI, "all"), ("start", "one"))
    }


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
    absent, ratios = [], []
    try:
        jobs |= kaldi_jobs(session, random_models(1, rng), frames)
    except AbsentError as reason:
        absent.append(["Kaldi", f"absent: {reason}"])
    jobs[sgemm]()  # BLAS sets up its buffers in the first call

    seconds = session.medians(jobs)
    if not absent:
        seconds[KALDI, 1] -= seconds.pop(("start", 1))
        speed = seconds[KALDI, 1] / seconds[instruction_sets()[-1], 1]
        ratios.append(Ratio("Scoring 1,024 Gaussians, in process", "Kaldi", speed))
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
        rows + absent,
        ratios,
    )
