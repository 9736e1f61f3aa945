"""Spaces that suit diagonal Gaussians: semi-tied covariances (Gales, 1999) and HLDA."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyhmmk.adapt.applying import check_adaptable
from pyhmmk.adapt.classes import Classes
from pyhmmk.adapt.estimation import Method
from pyhmmk.adapt.rows import assembled
from pyhmmk.errors import InputError
from pyhmmk.kernels.adaptation import raised_rows
from pyhmmk.model.arrays import Doubles, Floats, Indices, Mask
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import Statistics
from pyhmmk.model.transforms import InputTransform, Linear, Transform
from pyhmmk.train.ml.gaussian_update import pool_averages

OWN_FRAMES = 1.0  # of a Gaussian's old variances, so that no scatter is singular
USUAL_FLOOR = 0.01  # of the average variance, where the models have no floor


class Scatters(NamedTuple):
    """Of each Gaussian's frames."""

    counts: Doubles
    means: Doubles
    covariances: Doubles

    @classmethod
    def of(cls, models: ModelSet, statistics: Statistics) -> Scatters:
        """The statistics must hold outer products."""
        sums = statistics.gaussian_sums(models)
        shifts = sums.first / np.maximum(sums.counts, 1e-10)[:, None]
        scatters = sums.second - sums.first[:, :, None] * shifts[:, None]
        np.einsum("gii->gi", scatters)[:] += OWN_FRAMES * models.gaussian_spreads()
        scatters /= (sums.counts + OWN_FRAMES)[:, None, None]
        return cls(sums.counts, models.means[models.gaussian_mean] + shifts, scatters)

    def only(self, members: Mask, columns: slice) -> Scatters:
        covariances = np.ascontiguousarray(self.covariances[members, columns, columns])
        return Scatters(self.counts[members], self.means[members, columns], covariances)

    def variances(self, rows: Doubles) -> Doubles:
        squares = (rows[:, :, None] * rows[:, None]).reshape(len(rows), -1)
        return self.covariances.reshape(len(self.counts), -1) @ squares.T

    def best_rows(self, n_dropped: int, n_rounds: int, n_sweeps: int) -> Doubles:
        """The last `n_dropped` rows are those in which all Gaussians are taken to be alike."""
        total, width = self.counts.sum(), self.means.shape[1]
        flat = self.covariances.reshape(len(self.counts), -1)
        rows, n_kept = np.eye(width), width - n_dropped
        gaps = self.means - self.counts @ self.means / total
        within = (self.counts @ flat).reshape(width, -1) / total
        between = gaps.T * self.counts @ gaps / total
        if n_dropped:  # as in HTK, it starts by dropping the axes with the least Fisher ratios
            rows = rows[np.argsort(-between.diagonal() / within.diagonal(), kind="stable")]
        for _ in range(n_rounds):
            kept = (self.counts[:, None] / self.variances(rows[:n_kept])).T @ flat
            spreads = np.einsum("ij,jk,ik->i", rows[n_kept:], within + between, rows[n_kept:])
            dropped = total / spreads[:, None] * (within + between).ravel()
            inverses = np.linalg.inv(np.vstack([kept, dropped]).reshape(width, width, width))
            rows = raised_rows(rows, inverses, 0 * rows, total, n_sweeps)
        return rows[:n_kept]


def semi_tied(
    models: ModelSet, scatters: Scatters, classes: Classes, method: Method, n_rounds: int = 10
) -> tuple[ModelSet, Transform]:
    """The models in the new space, and a transform for each class. They do not yet name it."""
    check_adaptable(models)
    if models.parent_transform:
        raise InputError(
            f"the models already have the semi-tied transform {models.parent_transform}"
        )
    groups, linears, members = classes.groups(scatters.counts, method.least_frames), [], []
    for pooled, users in groups:
        is_pooled = classes.members(pooled)
        blocks = (scatters.only(is_pooled, x) for x in method.slices(models.vector_size))
        parts = [
            np.pad(x.best_rows(0, n_rounds, method.n_sweeps), ((0, 0), (0, 1))) for x in blocks
        ]
        linears.append(assembled(parts, False, True))
        members.append(classes.members(users))
    if not groups:
        raise InputError(f"there are under {method.least_frames:g} frames; lower SPLITTHRESH")
    models, floors = _projected(models, scatters, [x.matrix for x in linears], members)
    linears = [linear._replace(floor=floor) for linear, floor in zip(linears, floors, strict=True)]
    return models, classes.transform("SEMIT", groups, linears, None)


def hlda(
    models: ModelSet, scatters: Scatters, method: Method, n_dropped: int, n_rounds: int = 10
) -> ModelSet:
    """With an input transform, which follows any that they had. Dropping none is semi-tied."""
    width, old = models.vector_size, models.input_transform
    if not 0 <= n_dropped < width or (n_dropped and len(method.blocks) > 1):
        raise InputError(f"HLDA can drop up to {width - 1} dimensions, and takes no BLOCKSIZE")
    if models.parent_transform or (old and old.is_before_deltas):
        raise InputError("these models already have a transform that cannot be joined with another")
    if n_dropped:
        check_adaptable(models)
        matrix = scatters.best_rows(n_dropped, n_rounds, method.n_sweeps)
        new, _ = _projected(models, scatters, [matrix], [np.ones(models.n_gaussians, bool)])
        linear = Linear(matrix, (width,))
    else:
        new, transform = semi_tied(models, scatters, Classes.single(models), method, n_rounds)
        linear = transform.linears[0]._replace(floor=None)
    if old:
        bias = None if old.linear.bias is None else linear.matrix @ old.linear.bias
        linear = Linear(linear.matrix @ old.linear.matrix, (sum(old.linear.blocks),), bias)
    return replace(new, input_transform=InputTransform(linear, old.kind if old else models.kind))


def _projected(
    models: ModelSet, scatters: Scatters, matrices: Sequence[Doubles], members: Sequence[Mask]
) -> tuple[ModelSet, list[Doubles]]:
    """Also gives each matrix's variance floor: the same share of the average as the old one was."""
    width, macro = len(matrices[0]), models.macro("v", "varFloor1")
    means, spreads = scatters.means[:, :width].copy(), np.einsum("gii->gi", scatters.covariances)
    share, weights = USUAL_FLOOR, scatters.counts + 1e-10
    if macro:
        share = np.mean(models.variances[macro.entry] / np.average(spreads, 0, weights))
    spreads, floors = spreads[:, :width].copy(), []
    for matrix, is_member in zip(matrices, members, strict=True):
        part = scatters.only(is_member, slice(None))
        means[is_member], new = part.means @ matrix.T, part.variances(matrix)
        floors.append(share * np.average(new, 0, weights[is_member]))
        spreads[is_member] = np.maximum(new, floors[-1])

    def pool(old: Floats, owners: Indices, values: Doubles) -> Floats:
        new = old[:, :width].copy()
        is_fed, averages = pool_averages(
            owners, len(old), weights + 1e-3, values * (weights + 1e-3)[:, None]
        )
        new[is_fed] = averages
        return new

    variances = pool(models.variances, models.gaussian_variance, spreads)
    if macro:
        variances[macro.entry] = np.min(floors, axis=0)
    return replace(
        models,
        stream_widths=(width,),
        means=pool(models.means, models.gaussian_mean, means),
        mean_widths=np.full_like(models.mean_widths, width),
        variances=variances,
        variance_widths=np.full_like(models.variance_widths, width),
        precisions=models.precisions[:, :width, :width],
        stored_gconsts=None,
    ), floors
