"""A model set as a transform leaves it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Floats, Indices
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.transforms import FeatureMaps, Transform


def is_adaptable(models: ModelSet) -> bool:
    return not (models.is_discrete or models.has_full_covariances or models.n_streams > 1)


def check_adaptable(models: ModelSet) -> None:
    if not is_adaptable(models):
        raise InputError("transforms need models with diagonal Gaussians and one stream")


def adapted(models: ModelSet, transform: Transform, classes: Indices) -> ModelSet:
    """`classes` has each Gaussian's base class. The transform's parent must be applied already."""
    check_adaptable(models)
    kind, width, linears = transform.kind, models.vector_size, transform.linears
    if any(linear.matrix.shape != (width, width) for linear in linears):
        raise InputError(f"the transform is not for vectors of {width} values, as the models are")
    if not transform.linear_of:
        return models
    table = [transform.linear_of.get(base, -1) for base in range(classes.max() + 1)]
    chosen = np.array(table)[classes]
    if kind in ("MLLRMEAN", "MLLRCOV"):
        means, owners = models.means[models.gaussian_mean], models.gaussian_mean
        for number, linear in enumerate(linears):
            means[chosen == number] = linear.apply(means[chosen == number])
        pool, owners = _pooled(models.means, owners, means)
        widths = np.full(len(pool), width, np.int32)
        models = replace(models, means=pool, mean_widths=widths, gaussian_mean=owners)
    if kind == "MLLRVAR":
        factors = np.array([*(linear.matrix.diagonal() for linear in linears), np.ones(width)])
        if factors.min() <= 0 or any(max(linear.blocks) > 1 for linear in linears):
            raise InputError("an MLLRVAR transform must be diagonal, and above 0")
        scaled = models.variances[models.gaussian_variance] * factors[chosen].astype(np.float32)
        pool, owners = _pooled(models.variances, models.gaussian_variance, scaled)
        widths = np.full(len(pool), width, np.int32)
        models = replace(models, variances=pool, variance_widths=widths, gaussian_variance=owners)
    elif kind != "MLLRMEAN":
        models = replace(models, maps=_composed(models, transform, chosen))
    return replace(models, stored_gconsts=None)


def _pooled(pool: Floats, owners: Indices, rows: Floats) -> tuple[Floats, Indices]:
    """Each Gaussian's new row takes its old one's place, unless those that shared it now differ."""
    updated = pool.copy()
    updated[owners] = rows
    if (updated[owners] == rows).all():
        return updated, owners
    return np.concatenate([pool, rows]), len(pool) + np.arange(len(rows), dtype=np.int32)


def _composed(models: ModelSet, transform: Transform, chosen: Indices) -> FeatureMaps:
    width = models.vector_size
    old = models.maps or FeatureMaps(np.eye(width)[None], np.zeros((1, width)), 0 * chosen)
    pairs, numbers = np.unique(
        (chosen + 1) * len(old.biases) + old.of_gaussian, return_inverse=True
    )
    new, earlier = np.divmod(pairs, len(old.biases))
    matrices, biases = old.matrices[earlier], old.biases[earlier]
    for at in np.flatnonzero(new):
        linear = transform.linears[new[at] - 1]
        matrices[at], biases[at] = linear.matrix @ matrices[at], linear.apply(biases[at])
    if not np.linalg.slogdet(matrices)[0].all():
        raise InputError("the transform has a singular matrix")
    return FeatureMaps(matrices, biases, numbers.astype(np.int32))
