"""Making models for unseen contexts from the trees' leaves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from pyhmmk.edit.model_names import htk_order
from pyhmmk.edit.pools import with_hmms
from pyhmmk.edit.trees.questions import NameAnswers
from pyhmmk.errors import InputError
from pyhmmk.formats.labels import strip_context
from pyhmmk.formats.trees import Branch, Forest, Tree
from pyhmmk.model.arrays import Indices, Offsets
from pyhmmk.model.model_set import Hmm, ModelSet


def with_listed_models(models: ModelSet, forest: Forest, names: Mapping[str, str]) -> ModelSet:
    """A set whose HMMs are those of the list, which maps logical names to physical ones.

    A name that the set has keeps its model. States and transition matrices keep their indices.
    """
    unseen: dict[str, list[str]] = {}
    for name in dict.fromkeys(names.values()):
        if name not in models.logical:
            unseen.setdefault(strip_context(name), []).append(name)
    maker = _Maker(models, forest)
    made: dict[str, Hmm] = {}
    for phone, group in unseen.items():
        made.update(zip(group, maker.hmms(phone, group), strict=True))
    hmms: dict[str, Hmm] = {}
    physical = {}
    for name, listed in names.items():
        hmm = made.get(listed) or models.hmms[models.logical[listed]]
        if hmm.name != listed and hmm.name not in maker.whole_leaves:
            hmm = hmm._replace(name=listed)
        hmms[hmm.name], physical[name] = hmm, hmm.name
    return with_hmms(models, hmms, physical)


class _Maker:
    def __init__(self, models: ModelSet, forest: Forest) -> None:
        self._models, self._questions = models, forest.questions
        self._trees = {(tree.phone, tree.position): tree for tree in reversed(forest.trees)}
        self._entries = {(macro.type, macro.name): macro.entry for macro in models.macros}
        self._relatives: dict[str, list[str]] = {}
        for name in models.logical:
            self._relatives.setdefault(strip_context(name), []).append(name)
        self.whole_leaves = {
            branch
            for tree in forest.trees
            if tree.position is None
            for branch in (tree.root, *(b for split in tree.splits for b in split[1:]))
        }

    def hmms(self, phone: str, names: list[str]) -> Iterable[Hmm]:
        models, answers = self._models, NameAnswers(names)
        if tree := self._trees.get((phone, None)):
            return [models.hmms[entry] for entry in self._leaves(tree, answers, len(names))]
        if phone not in self._relatives:
            raise InputError(
                f"{names[0]} cannot be made: the set has no model of the phone {phone}; "
                "add training data for it, or take it out of the dictionary and the list"
            )
        prototype = models.hmms[models.logical[self._prototype(self._relatives[phone])]]
        columns = []
        for position in range(len(prototype.states)):
            if (tree := self._trees.get((phone, position))) is None:
                raise InputError(
                    f"{names[0]} cannot be made: there is no tree for state {position + 2} of "
                    f"{phone}; build one with TB, or load one with LT"
                )
            columns.append(self._leaves(tree, answers, len(names)).tolist())
        rows = zip(names, zip(*columns, strict=True), strict=True)
        return [Hmm(name, states, prototype.transition) for name, states in rows]

    def _prototype(self, relatives: list[str]) -> str:
        models = self._models
        if len({models.hmms[models.logical[name]].transition for name in relatives}) == 1:
            return relatives[0]
        return min(relatives, key=htk_order)  # HHEd takes the first that it meets

    def _leaves(self, tree: Tree, answers: NameAnswers, n_names: int) -> Indices:
        """The state or HMM at which each name arrives."""
        type = "h" if tree.position is None else "s"
        entries = np.empty(n_names, np.int32)
        waiting: list[tuple[Branch, Offsets]] = [(tree.root, np.arange(n_names))]
        while waiting:
            branch, rows = waiting.pop()
            if not len(rows):
                continue
            if isinstance(branch, int):
                question, no, yes = tree.splits[branch]
                is_yes = answers.to(self._questions[question])[rows]
                waiting += (no, rows[~is_yes]), (yes, rows[is_yes])
            elif (type, branch) in self._entries:
                entries[rows] = self._entries[type, branch]
            else:
                raise InputError(
                    f'the tree {tree.title} leads to ~{type} "{branch}", which the set lacks; '
                    "use the trees that were made with these models"
                )
        return entries
