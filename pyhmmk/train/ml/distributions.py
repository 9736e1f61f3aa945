"""Priors, transitions, mixture weights and discrete outputs, all as rows that sum to one."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Indices, Mask, group_sums
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.topology import free_exits


class Rows(NamedTuple):
    probabilities: Doubles
    row: Indices  # of each entry
    is_free: Mask  # the other entries keep their values: zeros, and a free ending's exits

    def sums(self, values: Doubles) -> Doubles:
        """For each entry, the sum of `values` over the free entries of its row."""
        return group_sums(self.row, np.where(self.is_free, values, 0))[self.row]

    def maxima(self, values: Doubles) -> Doubles:
        starts = np.flatnonzero(np.diff(self.row, prepend=-1))
        return np.maximum.reduceat(np.where(self.is_free, values, -np.inf), starts)[self.row]

    def proportional(self, counts: Doubles, floor: Doubles | float = 0.0) -> Doubles:
        """Share each row's free probability out by counts. A row without any keeps its values."""
        mass = 1 - group_sums(self.row, np.where(self.is_free, 0, self.probabilities))[self.row]
        totals = self.sums(counts)
        moves = self.is_free & (totals > 0)
        shares = mass * ratio(counts, totals)
        is_low = moves & (shares < floor)
        if is_low.any():
            left = mass - self.sums(np.where(is_low, floor, 0))
            if (left[moves] <= 0).any():
                raise InputError("the floor on probabilities sums to more than 1; lower -w")
            shares = np.where(is_low, floor, left * ratio(shares, self.sums(shares * ~is_low)))
        return np.where(moves, shares, self.probabilities)


def ratio(numerator: Doubles, denominator: Doubles) -> Doubles:
    """0 where the denominator is."""
    return np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=denominator != 0)


def prior_rows(priors: Doubles) -> Rows:
    return Rows(priors, np.zeros(len(priors), np.int32), priors > 0)


def weight_rows(models: ModelSet) -> Rows:
    weights = models.component_weight
    return Rows(weights, models.component_mixture, weights > 0)


def transition_rows(models: ModelSet, keep_free_ending: bool) -> Rows:
    sizes = np.array([len(matrix) for matrix in models.transitions])
    row = np.repeat(np.arange(sizes.sum(), dtype=np.int32), np.repeat(sizes, sizes))
    flat = models.flat_transitions
    return Rows(flat, row, (flat > 0) & ~free_exits(models) if keep_free_ending else flat > 0)


def with_transitions(models: ModelSet, flat: Doubles) -> ModelSet:
    pieces = zip(np.split(flat, models.transition_start[1:-1]), models.transitions, strict=True)
    return replace(models, transitions=tuple(new.reshape(old.shape) for new, old in pieces))
