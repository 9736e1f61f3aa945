"""The scikit-learn classifier."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from pyhmmk.corpus.data.arrays import check_sequences, column_names
from pyhmmk.corpus.data.columns import Columns
from pyhmmk.corpus.datasets import read_dataset
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.decode.classify import log_sum_exp
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.estimators.parameters import (
    check_choices,
    check_positive,
    check_whole,
    n_threads,
    sample_weights,
)
from pyhmmk.estimators.symbols import alphabet, encoded, holds_text
from pyhmmk.features.views import Frames
from pyhmmk.files.writing import PathLike
from pyhmmk.model.arrays import LARGEST_VALUE, Doubles
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.topology import Covariance, Topology
from pyhmmk.parallel.workers import workers_of
from pyhmmk.systems.classifier.automatic import train_classifier
from pyhmmk.systems.classifier.search import Request
from pyhmmk.systems.classifier.sizes import Size
from pyhmmk.systems.classifier.trained import TrainedClassifier
from pyhmmk.train.discriminative.ascent import AscentSettings

PerClass = Size | Mapping[Any, int]
CHOICES = {
    "criterion": ("auto", "ml", "cll", "margin"),
    "update": ("default", "thesis"),
    "scores": ("viterbi", "forward"),
    "early_stopping": ("auto", True, False),
}


class HMMClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One Gaussian-mixture HMM for each class of sequences. Training is deterministic.

    Parameters
    ----------
    n_states, n_mix : "auto", int, or one int for each class (a dict, or a list in sorted order)
        Emitting states, and Gaussians a state. "auto" chooses on held-out training data.
    topology : "linear", "left-right" or "ergodic"
    covariance : "diag" or "full"
    criterion : "auto", "ml", "cll" or "margin"
        Maximum likelihood alone, or followed by conditional-likelihood or maximum-margin training.
        "auto" is the last. With "auto" sizes it also chooses how the HMMs see the frames, and
        tries a score space beside them, as `pyhmmk train` does.
    class_weight : None, "balanced" or a dict
        A factor on each class's samples. "balanced" gives all classes the same total.
    symbols : None, int, "auto" or a list of labels
        For sequences of symbols: 0 to symbols - 1, the labels that `fit` sees, or these. Text is
        always taken for symbols, and a string for a sequence of letters.
    max_iter : int
        Most discriminative iterations.
    early_stopping : "auto" or bool
        Choose the number of those iterations, possibly none, and the scale of the posteriors on
        held-out training data. "auto" does so if a size is "auto" or `fit` is given groups.
    scores : "viterbi" or "forward"
    update : "default" or "thesis"
    scale, margin_lambda : float or None
        The factors on the scores in CLL and in the margin; None sets them by the mean length.
    variance_floor : float or None
        The smallest variance, as a fraction of the data's. None is 0.01, or if a size is "auto"
        what does best on held-out data.
    kind : str
        The HTK parameter kind that saved models declare, such as "MFCC_0_D_A".
    n_jobs : int or None
        Threads; -1 is every CPU. The result is the same for any number.

    Attributes
    ----------
    classes_, n_features_in_
    n_states_, n_mix_ : one int for each class
    n_iter_ : the discriminative iterations that were kept
    adapts_ : whether `predict` adapts to the groups that it is given
    history_ : list of dicts with the keys criterion, iteration, objective (per sequence), accuracy
        and held_out_accuracy; the last two may be None
    """

    def __init__(
        self,
        n_states: PerClass = "auto",
        n_mix: PerClass = "auto",
        topology: Topology = "linear",
        covariance: Covariance = "diag",
        criterion: Literal["auto", "ml", "cll", "margin"] = "auto",
        *,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        symbols: int | Literal["auto"] | Sequence[Any] | None = None,
        max_iter: int = 20,
        early_stopping: bool | Literal["auto"] = "auto",
        scores: Literal["viterbi", "forward"] = "viterbi",
        update: Literal["default", "thesis"] = "default",
        scale: float | None = None,
        margin_lambda: float | None = None,
        variance_floor: float | None = None,
        kind: str = "USER",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_states = n_states
        self.n_mix = n_mix
        self.topology = topology
        self.covariance = covariance
        self.criterion = criterion
        self.class_weight = class_weight
        self.symbols = symbols
        self.max_iter = max_iter
        self.early_stopping = early_stopping
        self.scores = scores
        self.update = update
        self.scale = scale
        self.margin_lambda = margin_lambda
        self.variance_floor = variance_floor
        self.kind = kind
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Iterable[ArrayLike],
        y: ArrayLike,
        groups: ArrayLike | None = None,
        lengths: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        client: Any = None,
    ) -> Self:
        """X is a list of (frames, dimensions) arrays or, with `lengths`, those arrays stacked.

        `groups` names each sequence's speaker or writer, who are then held out whole.
        With a `distributed.Client`, its workers make the passes over the data.
        """
        if isinstance(X, Iterator):
            X = list(X)
        wanted = "auto" if self.symbols is None and holds_text(X) else self.symbols
        symbols = None if wanted is None else alphabet(wanted, X if lengths is None else [X])
        sequences = _sequences(X, lengths, symbols)
        names = column_names(X if lengths is not None else next(iter(X)))
        labels = _one_each(y, len(sequences), "y")
        if type_of_target(labels, "y") not in ("binary", "multiclass"):
            raise InputError("y must hold classes: whole numbers or text")
        weights = _weights(labels, sample_weight, self.class_weight)
        rows = np.flatnonzero(weights).tolist()
        together = None if groups is None else _one_each(groups, len(sequences), "groups")[rows]
        request = self._request(sorted(set(labels[rows].tolist())), has_groups=groups is not None)
        known = None if symbols is None else symbols.tolist()
        trained, _ = train_classifier(
            [sequences[row] for row in rows],
            labels[rows].tolist(),
            request._replace(n_symbols=len(known) if known else None),
            None if together is None else together.tolist(),
            weights=weights[rows],
            names=[f"sequence {row}" for row in rows],
            kind=ParameterKind.parse("DISCRETE" if known else self.kind),
            workers=workers_of(client, n_threads(self.n_jobs)),
        )
        headers = [name.strip().casefold() for name in names or ()]
        if len(headers) == len(set(headers)) > 1:
            table = Columns(len(headers), list(range(len(headers))), headers)  # for the commands
            trained = trained._replace(front_end=Preparation(table=table))
        return self._adopt(trained._replace(columns=names, symbols=known))

    def score(
        self,
        X: Iterable[ArrayLike],
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        lengths: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> float:
        """The accuracy. As in `predict`, it adapts to each group if `fit` found that to help."""
        found = self.predict(X, lengths, groups=groups)
        return float(accuracy_score(y, found, sample_weight=sample_weight))

    def adapt(self, X: Iterable[ArrayLike], y: ArrayLike, lengths: ArrayLike | None = None) -> Self:
        """A new classifier, for the one person whose labelled examples these are."""
        sequences, classes = self._checked(X, lengths), self.trained_.labels
        labels = _one_each(y, len(sequences), "y").tolist()
        if unknown := set(labels) - set(classes):
            names, known = (listing(map(repr, each)) for each in (unknown, classes))
            raise InputError(f"the model has no class {names}; it has {known}")
        targets = np.array([classes.index(label) for label in labels], np.int32)
        return copy(self)._adopt(
            self.trained_.personalised(sequences, targets, n_threads(self.n_jobs))
        )

    def features(self, paths: Iterable[PathLike]) -> list[Frames]:
        """Read files as `pyhmmk train` read this model's training data, ready for `predict`."""
        check_is_fitted(self)
        if self.trained_.front_end is None:
            raise InputError("this model was trained on arrays, so it has no front end")
        dataset = read_dataset([os.fspath(path) for path in paths], labelled=False)
        return self.trained_.front_end.apply(dataset, n_threads(self.n_jobs))

    def predict(
        self,
        X: Iterable[ArrayLike],
        lengths: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> NDArray[Any]:
        best = self.predict_log_proba(X, lengths, groups=groups).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(
        self,
        X: Iterable[ArrayLike],
        lengths: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Doubles:
        return np.exp(self.predict_log_proba(X, lengths, groups=groups))

    def predict_log_proba(
        self,
        X: Iterable[ArrayLike],
        lengths: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Doubles:
        logits = self._logits(X, lengths, groups)
        logits -= logits.max(axis=1, keepdims=True)
        return logits - log_sum_exp(logits)[:, None]

    def decision_function(
        self,
        X: Iterable[ArrayLike],
        lengths: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Doubles:
        """The posteriors' logits, a column for each class; of two classes, the log odds."""
        logits = self._logits(X, lengths, groups).clip(min=-LARGEST_VALUE)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    def familiarity(self, X: Iterable[ArrayLike], lengths: ArrayLike | None = None) -> Doubles:
        """From 0 to 1. Rejecting what is below 0.05 loses about 5% of the known classes' input."""
        sequences = self._checked(X, lengths)
        return self.trained_.familiarities(sequences, n_threads(self.n_jobs))

    def save(self, folder: PathLike) -> None:
        """Write hmmdefs, hmmlist and hmmdefs.priors, as the tools use them, in a model folder."""
        check_is_fitted(self)
        self.trained_.save(folder)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` or `pyhmmk train` wrote, or the folder or model file of any tool."""
        trained = TrainedClassifier.load(path)
        loaded = cls(kind=str(trained.kind))._adopt(trained)
        loaded.set_params(
            covariance="full" if trained.classifier.models.has_full_covariances else "diag",
            scores="viterbi" if trained.viterbi else "forward",
            topology=trained.topology,
            symbols=trained.symbols,
        )
        if trained.view or trained.score_space or trained.symbols:  # sizes would not say it all
            return loaded
        return loaded.set_params(
            n_states=loaded.n_states_.tolist(),
            n_mix=loaded.n_mix_.tolist(),
            criterion=trained.history[-1].criterion if trained.history else "margin",
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _checked(self, X: Iterable[ArrayLike], lengths: ArrayLike | None) -> list[Frames]:
        check_is_fitted(self)
        symbols = None if self.trained_.symbols is None else np.array(self.trained_.symbols, object)
        return _sequences(X, lengths, symbols, self.n_features_in_, self.trained_.columns)

    def _logits(
        self, X: Iterable[ArrayLike], lengths: ArrayLike | None, groups: ArrayLike | None
    ) -> Doubles:
        sequences = self._checked(X, lengths)
        names = None if groups is None else _one_each(groups, len(sequences), "groups").tolist()
        scores = self.trained_.scores(sequences, n_threads(self.n_jobs), names)
        return self.trained_.classifier.scale * scores

    def _adopt(self, trained: TrainedClassifier) -> Self:
        self.trained_ = trained
        self.classes_ = np.array(trained.labels)
        self.n_features_in_ = trained.n_features
        self.n_states_, self.n_mix_ = map(np.array, trained.sizes)
        self.history_ = [step._asdict() for step in trained.history]
        self.n_iter_, self.adapts_ = trained.n_iterations, bool(trained.adaptation)
        return self

    def _request(self, classes: list[Any], has_groups: bool) -> Request:
        check_choices(self, CHOICES)
        check_whole("max_iter", self.max_iter, least=0)
        for name in ("scale", "margin_lambda", "variance_floor"):
            if (value := getattr(self, name)) is not None:
                check_positive(name, value)
        n_states, n_mix = (_in_order(size, classes) for size in (self.n_states, self.n_mix))
        is_automatic = has_groups or isinstance(n_states, str) or isinstance(n_mix, str)
        settings = AscentSettings(
            update=self.update,
            viterbi=self.scores == "viterbi",
            scale=self.scale,
            lambda_=self.margin_lambda,
            max_iterations=self.max_iter,
        )
        stops = is_automatic if self.early_stopping == "auto" else self.early_stopping
        balances = self.class_weight == "balanced"
        shape = n_states, n_mix, self.topology, self.covariance
        return Request(*shape, self.criterion, settings, stops, self.variance_floor, balances)


def _sequences(
    X: Any, lengths: ArrayLike | None, symbols: NDArray[Any] | None, *expected: Any
) -> list[Frames]:
    if isinstance(X, str) and lengths is None:
        raise InputError("X must be a list of sequences; for one string, give [X]")
    if symbols is not None:
        X = encoded(X, symbols) if lengths is None else encoded([X], symbols)[0]
    return check_sequences(X, lengths, *expected)


def _weights(labels: NDArray[Any], sample_weight: ArrayLike | None, class_weight: Any) -> Doubles:
    weights = sample_weights(
        np.ones(len(labels)) if sample_weight is None else sample_weight, len(labels)
    )
    if isinstance(class_weight, Mapping):
        if unknown := set(class_weight) - set(labels.tolist()):
            warn(f"class_weight names classes that y lacks: {listing(sorted(map(str, unknown)))}")
        weights *= [class_weight.get(label, 1) for label in labels.tolist()]
    elif class_weight not in (None, "balanced"):
        raise InputError(f'class_weight must be "balanced" or a dict, not {class_weight!r}')
    return sample_weights(weights, len(labels))


def _one_each(values: ArrayLike, n_sequences: int, name: str) -> NDArray[Any]:
    if isinstance(values, str):
        raise InputError(f"{name} must have an entry for each sequence")
    for number, value in enumerate(np.asarray(values, object).ravel().tolist()):
        if not isinstance(value, str) and str(value) in ("nan", "None", "<NA>", "NaT"):
            raise InputError(f"{name} has no value for sequence {number}")
    column = column_or_1d(values, warn=True)
    if len(column) != n_sequences:
        raise InputError(f"X has {n_sequences} sequences, but {name} has {len(column)} entries")
    return column


def _in_order(size: PerClass, classes: list[Any]) -> Size:
    if not isinstance(size, Mapping):
        return size
    if missing := [name for name in classes if name not in size]:
        raise InputError(f"no size is given for the classes {missing}")
    return [size[name] for name in classes]
