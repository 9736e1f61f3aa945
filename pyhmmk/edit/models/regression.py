"""Growing a regression tree: Gaussians with near means will share a transform."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.htk_text import quote
from pyhmmk.model.arrays import Doubles, Indices, Mask, Offsets
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.transforms import BaseClasses, RegressionTree

N_ITERATIONS, LEAST_WEIGHT = 30, 1e-3


def regression_tree(
    models: ModelSet, occupancy: Doubles, n_leaves: int, apart: Indices | None, name: str
) -> tuple[RegressionTree, BaseClasses]:
    """The leaf with the most scatter is split next. The Gaussians `apart` are a leaf of the root.

    `occupancy` is each state's, and `name` that of the classes.
    """
    if models.is_discrete or models.n_streams > 1:
        raise InputError("a regression tree needs Gaussians, in one stream")
    places = _places(models)
    shares = occupancy[models.component_mixture] * models.component_weight
    weights: Any = np.bincount(models.component_gaussian, shares, models.n_gaussians) + LEAST_WEIGHT
    means, everyone = models.means[models.gaussian_mean].astype(np.float64), np.array(list(places))
    leaves, children, scatters = (
        dict[int, Offsets](),
        dict[int, tuple[int, ...]](),
        dict[int, float](),
    )

    def add_leaf(members: Offsets, may_split: bool = True) -> int:
        leaves[node := len(leaves) + len(children) + 1] = members
        gaps = means[members] - np.average(means[members], 0, weights[members])
        is_varied = may_split and np.ptp(means[members], axis=0).any()
        scatters[node] = weights[members] @ (gaps**2).sum(axis=1) if is_varied else 0
        return node

    add_leaf(everyone)
    is_apart = np.isin(everyone, [] if apart is None else apart)
    while len(leaves) < n_leaves and scatters[node := max(leaves, key=scatters.__getitem__)]:
        members, is_given = leaves.pop(node), node == 1 and 0 < is_apart.sum() < len(everyone)
        is_first, children[node] = (
            is_apart if is_given else _half(means[members], weights[members]),
            (),
        )
        children[node] = add_leaf(members[is_first], not is_given), add_leaf(members[~is_first])
    lists = (",".join(places[g] for g in members.tolist()) for members in leaves.values())
    tree = RegressionTree(name, children, {node: (base,) for base, node in enumerate(leaves)})
    return tree, BaseClasses(tuple(f"{{{items}}}" for items in lists))


def _half(means: Doubles, weights: Doubles) -> Mask:
    """Weighted 2-means, from a cut across the widest direction."""
    gaps = means - np.average(means, 0, weights)
    sides = gaps @ np.linalg.eigh(gaps.T * weights @ gaps)[1][:, -1]
    is_first = sides > max(min(0, np.nextafter(sides.max(), -np.inf)), sides.min())
    for _ in range(N_ITERATIONS):
        one, other = (np.average(gaps[x], 0, weights[x]) for x in (is_first, ~is_first))
        new = (gaps - (one + other) / 2) @ (one - other) > 0
        if (new == is_first).all() or new.all() or not new.any():
            break
        is_first = new
    return is_first


def _places(models: ModelSet) -> dict[int, str]:
    """For each Gaussian in use, an item that names it."""
    places, seen, starts = dict[int, str](), set[int](), models.mixture_start.tolist()
    for name, hmm in models.logical.items():
        for number, state in enumerate(models.hmms[hmm].states, 2):
            if state not in seen:
                seen.add(state)
                spelled = quote(name, always=bool(re.search(r"[.,(){}]", name)))
                gaussians = models.component_gaussian[starts[state] : starts[state + 1]].tolist()
                for at, gaussian in enumerate(gaussians, 1):
                    places.setdefault(gaussian, f"{spelled}.state[{number}].mix[{at}]")
    return places
