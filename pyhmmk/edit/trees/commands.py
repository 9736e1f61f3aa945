"""HHEd's tree commands: QS, TB, AU, ST and LT."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from pyhmmk.edit.trees.clustering import Clustering
from pyhmmk.edit.trees.growth import grow
from pyhmmk.edit.trees.questions import ModelAnswers
from pyhmmk.edit.trees.synthesis import with_listed_models
from pyhmmk.errors import InputError, warn
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.trees import Forest, read_trees, write_trees
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.model_set import ModelSet


class TreeEditor:
    """The questions and trees of one edit script.

    No method renumbers states, so one array of occupancies serves throughout. The entries that
    tying leaves unused stay in the pools until the caller drops them.
    """

    def __init__(self, *, merge_leaves: bool = True, use_leaf_stats: bool = True) -> None:
        """The options are TREEMERGE and USELEAFSTATS."""
        self.merge_leaves, self.use_leaf_stats = merge_leaves, use_leaf_stats
        self.forest = Forest()
        self._answers = ModelAnswers({})

    def add_question(self, models: ModelSet, name: str, patterns: Iterable[str]) -> None:
        """QS. A question that no model answers with yes is left out, as it can split nothing."""
        if name in self.forest.questions:
            raise InputError(f"the question {name} is defined twice")
        patterns = tuple(patterns)
        if self._answers_of(models).names.to(patterns).any():
            self.forest.questions[name] = patterns
        else:
            warn(f"no model matches the question {name}")

    def build_tree(
        self,
        models: ModelSet,
        threshold: float,
        prefix: str,
        items: Iterable[tuple[int, int | None]],
        occupancy: Doubles | None,
        outlier_threshold: float = 0.0,
    ) -> ModelSet:
        """TB. An item is an HMM and an emitting state's position from 0, or None for all of it."""
        distinct = list(dict.fromkeys(items))
        if occupancy is None:
            raise InputError("TB needs the states' occupancies; load them with RO or LS first")
        if not distinct:
            warn(f"there is nothing to cluster for {prefix}")
            return models
        if len({position for _, position in distinct}) > 1:
            raise InputError("a tree is for one state number; give each its own TB command")
        hmms, position = [hmm for hmm, _ in distinct], distinct[0][1]
        questions, answers = self.forest.questions, self._answers_of(models)
        clustering = Clustering(
            models, hmms, position, occupancy, questions, answers, outlier_threshold, n_streams=1
        )
        grow([clustering.growing], threshold)
        merge_below = threshold if self.merge_leaves else -math.inf
        models, tree = clustering.tie(models, prefix, merge_below, self.use_leaf_stats)
        self.forest.trees.append(tree)
        return models

    def add_unseen(self, models: ModelSet, names: Mapping[str, str]) -> ModelSet:
        """AU. `names` is a model list, from logical to physical. Other models are dropped."""
        if not self.forest.trees:
            raise InputError("there are no trees; build them with TB, or load them with LT")
        return with_listed_models(models, self.forest, names)

    def save_trees(self, path: PathLike) -> None:
        """ST."""
        write_trees(path, self.forest)

    def load_trees(self, path: PathLike) -> None:
        """LT."""
        loaded = read_trees(path)
        for name, patterns in loaded.questions.items():
            if set(self.forest.questions.setdefault(name, patterns)) != set(patterns):
                raise InputError(f"{path}: the question {name} already has other patterns")
        self.forest.trees += loaded.trees

    def _answers_of(self, models: ModelSet) -> ModelAnswers:
        if self._answers.logical is not models.logical:
            if self._answers.logical != models.logical:
                self._answers = ModelAnswers(models.logical)
            self._answers.logical = models.logical
        return self._answers
