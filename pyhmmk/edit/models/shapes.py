"""Edits of the vectors themselves: streams, widths, covariance kinds, floors and offsets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyhmmk.edit.pools import appended, indices, spans
from pyhmmk.errors import InputError
from pyhmmk.features.streams import stream_columns
from pyhmmk.formats.models.keywords import LARGEST_VECTOR, TIED_MIXTURES
from pyhmmk.model.arrays import Doubles, Floats, Indices, starts_of
from pyhmmk.model.builder import MOST_POOL_VALUES
from pyhmmk.model.model_set import ABSENT, Macro, ModelSet
from pyhmmk.model.selection import VALUES, used_by

FLOOR = "varFloor"
WIDEST_FULL = 1024


def split_streams(models: ModelSet, widths: Sequence[int]) -> ModelSet:
    """SS and SU: make several streams of one. Ties below the level of states are undone."""
    _require_gaussians(models)
    if models.n_streams != 1:
        raise InputError(f"the models have {models.n_streams} streams already")
    columns = stream_columns(models.kind, models.vector_size, widths)
    if len(widths) == 1:
        return models
    n_streams, sizes = len(widths), np.diff(models.mixture_start).repeat(len(widths))
    components = spans(models.mixture_start[:-1].repeat(n_streams), sizes)
    streams = np.repeat(np.arange(len(sizes)) % n_streams, sizes)
    gaussians = models.component_gaussian[components]
    arrays: dict[str, Any] = {}
    for type, field in zip("uvi", ("mean", "variance", "precision"), strict=True):
        entries = getattr(models, f"gaussian_{field}")[gaussians]
        is_present = entries != ABSENT
        old, entry_streams = getattr(models, VALUES[type][0]), streams[is_present]
        pool = _padding(type, len(entry_streams), max(widths))
        for stream, kept in enumerate(columns):
            rows, inside = entry_streams == stream, slice(len(kept))
            values = old[entries[is_present][rows]][:, kept]
            if type == "i":
                pool[rows, inside, inside] = values[:, :, kept]
            else:
                pool[rows, inside] = values
        arrays |= dict(zip(VALUES[type], (pool, indices(widths)[entry_streams]), strict=True))
        arrays[f"gaussian_{field}"] = indices(np.where(is_present, is_present.cumsum() - 1, -1))
    split = replace(
        models,
        **arrays,
        stream_widths=tuple(widths),
        component_gaussian=indices(np.arange(len(components))),
        component_weight=models.component_weight[components],
        mixture_start=starts_of(sizes),
        stream_weights=np.ones((0, n_streams), np.float32),
        state_stream_weights=np.full(models.n_states, ABSENT, np.int32),
        macros=tuple(macro for macro in models.macros if macro.type in "sth"),
        file_options={k: v for k, v in models.file_options.items() if k != TIED_MIXTURES},
        stored_gconsts=None,
    )
    if floor := models.macro("v", f"{FLOOR}1"):
        return with_floors(split, [models.variances[floor.entry, kept] for kept in columns], False)
    return split


def set_stream_width(models: ModelSet, stream: int, width: int) -> ModelSet:
    """SW: cut a stream's vectors short, or pad them with means of 0 and variances of 1.

    Streams count from 0. Ties are kept.
    """
    _require_gaussians(models)
    if not 0 <= stream < models.n_streams:
        raise InputError(f"there is no stream {stream + 1}; the models have {models.n_streams}")
    n_values = len(models.means) * width + len(models.precisions) * width**2
    if not 1 <= width <= LARGEST_VECTOR or n_values > MOST_POOL_VALUES:
        raise InputError(f"a stream of these models cannot be {width} wide")
    widths = (*models.stream_widths[:stream], width, *models.stream_widths[stream + 1 :])
    streams = models.component_mixture % models.n_streams
    gaussians, others = (
        models.component_gaussian[m] for m in (streams == stream, streams != stream)
    )
    floor = models.macro("v", f"{FLOOR}{stream + 1}")
    arrays: dict[str, Any] = {}
    for type, field in zip("uvi", ("mean", "variance", "precision"), strict=True):
        entries = getattr(models, f"gaussian_{field}")
        changed = np.setdiff1d(entries[gaussians], [ABSENT])
        if np.isin(changed, entries[others]).any():
            raise InputError(f"stream {stream + 1} shares parameters with another; untie them")
        old, row_widths = (getattr(models, name) for name in VALUES[type])
        row_widths = np.minimum(row_widths, max(widths))
        row_widths[np.append(changed, [floor.entry]) if floor and type == "v" else changed] = width
        pool = _padding(type, len(old), max(widths))
        for size in np.unique(kept := np.minimum(row_widths, old.shape[1])).tolist():
            place = (kept == size, *[slice(size)] * (old.ndim - 1))
            pool[place] = old[place]
        arrays |= dict(zip(VALUES[type], (pool, row_widths), strict=True))
    return replace(models, **arrays, stream_widths=widths, stored_gconsts=None)


def with_full_covariances(models: ModelSet) -> ModelSet:
    """FC. A tied variance becomes a tied inverse covariance of the same name."""
    _require_gaussians(models)
    is_diagonal = models.gaussian_variance != ABSENT
    variances = np.unique(models.gaussian_variance[is_diagonal])
    width = max(models.stream_widths)
    if width > WIDEST_FULL or len(variances) * width**2 > MOST_POOL_VALUES:
        raise InputError(
            f"full covariances may be {WIDEST_FULL:,} wide, with {MOST_POOL_VALUES:,} values in all"
        )
    moved = np.full(len(models.variances) + 1, ABSENT, np.int32)
    moved[variances] = len(models.precisions) + np.arange(len(variances))
    models = appended(
        models,
        precisions=np.eye(width, dtype=np.float32) / models.variances[variances, None],
        precision_widths=models.variance_widths[variances],
    )
    return replace(
        models,
        gaussian_variance=np.full(models.n_gaussians, ABSENT, np.int32),
        gaussian_precision=np.maximum(models.gaussian_precision, moved[models.gaussian_variance]),
        macros=tuple(
            m._replace(type="i", entry=int(moved[m.entry]))
            if m.type == "v" and moved[m.entry] != ABSENT
            else m
            for m in models.macros
        ),
    )


def with_floors(models: ModelSet, floors: Sequence[Floats], apply: bool = True) -> ModelSet:
    """FV: replace each stream's varFloor macro, and with `apply` raise the variances to it."""
    _require_gaussians(models)
    if [len(floor) for floor in floors] != list(models.stream_widths):
        raise InputError(f"the floors must have the streams' widths, {list(models.stream_widths)}")
    padded = _padding("v", len(floors), max(models.stream_widths))
    for row, floor in zip(padded, floors, strict=True):
        row[: len(floor)] = floor
    macros = {(macro.type, macro.name): macro for macro in models.macros}
    for stream in range(len(floors)):
        name = f"{FLOOR}{stream + 1}"
        source = macros["v", name].source if ("v", name) in macros else ""
        macros["v", name] = Macro("v", name, len(models.variances) + stream, source)
    models = appended(models, variances=padded, variance_widths=models.stream_widths)
    if apply:
        gaussians, streams = _gaussians_in_use(models)
        entries = models.gaussian_variance[gaussians]
        diagonal, full = entries != ABSENT, entries == ABSENT
        np.maximum.at(models.variances, entries[diagonal], padded[streams[diagonal]])
        entries, precisions = models.gaussian_precision[gaussians[full]], models.precisions.copy()
        covariances = np.linalg.inv(precisions[entries].astype(np.float64))
        variances = np.einsum("gii->gi", covariances)
        np.maximum(variances, padded[streams[full]], out=variances)
        precisions[entries] = np.linalg.inv(covariances)
        models = replace(models, precisions=precisions)
    return replace(models, macros=tuple(macros.values()))


