"""From a phone's states to a tree, and from the tree's leaves to tied states or models."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyhmmk.edit.pools import pointers, with_diagonal_gaussians
from pyhmmk.edit.trees.growth import GrowingTree
from pyhmmk.edit.trees.moments import moments_of, pooled_gaussian, state_gaussians
from pyhmmk.edit.trees.questions import ModelAnswers
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.formats.labels import strip_context
from pyhmmk.formats.trees import Questions, Tree
from pyhmmk.model.arrays import Doubles, Indices, Offsets
from pyhmmk.model.model_set import Macro, ModelSet
from pyhmmk.train.floors import htk_floors


class Clustering:
    """One tree over a state position of some HMMs or, if that is None, over the whole HMMs.

    Only the first `n_streams` streams are compared and pooled.
    """

    def __init__(
        self,
        models: ModelSet,
        hmms: Sequence[int],
        position: int | None,
        occupancy: Doubles,
        questions: Questions,
        answers: ModelAnswers,
        min_occupancy: float,
        n_streams: int,
    ) -> None:
        self._hmms, self._position, self._questions = np.array(hmms), position, list(questions)
        chosen = [models.hmms[hmm] for hmm in hmms]
        phones = list(dict.fromkeys(strip_context(hmm.name) for hmm in chosen))
        if len(phones) > 1:
            warn(f"one tree clusters {listing(phones)}; it can make new models only of {phones[0]}")
        self.phone = phones[0]
        rows = [hmm.states if position is None else [hmm.states[position]] for hmm in chosen]
        if len(set(map(len, rows))) > 1:
            raise InputError(f"the models of {self.phone} differ in their numbers of states")
        self._states = np.array(rows, np.int32)
        self._widths = models.stream_widths[:n_streams]
        self._means, self._variances = (
            values[..., : sum(self._widths)] for values in state_gaussians(models, self._states)
        )
        moments = moments_of(self._means, self._variances, occupancy[self._states])
        self.growing = GrowingTree(moments, answers.table(questions, hmms), min_occupancy)

    def tie(
        self, models: ModelSet, prefix: str, merge_below: float = -math.inf, pool: bool = True
    ) -> tuple[ModelSet, Tree]:
        """Name the leaves prefix1, prefix2 and so on. Every state and HMM keeps its index.

        A leaf's Gaussian is that of all its frames or, without `pool`, that of its broadest state.
        """
        clusters = self.growing.clusters(merge_below)
        names = [f"{prefix}{number}" for number in range(1, len(clusters) + 1)]
        type, wanted = "h" if self._position is None else "s", set(names)
        if taken := [m.name for m in models.macros if m.type == type and m.name in wanted]:
            raise InputError(f'~{type} "{taken[0]}" exists already; choose another macro name')
        groups = [np.concatenate([leaf.items for leaf in cluster]) for cluster in clusters]
        breadth = np.log(self._variances[..., : self._widths[0]]).sum(axis=(1, 2))
        keepers = [int(group[breadth[group].argmax()]) for group in groups]
        if self._position is None:
            models = self._tie_models(models, groups, keepers, names)
        else:
            models = self._tie_states(models, self._position, groups, keepers, names)
        if pool:
            models = self._with_pooled_gaussians(models, groups, keepers)
        leaf_names = {leaf: n for n, leaves in zip(names, clusters, strict=True) for leaf in leaves}
        branches = self.growing.branches(self._questions, leaf_names)
        return models, Tree(self.phone, self._position, *branches)

    def _tie_states(
        self,
        models: ModelSet,
        position: int,
        groups: list[Offsets],
        keepers: list[int],
        names: list[str],
    ) -> ModelSet:
        hmms, kept = list(models.hmms), self._states[keepers, 0].tolist()
        for group, state in zip(groups, kept, strict=True):
            for entry in self._hmms[group].tolist():
                states = hmms[entry].states
                states = (*states[:position], state, *states[position + 1 :])
                hmms[entry] = hmms[entry]._replace(states=states)
        added = (Macro("s", name, state, "") for name, state in zip(names, kept, strict=True))
        # A state is written under its first name, which must be the one that the tree uses.
        renamed = set(kept)
        old = [macro for macro in models.macros if macro.type == "s" and macro.entry in renamed]
        others = [macro for macro in models.macros if macro not in old] if old else models.macros
        return replace(models, hmms=tuple(hmms), macros=(*others, *added, *old))

    def _tie_models(
        self, models: ModelSet, groups: list[Offsets], keepers: list[int], names: list[str]
    ) -> ModelSet:
        hmms, kept = list(models.hmms), self._hmms[keepers].tolist()
        moved: dict[int, int] = {}
        for group, entry, name in zip(groups, kept, names, strict=True):
            moved |= dict.fromkeys(self._hmms[group].tolist(), entry)
            hmms[entry] = hmms[entry]._replace(name=name)
        macros = tuple(
            macro._replace(name=hmms[macro.entry].name) if macro.type == "h" else macro
            for macro in models.macros
            if macro.type != "h" or moved.get(macro.entry, macro.entry) == macro.entry
        )
        logical = {name: moved.get(entry, entry) for name, entry in models.logical.items()}
        return replace(models, hmms=tuple(hmms), logical=logical, macros=macros)

    def _with_pooled_gaussians(
        self, models: ModelSet, groups: list[Offsets], keepers: list[int]
    ) -> ModelSet:
        pooled = np.array([self.growing.moments[group].sum(axis=0) for group in groups])
        means, variances = pooled_gaussian(pooled)
        means += self._means.mean(axis=0)
        is_seen = pooled[..., 0] > 0
        states = self._states[keepers][is_seen]
        return _with_gaussians(models, states, self._widths, means[is_seen], variances[is_seen])


def _with_gaussians(
    models: ModelSet,
    states: Indices,
    stream_widths: Sequence[int],
    means: Doubles,
    variances: Doubles,
) -> ModelSet:
    """The Gaussians are new entries, since other states may share parts of the old ones."""
    widths = np.tile(np.array(stream_widths, np.int32), len(states))
    streams = np.arange(len(stream_widths))
    inside = np.arange(models.means.shape[1]) < widths[:, None]
    new_means, new_variances = np.zeros(inside.shape, np.float32), np.ones(inside.shape, np.float32)
    new_means[inside], new_variances[inside] = means.ravel(), variances.ravel()
    floors = htk_floors(models, np.zeros(models.vector_size)).explicit
    np.maximum(new_variances, floors[np.tile(streams, len(states))], out=new_variances)
    models, added = with_diagonal_gaussians(models, new_means, new_variances, widths)
    gaussians = pointers(models, "m")
    gaussians[models.mixture_start[(states[:, None] * models.n_streams + streams).ravel()]] = added
    return replace(models, component_gaussian=gaussians)
