"""A classifier of arrays, with its labels and its history, and the folder that stores it."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.decode.classify import Classifier
from pyhmmk.decode.priors import priors_beside, save_priors, with_priors, with_uniform_priors
from pyhmmk.errors import InputError
from pyhmmk.files.guard import will_fill
from pyhmmk.files.writing import PathLike, together
from pyhmmk.formats.models.files import load_models, read_model_list, write_model_list, write_models
from pyhmmk.formats.native.documents import read_document, write_document
from pyhmmk.formats.native.priors import priors_path
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.parallel.workers import Workers
from pyhmmk.systems.classifier.automatic import HeldOut, Progress, Request, Step, fit_classifier
from pyhmmk.systems.classifier.sizes import Sizes

DOCUMENT, FORMAT, VERSION = "classifier.json", "pyhmmk-classifier", 1
MODELS, MODEL_LIST = "hmmdefs", "hmmlist"
ML_MODELS, CENTRED_MODELS = "hmmdefs.ml", "hmmdefs.centred"
# In deviations. Farther from 0 than this, float32 keeps too few digits of a feature's variation.
FARTHEST_MEAN = 1000
FOREIGN_DEVIATIONS = 10
USER = ParameterKind("USER")

Frames = Floats | Doubles


class TrainedClassifier(NamedTuple):
    classifier: Classifier
    labels: list[Any]  # the caller's own value for each class
    offset: Doubles  # taken off every frame before it is rounded to float32; usually 0
    ml_classifier: Classifier | None = None  # what discriminative training started from
    viterbi: bool = True
    topology: str = "linear"
    history: Sequence[Step] = ()
    front_end: dict[str, Any] | None = None  # how `pyhmmk train` turned its input into frames
    columns: list[str] | None = None  # of the data frames that it was trained on

    @property
    def sizes(self) -> Sizes:
        models = self.classifier.models
        most = np.diff(models.mixture_start).reshape(models.n_states, -1).max(axis=1)
        states = [list(models.hmms[hmm].states) for hmm in models.logical.values()]
        return Sizes(tuple(map(len, states)), tuple(int(most[own].max()) for own in states))

    @property
    def n_iterations(self) -> int:
        """Discriminative ones; 0 where the ML models were kept."""
        return max((step.iteration for step in self.history if step.criterion != "ml"), default=0)

    def is_foreign(self, frames: Frames) -> bool:
        """Whether most frames have a value far beyond every Gaussian, as in another unit."""
        models = self.classifier.models
        if models.is_discrete or models.has_full_covariances or models.n_streams > 1:
            return False
        reach = FOREIGN_DEVIATIONS * np.sqrt(models.variances.max(axis=0))
        low, high = models.means.min(axis=0) - reach, models.means.max(axis=0) + reach
        centred = frames - self.offset
        return bool(((centred < low) | (centred > high)).any(axis=1).mean() > 0.5)

    def corpus(self, sequences: Sequence[Frames], n_threads: int | None = None) -> Corpus:
        kind = self.classifier.models.kind
        return Corpus.from_arrays(_centred(sequences, self.offset), None, kind, n_threads)

    def scores(self, sequences: Sequence[Frames], n_threads: int | None = None) -> Doubles:
        return self.classifier.scores(self.corpus(sequences, n_threads), self.viterbi)

    @together()
    def save(self, folder: PathLike) -> None:
        will_save_classifier(folder)
        models = self.classifier.models
        stored = {MODELS: self.classifier}
        if self.offset.any():  # the tools know nothing of an offset
            moved = replace(models, means=(models.means + self.offset).astype(np.float32))
            stored = {
                MODELS: self.classifier._replace(models=moved),
                CENTRED_MODELS: self.classifier,
            }
        if self.ml_classifier:
            stored[ML_MODELS] = self.ml_classifier
        for name, classifier in stored.items():
            write_models(os.path.join(folder, name), classifier.models)
            save_priors(os.path.join(folder, name), classifier)
        write_model_list(os.path.join(folder, MODEL_LIST), models)
        fields = {
            "labels": self.labels,
            "offset": self.offset.tolist(),
            "has_ml_models": bool(self.ml_classifier),
            "viterbi": self.viterbi,
            "topology": self.topology,
            "front_end": self.front_end,
            "columns": self.columns,
            "history": [step._asdict() for step in self.history],
        }
        write_document(os.path.join(folder, DOCUMENT), FORMAT, VERSION, fields)

    @classmethod
    def load(cls, path: PathLike) -> TrainedClassifier:
        """From a folder that `save` wrote, or any folder with hmmdefs, or a model file."""
        if not os.path.exists(document := os.path.join(path, DOCUMENT)):
            classifier = _read(os.path.join(path, MODELS) if os.path.isdir(path) else path)
            return cls(classifier, classifier.classes, np.zeros(classifier.models.vector_size))
        fields = read_document(document, FORMAT, VERSION)
        names = read_model_list(os.path.join(path, MODEL_LIST))
        try:
            offset = np.array(fields["offset"], np.float64)
            by_name = {str(label): label for label in fields["labels"]}
            labels = [by_name[name] for name in names]
            has_ml, history = fields["has_ml_models"], [Step(**s) for s in fields["history"]]
            rest = (
                bool(fields["viterbi"]),
                str(fields["topology"]),
                history,
                fields["front_end"],
                fields["columns"],
            )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{document} is damaged, or is another model's ({error})") from None
        classifier = _read(os.path.join(path, CENTRED_MODELS if offset.any() else MODELS), names)
        if offset.shape != (classifier.models.vector_size,) or not np.isfinite(offset).all():
            raise InputError(f"{document} does not belong to the models beside it")
        ml = _read(os.path.join(path, ML_MODELS), names) if has_ml else None
        return cls(classifier, labels, offset, ml, *rest)


def will_save_classifier(folder: PathLike) -> None:
    models = MODELS, ML_MODELS, CENTRED_MODELS
    will_fill(folder, [*models, *map(priors_path, models), MODEL_LIST], DOCUMENT, FORMAT)


def train_classifier(
    sequences: Sequence[Frames],
    labels: Sequence[Any],
    request: Request,
    groups: Sequence[Hashable] | None = None,
    *,
    kind: ParameterKind = USER,
    workers: Workers = None,
    progress: Progress = lambda *_: None,
) -> tuple[TrainedClassifier, HeldOut | None]:
    """Train on sequences that the caller has checked. The classes are the sorted labels."""
    classes = sorted(set(labels))
    if "" in classes:
        raise InputError(f"sequence {labels.index('')} has an empty label")
    offset = _offset(sequences)
    names = [str(label) for label in labels]
    corpus = Corpus.from_arrays(_centred(sequences, offset), names, kind, workers)
    fit = fit_classifier(corpus, [str(label) for label in classes], request, groups, progress)
    ml = None if request.criterion == "ml" else fit.ml_classifier
    details = request.settings.viterbi, request.topology, fit.history
    return TrainedClassifier(fit.classifier, classes, offset, ml, *details), fit.held_out


def _offset(sequences: Sequence[Frames]) -> Doubles:
    n_frames = sum(map(len, sequences))
    mean = sum(frames.sum(axis=0, dtype=np.float64) for frames in sequences) / np.float64(n_frames)
    variance = sum(((frames - mean) ** 2).sum(axis=0) for frames in sequences) / n_frames
    # A constant feature varies only by the rounding of its mean, and needs no offset.
    is_far = (mean**2 > FARTHEST_MEAN**2 * variance) & (variance > 1e-24 * mean**2)
    return np.where(is_far, mean, 0)


def _centred(sequences: Sequence[Frames], offset: Doubles) -> list[Floats]:
    shifted = (frames - offset for frames in sequences) if offset.any() else sequences
    return [frames.astype(np.float32, copy=False) for frames in shifted]


def _read(path: PathLike, names: dict[str, str] | None = None) -> Classifier:
    models = load_models([path], names)
    priors = priors_beside(models)
    return with_priors(models, priors) if priors else with_uniform_priors(models)