def average_variances(models: ModelSet, occupancy: Doubles) -> list[Floats]:
    """For FA: each stream's variance within states, weighted by their occupancy."""
    _require_gaussians(models)
    if models.has_full_covariances:
        raise InputError("average variances need diagonal covariances")
    occupancy = occupancy * used_by(models, models.logical.values())["s"]
    if not occupancy.any():
        raise InputError("no state has any occupancy")
    gaussians, firsts = models.component_gaussian, models.mixture_start[:-1]
    weights = models.component_weight[:, None]
    means = models.means[models.gaussian_mean[gaussians]]
    centres = np.add.reduceat(weights * means, firsts)[models.component_mixture]
    spreads = models.variances[models.gaussian_variance[gaussians]] + (means - centres) ** 2
    within = np.add.reduceat(weights * spreads, firsts).reshape(models.n_states, -1)
    average = (occupancy @ within / occupancy.sum()).reshape(models.n_streams, -1)
    return [
        row[:n].astype(np.float32) for row, n in zip(average, models.stream_widths, strict=True)
    ]


def subtract_mean(models: ModelSet, other: ModelSet) -> ModelSet:
    """RM: subtract the mean of the first component of `other`'s first state from every mean."""
    _require_gaussians(models)
    if other.stream_widths != models.stream_widths or other.is_discrete:
        raise InputError(f"the model must have Gaussian streams of {list(models.stream_widths)}")
    state = other.hmms[next(iter(other.logical.values()))].states[0]
    firsts = other.mixture_start[state * other.n_streams :][: other.n_streams]
    offsets = other.means[other.gaussian_mean[other.component_gaussian[firsts]]]
    gaussians, streams = _gaussians_in_use(models)
    means = models.means.copy()
    means[models.gaussian_mean[gaussians]] -= offsets[streams]
    return replace(models, means=means)


def _gaussians_in_use(models: ModelSet) -> tuple[Indices, Indices]:
    """With their streams."""
    gaussians = indices(np.flatnonzero(used_by(models, models.logical.values())["m"]))
    return gaussians, models.gaussian_stream[gaussians]


def _padding(type: str, n_entries: int, width: int) -> Floats:
    if type == "i":
        return np.tile(np.eye(width, dtype=np.float32), (n_entries, 1, 1))
    return np.full((n_entries, width), type == "v", np.float32)


def _require_gaussians(models: ModelSet) -> None:
    if models.is_discrete:
        raise InputError("this edit needs Gaussians, and the models are discrete")
