"""Lower limits on variances and probabilities."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.graph.engine import columns_by_stream
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.model_set import MIN_WEIGHT, ModelSet

GUARD = 1e-6  # of the data's variance: always there, and too small to change HTK's results
DEFAULT_FRACTION = 0.01
LEAST_LIVE_WEIGHT = 2 * MIN_WEIGHT  # HTK drops a component at or under MIN_WEIGHT
LEAST_TRANSITION = 1e-3  # a small class may never show a transition that new data needs
UNSEEN_SYMBOLS_SHARE = 0.01
# Of a matrix's own diagonal. Nearer to singular, its float32 inverse may be indefinite.
LEAST_CONDITION = 5e-5


class Floors(NamedTuple):
    explicit: Doubles  # (n_streams, width): -v or varFloor, on the diagonal only, as in HTK
    relative: Doubles  # the same shape: a fraction of the data's variance, in every direction
    weight: float = 0.0
    transition: float = 0.0

    def on_variances(self, variances: Doubles, streams: Indices) -> Doubles:
        return np.maximum(variances, np.maximum(self.explicit, self.relative)[streams])

    def on_covariances(self, covariances: Doubles, streams: Indices) -> Doubles:
        covariances = covariances.copy()
        diagonals = np.einsum("gii->gi", covariances)
        np.maximum(diagonals, self.explicit[streams], out=diagonals)
        return floored_covariances(covariances, self.relative[streams])


def floored_covariances(covariances: Doubles, floors: Doubles) -> Doubles:
    """With at least the floors' variance in every direction."""
    scales = np.sqrt(np.maximum(floors, LEAST_CONDITION * covariances.diagonal(0, -2, -1)))
    units = scales[..., None] * scales[..., None, :]
    values, vectors = np.linalg.eigh(covariances / units)
    return (vectors * np.maximum(values, 1)[..., None, :]) @ vectors.swapaxes(-2, -1) * units


def htk_floors(
    models: ModelSet,
    data_variance: Doubles,
    minimum: float = 0.0,
    weight: float = 0.0,
    fraction: float = GUARD,
) -> Floors:
    """A stream's varFloor macro or else `minimum`, and `fraction` of the data's variance."""
    # Past a stream's own width, 1 keeps the pools' padding as it is.
    explicit, relative = np.ones((2, models.n_streams, max(models.stream_widths)))
    for stream, columns in enumerate([] if models.is_discrete else columns_by_stream(models)):
        width = len(columns)
        relative[stream, :width] = max(fraction, GUARD) * data_variance[columns]
        explicit[stream, :width] = minimum
        if macro := models.macro("v", f"varFloor{stream + 1}"):
            if models.variance_widths[macro.entry] != width:
                raise InputError(f"{macro.name} must have {width} values, as its stream does")
            explicit[stream] = models.variances[macro.entry]
    return Floors(explicit, relative, weight)


def default_floors(
    models: ModelSet,
    data_variance: Doubles,
    minimum: float | None = None,
    weight: float | None = None,
    fraction: float | None = None,
) -> Floors:
    """The floors of our own commands. A floor that the user sets replaces the 1% default."""
    if fraction is None:
        is_set = minimum is not None or models.macro("v", "varFloor1")
        fraction = GUARD if is_set else DEFAULT_FRACTION
    if weight is None:
        share = UNSEEN_SYMBOLS_SHARE if models.is_discrete else 0
        weight = max(LEAST_LIVE_WEIGHT, share / int(np.diff(models.mixture_start).max()))
    floors = htk_floors(models, data_variance, minimum or 0.0, weight, fraction)
    return floors._replace(transition=LEAST_TRANSITION)
