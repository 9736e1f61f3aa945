"""First estimates of a model whose states have no order in time, from guesses at each frame's.

Most come from clustering: of frames, which finds states that differ in level, and of averages over
windows, which finds lasting states that differ in spread or symbol frequency.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
from scipy.ndimage import uniform_filter1d

from pyhmmk.dense.outputs import FullGaussians, Outputs, Poissons, Symbols, Values
from pyhmmk.dense.passes import Sums
from pyhmmk.dense.series import Series, joined
from pyhmmk.dense.update import DenseUpdate
from pyhmmk.kernels.nearest import nearest, tiled
from pyhmmk.model.arrays import Doubles, Floats, Indices
from pyhmmk.model.hmm_arrays import HmmArrays
from pyhmmk.train.clustering import cluster

WINDOWS = (5, 21)
MOST_SYMBOL_AXES = 32
JITTER = 0.3  # deviations
COMMON_FRAMES = 0.01  # each component also gets this much of all frames, so that none is empty


def first_estimates(
    series: Series,
    update: DenseUpdate,
    shape: tuple[int, int],
    given: Mapping[str, Doubles],
    n_starts: int,
    rng: np.random.Generator,
) -> HmmArrays:
    outputs, frames, n_states = update.outputs, joined(series.sequences), shape[0]
    means = given.get("means")
    extra = frames[:0] if means is None else means.mean(axis=1)
    points, centres = np.split(_points(outputs, np.vstack([frames, extra]), rng), [len(frames)])
    known = joined(series.states) if series.states else np.full(len(frames), -1, np.int32)
    if means is not None:
        guesses = [_nearest(points, centres)]
    elif (known >= 0).all() or (isinstance(outputs, Symbols) and "weights" in given):
        guesses = [np.zeros_like(known)]
    else:
        guesses = list(islice(_guesses(points, known, n_states, rng, outputs), n_starts))
    states = np.where(known >= 0, known, guesses).astype(np.int32)
    n_mix = 1 if isinstance(outputs, Symbols) else shape[1]
    components = np.array([_components(points, guess, n_states, n_mix) for guess in states])
    sums = Sums(
        np.zeros(0),
        _moves(states, n_states),
        _term_sums(series, outputs, components, n_states * n_mix),
    )
    models = update._replace(fixed=())(_neutral(update, (len(states), *shape)), sums)
    if isinstance(outputs, Symbols):  # Baum-Welch hardly moves a probability that starts near 0
        weights = 0.8 * models.weights + 0.2 * models.weights.mean(axis=1, keepdims=True)
        models = models._replace(weights=weights)
    return models._replace(**{name: np.array([x] * len(states)) for name, x in given.items()})  # type: ignore[arg-type]


def _points(outputs: Outputs, frames: Values, rng: np.random.Generator) -> Floats:
    """Frames in a space where distance means something."""
    if isinstance(outputs, Symbols):
        n = outputs.n_symbols
        axes = np.eye(n) if n <= MOST_SYMBOL_AXES else rng.normal(size=(n, MOST_SYMBOL_AXES))
        return np.vstack([axes.mean(axis=0), axes], dtype=np.float32)[frames[:, 0].astype(np.intp)]
    values = np.sqrt(frames) if isinstance(outputs, Poissons) else frames - outputs.centre
    is_absent = np.isnan(values)
    values[is_absent] = 0
    counts = np.maximum(len(values) - is_absent.sum(axis=0), 1)
    return _standardised(np.where(is_absent, values.sum(axis=0) / counts, values))


def _standardised(values: Values) -> Floats:
    values = values - values.mean(axis=0)
    deviations = np.sqrt(np.einsum("td,td->d", values, values) / len(values))
    return (values / np.where(deviations > 0, deviations, 1)).astype(np.float32, order="C")


def _nearest(points: Floats, centres: Floats) -> Indices:
    return nearest(tiled(points), np.ascontiguousarray(centres, np.float32))[: len(points)]


def _guesses(
    points: Floats, known: Indices, n_states: int, rng: np.random.Generator, outputs: Outputs
) -> Iterator[Indices]:
    def centres() -> Floats:
        """Frames chosen at random, and moved so that no two are the same; or the known states'."""
        chosen = points[rng.integers(len(points), size=n_states)]
        chosen += JITTER * rng.standard_normal(chosen.shape, np.float32)
        for state in labelled:
            chosen[state] = points[known == state].mean(axis=0)
        return chosen

    labelled = np.flatnonzero(np.bincount(known + 1)[1:]).tolist()
    if not labelled:  # clusters would not follow the states' numbers
        yield cluster(points, n_states, max_iterations=30, tolerance=2e-3)
        is_real = not isinstance(outputs, Symbols)
        traits = np.hstack([points, _standardised(abs(points))]) if is_real else points
        for size in WINDOWS if n_states > 1 else ():
            view = uniform_filter1d(traits, size, axis=0)
            yield cluster(view, n_states, max_iterations=30, tolerance=1e-2)
    blurred = points + JITTER * rng.standard_normal(points.shape, np.float32)
    while n_states > 1 or labelled:
        yield _nearest(blurred, centres())


def _components(points: Floats, states: Indices, n_states: int, n_mix: int) -> Indices:
    components = states * np.int32(n_mix)
    for state in range(n_states if n_mix > 1 else 0):
        components[states == state] += cluster(points[states == state], n_mix)
    return components


def _moves(states: Indices, n: int) -> Doubles:
    pairs = (np.arange(len(states))[:, None] * (n + 1) + states[:, :-1]) * n + states[:, 1:]
    counts = 1.0 + np.bincount(pairs.ravel(), minlength=len(states) * (n + 1) * n).reshape(
        -1, n + 1, n
    )
    return 0.9 * counts / counts.sum(axis=2, keepdims=True) + 0.1 / n


def _term_sums(series: Series, outputs: Outputs, components: Indices, n_components: int) -> Doubles:
    sums, first = np.zeros(1), 0
    shares = np.eye(n_components) + COMMON_FRAMES / components.shape[1]
    for block in (x for run in series.runs(outputs, n_components * len(components)) for x in run):
        posteriors = shares.take(
            components[:, first : (first := first + block.lengths.sum())], axis=0
        )
        if block.weights is not None:
            posteriors *= block.frame_weights()[:, None]
        sums = sums + outputs.sums(block.terms(outputs), posteriors, None)
    return sums


def _neutral(update: DenseUpdate, shape: tuple[int, int, int]) -> HmmArrays:
    """What a parameter stays at if the data says nothing of it."""
    outputs, floors = update.outputs, update.variance_floors
    chain = np.ones(shape[:2]), np.ones((*shape[:2], shape[1])), np.ones(shape)
    if isinstance(outputs, Symbols):
        return HmmArrays(*chain)
    means = np.zeros((*shape, len(floors))) + outputs.centre
    if isinstance(outputs, Poissons):
        return HmmArrays(*chain, means + 1)
    spread = np.diag(update.variances) if isinstance(outputs, FullGaussians) else update.variances
    return HmmArrays(*chain, means, np.broadcast_to(spread, (*shape, *spread.shape)))
