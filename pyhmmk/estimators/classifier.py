"""The scikit-learn classifier."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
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
from pyhmmk.errors import InputError
from pyhmmk.estimators.parameters import check_positive, check_whole, n_threads
from pyhmmk.files.writing import PathLike
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.topology import Covariance, Topology
from pyhmmk.parallel.workers import workers_of
from pyhmmk.systems.classifier.automatic import Request
from pyhmmk.systems.classifier.sizes import Size
from pyhmmk.systems.classifier.trained import Frames, TrainedClassifier, train_classifier
from pyhmmk.train.discriminative.ascent import AscentSettings

PerClass = Size | Mapping[Any, int]
CHOICES = {
    "criterion": ("ml", "cll", "margin"),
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
    criterion : "ml", "cll" or "margin"
        Maximum likelihood alone, or followed by conditional-likelihood or maximum-margin training.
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
        The smallest variance, as a fraction of the data's. None is 0.01, or more if a size is
        "auto" and that does better on held-out data.
    kind : str
        The HTK parameter kind that saved models declare, such as "MFCC_0_D_A".
    n_jobs : int or None
        Threads. None or -1 uses every CPU; the result is the same for any number.

    Attributes
    ----------
    classes_, n_features_in_
    n_states_, n_mix_ : one int for each class
    n_iter_ : the discriminative iterations that were kept
    history_ : list of dicts with the keys criterion, iteration, objective (per sequence), accuracy
        and held_out_accuracy; the last two may be None
    """

    def __init__(
        self,
        n_states: PerClass = "auto",
        n_mix: PerClass = "auto",
        topology: Topology = "linear",
        covariance: Covariance = "diag",
        criterion: Literal["ml", "cll", "margin"] = "margin",
        *,
        max_iter: int = 20,
        early_stopping: bool | Literal["auto"] = "auto",
        scores: Literal["viterbi", "forward"] = "viterbi",
        update: Literal["default", "thesis"] = "default",
        scale: float | None = None,
        margin_lambda: float | None = None,
        variance_floor: float | None = None,
        kind: str = "USER",
        n_jobs: int | None = None,
    ) -> None:
        self.n_states = n_states
        self.n_mix = n_mix
        self.topology = topology
        self.covariance = covariance
        self.criterion = criterion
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
        client: Any = None,
    ) -> Self:
        """X is a list of (frames, dimensions) arrays or, with `lengths`, those arrays stacked.

        `groups` names each sequence's speaker or writer, who are then held out whole.
        With a `distributed.Client`, its workers make the passes over the data.
        """
        if isinstance(X, Iterator):
            X = list(X)
        sequences = check_sequences(X, lengths)
        names = column_names(X if lengths is not None else next(iter(X)))
        labels = _one_each(y, len(sequences), "y")
        if type_of_target(labels, "y") not in ("binary", "multiclass"):
            raise InputError("y must hold classes: whole numbers or text")
        held_together = None if groups is None else _one_each(groups, len(sequences), "groups")
        trained, _ = train_classifier(
            sequences,
            labels.tolist(),
            self._request(sorted(set(labels.tolist())), has_groups=groups is not None),
            None if held_together is None else held_together.tolist(),
            kind=ParameterKind.parse(self.kind),
            workers=workers_of(client, n_threads(self.n_jobs)),
        )
        headers = [name.strip().casefold() for name in names or ()]
        if len(headers) == len(set(headers)) > 1:
            table = Columns(len(headers), list(range(len(headers))), headers)  # for the commands
            trained = trained._replace(front_end=Preparation(table=table))
        return self._adopt(trained._replace(columns=names))

    def score(
        self,
        X: Iterable[ArrayLike],
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        lengths: ArrayLike | None = None,
    ) -> float:
        """The accuracy."""
        return float(accuracy_score(y, self.predict(X, lengths), sample_weight=sample_weight))

    def features(self, paths: Iterable[PathLike]) -> list[Frames]:
        """Read files as `pyhmmk train` read this model's training data, ready for `predict`."""
        check_is_fitted(self)
        if self.trained_.front_end is None:
            raise InputError("this model was trained on arrays, so it has no front end")
        dataset = read_dataset([os.fspath(path) for path in paths], labelled=False)
        return self.trained_.front_end.apply(dataset, n_threads(self.n_jobs))

    def predict(self, X: Iterable[ArrayLike], lengths: ArrayLike | None = None) -> NDArray[Any]:
        best = self.predict_log_proba(X, lengths).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Iterable[ArrayLike], lengths: ArrayLike | None = None) -> Doubles:
        return np.exp(self.predict_log_proba(X, lengths))

    def predict_log_proba(
        self, X: Iterable[ArrayLike], lengths: ArrayLike | None = None
    ) -> Doubles:
        check_is_fitted(self)
        sequences = check_sequences(X, lengths, self.n_features_in_, self.trained_.columns)
        scores = self.trained_.classifier.scale * self.trained_.scores(
            sequences, n_threads(self.n_jobs)
        )
        scores -= scores.max(axis=1, keepdims=True)
        return scores - log_sum_exp(scores)[:, None]

    def save(self, folder: PathLike) -> None:
        """Write hmmdefs, hmmlist and hmmdefs.priors, as the tools use them, in a model folder."""
        check_is_fitted(self)
        self.trained_.save(folder)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` or `pyhmmk train` wrote, or the folder or model file of any tool."""
        trained = TrainedClassifier.load(path)
        loaded = cls(kind=str(trained.classifier.models.kind))._adopt(trained)
        return loaded.set_params(
            n_states=loaded.n_states_.tolist(),
            n_mix=loaded.n_mix_.tolist(),
            covariance="full" if trained.classifier.models.has_full_covariances else "diag",
            scores="viterbi" if trained.viterbi else "forward",
            topology=trained.topology,
            criterion=trained.history[-1].criterion if trained.history else "margin",
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _adopt(self, trained: TrainedClassifier) -> Self:
        self.trained_ = trained
        self.classes_ = np.array(trained.labels)
        self.n_features_in_ = len(trained.offset)
        self.n_states_, self.n_mix_ = map(np.array, trained.sizes)
        self.history_ = [step._asdict() for step in trained.history]
        self.n_iter_ = trained.n_iterations
        return self

    def _request(self, classes: list[Any], has_groups: bool) -> Request:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")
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
        shape = n_states, n_mix, self.topology, self.covariance
        return Request(*shape, self.criterion, settings, stops, self.variance_floor)


def _one_each(values: ArrayLike, n_sequences: int, name: str) -> NDArray[Any]:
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
