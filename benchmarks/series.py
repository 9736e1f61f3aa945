"""`HMM` against hmmlearn's faster implementation, on one series from a random ergodic model."""

import logging
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from math import ceil
from typing import Any

import numpy as np
from harness import FailedError, Ratio, Session, Table, cpu_seconds

from pyhmmk import HMM, to_hmmlearn
from pyhmmk.io import HmmArrays

FAMILIES, STATES, FRAMES = ("diag", "full", "symbols", "Poisson"), (2, 5, 30), (300, 20_000, 10**6)
WIDTH, N_SYMBOLS, STAY = 3, 12, 0.9
JOBS = {"Decode": "predict", "Score": "score", "Posteriors": "predict_proba"}
PEER_ITERATIONS, LONGEST_PEER_FIT = 300, 1.5e7  # the second in iterations x frames x states / 5
LEAST_TIMED = 0.02  # seconds


def true_model(family: str, n_states: int) -> HMM:
    rng, ones = np.random.default_rng(n_states), np.ones((n_states, 1))
    moves = STAY * np.eye(n_states) + (1 - STAY) * rng.dirichlet(ones[:, 0], n_states)
    chain, shape = (ones[:, 0] / n_states, moves), (n_states, 1, WIDTH)
    if family == "symbols":
        return HMM.from_arrays(HmmArrays(*chain, rng.dirichlet([0.5] * N_SYMBOLS, n_states)))
    if family == "Poisson":
        return HMM.from_arrays(HmmArrays(*chain, ones, rng.gamma(2, 4, shape)))
    roots = rng.normal(0, 0.5, (*shape, WIDTH))
    matrices = roots @ roots.swapaxes(2, 3) + 0.5 * np.eye(WIDTH)
    spreads = matrices if family == "full" else matrices.diagonal(axis1=2, axis2=3)
    return HMM.from_arrays(HmmArrays(*chain, ones, rng.normal(0, 2, shape), spreads))


def seconds(session: Session, jobs: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Short jobs are repeated, so that the clock can see them."""
    counts = {x: ceil(LEAST_TIMED / max(cpu_seconds(job), 1e-5)) for x, job in jobs.items()}

    def repeated(name: str) -> None:
        for _ in range(counts[name]):
            jobs[name]()

    totals = session.medians({name: partial(repeated, name) for name in jobs})
    return {name: total / counts[name] for name, total in totals.items()}


def ratio_in_use(session: Session, model: HMM, X: Any, method: str) -> float:
    kinds = ["scaling", "log"][: 1 + (len(X) < FRAMES[-1])]  # on long series, logs are far slower
    peers = {kind: to_hmmlearn(model).set_params(implementation=kind) for kind in kinds}
    jobs = {name: partial(getattr(each, method), X) for name, each in {"": model, **peers}.items()}
    if not np.allclose(jobs[""](), jobs["scaling"](), atol=1e-6):
        raise FailedError(f"{method} disagrees with hmmlearn's")
    times = seconds(session, dict(jobs))
    return min(times[kind] for kind in kinds) / times[""]


def fitting(session: Session, truth: HMM, X: Any) -> list[str]:
    """Both stop by our rule. Then come the ratio and our lead in log likelihood a frame."""
    ours, like = HMM(**truth.get_params()), to_hmmlearn(truth)
    affordable = max(int(LONGEST_PEER_FIT * 5 / len(X) / max(truth.n_states, 5)), 5)
    settings = {"n_iter": min(PEER_ITERATIONS, affordable), "tol": ours.tol * len(X)}
    settings |= {"covariance_type": like.covariance_type} if hasattr(like, "covars_") else {}
    theirs = type(like)(truth.n_states, random_state=0, implementation="scaling", **settings)

    def fit_theirs() -> None:
        nonlocal theirs
        theirs = type(theirs)(**theirs.get_params()).fit(X)

    try:
        jobs: dict[str, Callable[[], object]] = {"ours": partial(ours.fit, X), "theirs": fit_theirs}
        times = seconds(session, jobs) if len(X) < FRAMES[1] else session.at_most(1).medians(jobs)
        reached = theirs.score(X)
    except ValueError:
        return [f"{cpu_seconds(partial(ours.fit, X)):.3g}", "it fails"]
    lead, time = (ours.score(X) - reached) / len(X), times["ours"]
    is_cut = theirs.monitor_.iter == affordable
    return [f"{time:.3g}", f"{'over ' * is_cut}{times['theirs'] / time:.1f}", f"{lead:+.4f}"]


def run(session: Session) -> Table:
    session.peer_module("hmmlearn.hmm")
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    rows, ratios = [], {job: list[float]() for job in JOBS}
    sizes = [(FRAMES[0], 2)] if session.is_quick else list(product(FRAMES, STATES))
    for (n_frames, n_states), family in product(sizes, FAMILIES):
        model = true_model(family, n_states).set_params(n_jobs=1)
        X = model.sample(n_frames, 0)[0].reshape(n_frames, -1)
        X = X.astype(float if family in ("diag", "full") else int)
        limited = session.at_most(1 if n_frames == FRAMES[-1] else 3)
        with warnings.catch_warnings(action="ignore"):
            for job, method in JOBS.items():
                ratios[job].append(ratio_in_use(limited, model, X, method))
            figures = [f"{each[-1]:.1f}" for each in ratios.values()] + fitting(limited, model, X)
        rows.append([f"{n_frames:,}", str(n_states), family, *figures])
    caption = (
        "hmmlearn's CPU time over ours. Lead is our log likelihood a frame less its own. "
        '"Over" means that its fit was stopped before it converged.'
    )
    heading = ["Frames", "States", "Outputs", *JOBS, "Our fit, s", "Fit", "Lead"]
    bars = [Ratio(f"{job}, one series, least", "hmmlearn", min(x)) for job, x in ratios.items()]
    return Table(caption, heading, rows, bars)
