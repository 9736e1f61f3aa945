"""Sequence labelling, with the interface of sklearn-crfsuite."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pyhmmk.errors import InputError
from pyhmmk.evaluate.entities import score_tags
from pyhmmk.files.writing import PathLike
from pyhmmk.tagger.files import read_tagger, write_tagger
from pyhmmk.tagger.marginals import marginals
from pyhmmk.tagger.model import sentence_bounds
from pyhmmk.tagger.training import TaggerSettings, train_tagger

USUAL = TaggerSettings()


@dataclass(eq=False, repr=False)
class SequenceTagger(BaseEstimator):  # type: ignore[misc]
    """A hidden Markov SVM, structured perceptron or HMM. docs/tagging.md lists the parameters.

    X is a list of sentences: of feature dictionaries, of words, or arrays (n_frames, width).
    y is a list of lists of tags, which are text or whole numbers.
    """

    learner: str = USUAL.learner
    _: KW_ONLY
    C: float | None = USUAL.C
    margin: str = USUAL.margin
    kernel: str = USUAL.kernel
    degree: int = USUAL.degree
    gamma: float | None = USUAL.gamma
    coef0: float = USUAL.coef0
    max_passes: int = USUAL.max_passes
    tolerance: float = USUAL.tolerance
    features: str | Sequence[str] | None = USUAL.features
    context: int = USUAL.context
    mark_ends: bool = USUAL.mark_ends
    share_types: bool = USUAL.share_types
    cache_mb: float = USUAL.cache_mb
    seed: int = USUAL.seed

    def fit(
        self,
        X: Iterable[Any],
        y: Iterable[Any],
        X_dev: Iterable[Any] | None = None,
        y_dev: Iterable[Any] | None = None,
    ) -> Self:
        if (X_dev is None) != (y_dev is None):
            raise InputError("X_dev and y_dev go together")
        dev = None if X_dev is None or y_dev is None else (list(X_dev), _texts(y_dev))
        tags = list(y)
        tagger, outcome = train_tagger(
            list(X), _texts(tags), TaggerSettings(**self.get_params()), dev
        )
        is_numbered = not any(isinstance(tag, str) for sentence in tags for tag in sentence)
        self.tagger_ = tagger._replace(has_numbers=is_numbered)
        self.C_, self.n_passes_, self.objective_, self.dev_score_ = outcome
        return self

    @property
    def classes_(self) -> list[Any]:
        return sorted(set(self._typed(self.tagger_.tags)))

    def predict(self, X: Iterable[Any]) -> list[list[Any]]:
        check_is_fitted(self)
        return [self._typed(tags) for tags in self.tagger_.tag(list(X))]

    def predict_single(self, sentence: Any) -> list[Any]:
        return self.predict([sentence])[0]

    def predict_marginals(self, X: Iterable[Any]) -> list[list[dict[Any, float]]]:
        """For each token of each sentence, the probability of each tag."""
        check_is_fitted(self)
        tagger, bounds = self.tagger_, sentence_bounds(sentences := list(X))
        scorer = tagger.scorer(tagger.encoder.encode(sentences))
        table = marginals(scorer, tagger.transitions, bounds, tagger.tags, tagger.scale)
        names = self._typed(sorted(set(tagger.tags)))
        rows = [dict(zip(names, row, strict=True)) for row in table.tolist()]
        return [rows[first:stop] for first, stop in pairwise(bounds.tolist())]

    def predict_marginals_single(self, sentence: Any) -> list[dict[Any, float]]:
        return self.predict_marginals([sentence])[0]

    def score(self, X: Iterable[Any], y: Iterable[Any]) -> float:
        """Token accuracy."""
        check_is_fitted(self)
        return score_tags(_texts(y), self.tagger_.tag(list(X))).accuracy

    def save(self, path: PathLike) -> None:
        check_is_fitted(self)
        write_tagger(path, self.tagger_)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """From `save` or HTag. The file holds the model, not the settings that trained it."""
        estimator = cls()
        estimator.tagger_ = read_tagger(path)
        return estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs, tags.target_tags.required = tags.input_tags, True
        inputs.two_d_array, inputs.three_d_array = False, True
        inputs.string = inputs.dict = True
        return tags

    def _typed(self, tags: list[str]) -> list[Any]:
        return list(map(int, tags)) if self.tagger_.has_numbers else tags


def _texts(y: Iterable[Any]) -> list[list[str]]:
    sentences = list(y)
    if any(isinstance(tags, str) or not isinstance(tags, Iterable) for tags in sentences):
        raise InputError("y must hold a list of tags for each sentence")
    return [[tag if isinstance(tag, str) else _number(tag) for tag in tags] for tags in sentences]


def _number(tag: Any) -> str:
    if not (isinstance(tag, int | float | np.integer | np.floating | np.bool_) and tag % 1 == 0):
        raise InputError(f"a tag must be text or a whole number, not {tag!r}")
    return str(int(tag))
