"""Holding parts of a training set out."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from pyhmmk.model.arrays import Indices, Mask


def held_out_folds(
    targets: Indices, n_folds: int, groups: Sequence[Hashable] | None = None
) -> list[Mask]:
    """Disjoint sets of sequences: whole groups if there are several, else a share of each class.

    No fold takes the last samples of a class, so there may be fewer folds, or none.
    """
    by_group = groups is not None and len(set(groups)) > 1
    folds = _deal_groups(groups, n_folds) if groups and by_group else _deal(targets, n_folds)
    counts = np.bincount(targets)
    masks = []
    for fold in range(n_folds):
        is_held = folds == fold
        is_held &= (np.bincount(targets[is_held], minlength=len(counts)) < counts)[targets]
        if is_held.any():
            masks.append(is_held)
    return held_out_folds(targets, n_folds) if by_group and not masks else masks


def _deal(targets: Indices, n_folds: int) -> Indices:
    folds = np.empty(len(targets), np.int32)
    folds[np.argsort(targets, kind="stable")] = np.arange(len(targets)) % n_folds
    return folds


def _deal_groups(groups: Sequence[Hashable], n_folds: int) -> Indices:
    """The largest group first, each to the fold that has least."""
    numbers: dict[Hashable, int] = {}
    group = np.array([numbers.setdefault(name, len(numbers)) for name in groups])
    sizes, loads = np.bincount(group), np.zeros(n_folds)
    fold_of = np.empty(len(sizes), np.int32)
    for number in np.argsort(-sizes, kind="stable"):
        fold_of[number] = loads.argmin()
        loads[fold_of[number]] += sizes[number]
    return fold_of[group]
