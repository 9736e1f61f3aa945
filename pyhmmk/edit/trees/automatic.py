"""Tied triphones for any language: the questions come from the monophones' own likeness."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np

from pyhmmk.edit.pools import with_hmms
from pyhmmk.edit.trees.clustering import Clustering
from pyhmmk.edit.trees.growth import grow
from pyhmmk.edit.trees.moments import merging_costs, moments_of, state_gaussians
from pyhmmk.edit.trees.questions import ModelAnswers
from pyhmmk.edit.trees.synthesis import with_listed_models
from pyhmmk.errors import InputError, listing
from pyhmmk.formats.labels import strip_context
from pyhmmk.formats.trees import Forest, Questions
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.model_set import Hmm, ModelSet
from pyhmmk.model.selection import compacted

RESERVED = "-+*?"  # of context-dependent names, and of the questions' patterns


def derive_questions(monophones: ModelSet, occupancy: Doubles) -> Questions:
    """Questions about each phone, and about each class met in clustering the phones bottom-up.

    A left neighbour is known by its final state, and a right one by its first.
    """
    phones = list(monophones.logical)
    if unusable := [phone for phone in phones if set(phone) & set(RESERVED)]:
        raise InputError(
            f"a phone's name cannot hold any of {RESERVED}: rename {listing(unusable)}"
        )
    hmms = [monophones.hmms[entry] for entry in monophones.logical.values()]
    questions: Questions = {}
    for side, position, pattern in (("L", -1, "{}-*"), ("R", 0, "*+{}")):
        states = np.array([[hmm.states[position]] for hmm in hmms], np.int32)
        # A phone that was never seen would join any class at no cost.
        frames = np.maximum(occupancy[states], 1.0)
        classes = _classes(moments_of(*state_gaussians(monophones, states), frames))
        # The broadest come first, to win a tie: they say more about unseen contexts.
        for number, members in enumerate(sorted(classes, key=len, reverse=True), 1):
            questions[f"{side}+{number}"] = tuple(pattern.format(phones[at]) for at in members)
        questions |= {f"{side}_{phone}": (pattern.format(phone),) for phone in phones}
    return questions


def _classes(moments: Doubles) -> list[list[int]]:
    """The clusters formed by pooling the cheapest pair until one is left."""
    members = [[at] for at in range(len(moments))]
    costs = np.array([merging_costs(phone, moments) for phone in moments])
    np.fill_diagonal(costs, math.inf)
    is_gone = np.zeros(len(moments), bool)
    classes = []
    for _ in range(len(moments) - 1):
        kept, gone = divmod(int(costs.argmin()), len(moments))
        members[kept] = sorted(members[kept] + members[gone])
        classes.append(members[kept])
        moments[kept] += moments[gone]
        is_gone[gone] = True
        costs[kept] = costs[:, kept] = np.where(
            is_gone, math.inf, merging_costs(moments[kept], moments)
        )
        costs[gone] = costs[:, gone] = costs[kept, kept] = math.inf
    return classes


def tie_triphones(
    untied: ModelSet,
    occupancy: Doubles,
    questions: Questions,
    n_states: int | None = None,
    threshold: float = 0.0,
    min_occupancy: float = 100.0,
) -> tuple[ModelSet, Forest]:
    """Grow a tree for each state of each phone that has a context-dependent model, best first.

    Growth ends when the models in use have `n_states` states, or when no split both gains more
    than `threshold` and leaves `min_occupancy` frames on each side. Each tree has at least one
    state. States are renumbered.
    """
    by_phone: dict[str, list[int]] = {}
    for entry in dict.fromkeys(untied.logical.values()):
        by_phone.setdefault(strip_context(untied.hmms[entry].name), []).append(entry)
    answers = ModelAnswers(untied.logical)
    clusterings, other_states = {}, set[int]()
    for phone, hmms in by_phone.items():
        first = untied.hmms[hmms[0]]
        if len(hmms) == 1 and first.name == phone:
            other_states.update(first.states)
            continue
        if len({len(untied.hmms[hmm].states) for hmm in hmms}) > 1:
            raise InputError(f"the models of {phone} differ in their numbers of states")
        for position in range(len(first.states)):
            clusterings[f"{phone}_s{position + 2}_"] = Clustering(
                untied,
                hmms,
                position,
                occupancy,
                questions,
                answers,
                min_occupancy,
                untied.n_streams,
            )
    most_leaves = math.inf if n_states is None else n_states - len(other_states)
    grow([clustering.growing for clustering in clusterings.values()], threshold, most_leaves)
    models, forest = untied, Forest(dict(questions))
    for prefix, clustering in clusterings.items():
        models, tree = clustering.tie(models, prefix)
        forest.trees.append(tree)
    return compacted(models), forest


def add_unseen(models: ModelSet, trees: Forest, names: Iterable[str]) -> ModelSet:
    """The set with a model for each of these names too. States keep their indices."""
    return with_listed_models(models, trees, {name: name for name in (*models.logical, *names)})


def add_shared(models: ModelSet, trees: Forest, names: Mapping[str, str]) -> ModelSet:
    """As `add_unseen`, where each name stands for another. HMMs that come out alike are one."""
    listed = with_listed_models(
        models, trees, dict(names) | {name: name for name in models.logical}
    )
    first: dict[object, Hmm] = {}
    kept = [first.setdefault(hmm[1:], hmm).name for hmm in listed.hmms]
    physical = {name: kept[entry] for name, entry in listed.logical.items()}
    return with_hmms(listed, {hmm.name: hmm for hmm in first.values()}, physical)
