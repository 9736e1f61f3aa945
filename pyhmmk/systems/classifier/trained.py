"""A classifier of arrays, with its labels and its history, and the folder that stores it."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.data.files import check_values
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.decode.classify import Classifier
from pyhmmk.decode.priors import priors_beside, save_priors, with_priors, with_uniform_priors
from pyhmmk.errors import InputError, warn
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.formats.native.accumulators import fingerprint
from pyhmmk.formats.native.model_documents import CENTRED_MODELS, ML_MODELS, MODEL_LIST, MODELS
from pyhmmk.formats.native.priors import priors_path
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet
from pyhmmk.parallel.workers import Progress, Workers
from pyhmmk.systems.classifier.automatic import HeldOut, Request, Step, fit_classifier
from pyhmmk.systems.classifier.sizes import Sizes
from pyhmmk.systems.folder import System, will_save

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
    front_end: Preparation | None = None  # how `pyhmmk train` turned its input into frames
    columns: list[str] | None = None  # of the data frames that it was trained on

    @property
    def sizes(self) -> Sizes:
        models = self.classifier.models
        most = np.diff(models.mixture_start).reshape(models.n_states, -1).max(axis=1)
        states = [list(models.hmms[hmm].states) for hmm in models.logical.values()]
        return Sizes(tuple(map(len, states)), tuple(int(most[rows].max()) for rows in states))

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

    def save(self, folder: PathLike) -> None:
        # The tools know nothing of an offset, so it goes into the means that they see.
        stored = {MODELS: _moved(self.classifier, self.offset)}
        if self.offset.any():
            stored[CENTRED_MODELS] = self.classifier
        if self.ml_classifier:
            stored[ML_MODELS] = _moved(self.ml_classifier, self.offset)
        section = {
            **{name: getattr(self, name) for name in ("labels", "viterbi", "topology", "columns")},
            "offset": self.offset.tolist(),
            "history": [step._asdict() for step in self.history],
        }
        system = System(stored[MODELS].models, self.front_end, sections={"classifier": section})
        writers: dict[str, Callable[[str], None]] = {}
        for name, classifier in stored.items():
            writers[name] = partial(write_models, models=classifier.models)
            writers[priors_path(name)] = partial(_write_priors, classifier=classifier)
        system.save(folder, writers)

    @classmethod
    def load(cls, path: PathLike) -> TrainedClassifier:
        """From a model folder, any folder with hmmdefs, or a model file."""
        system = System.load(path)
        classifier, sections = _with_stored_priors(system.models), system.sections
        offset = np.zeros(system.models.vector_size)
        if (fields := sections.get("classifier")) is None:
            if system.adds_pauses:
                warn(f"{path} holds the phones of a recogniser, and no classes; use Recogniser")
            return cls(classifier, classifier.classes, offset, front_end=system.front_end)
        try:
            offset = check_values(np.array(fields["offset"], float).reshape(1, len(offset)), "")[0]
            by_name = {str(label): label for label in fields["labels"]}
            history = [Step(**step) for step in fields["history"]]
            rest = bool(fields["viterbi"]), str(fields["topology"]), history, system.front_end
            labels, columns = [by_name.get(x, x) for x in classifier.classes], fields["columns"]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged, or mixes two models' files ({error})") from None

        def beside(name: str) -> Classifier | None:
            """Unless it is gone, or `hmmdefs` has been given other classes."""
            file = os.path.join(sections["folder"], name)
            models = (
                load_models([file]) if name in sections["files"] and os.path.isfile(file) else None
            )
            is_alike = models and list(models.logical) == classifier.classes
            return _with_stored_priors(models) if models and is_alike else None

        if (ml := beside(ML_MODELS)) and not fields.get("ml_is_centred"):
            ml = _moved(ml, -offset)
        # The centred models only add digits to `hmmdefs`, and count for as long as they agree.
        centred = beside(CENTRED_MODELS) if offset.any() else None
        if centred and fingerprint(_moved(centred, offset).models) == fingerprint(system.models):
            return cls(
                classifier._replace(models=centred.models), labels, offset, ml, *rest, columns
            )
        return cls(_moved(classifier, -offset), labels, offset, ml, *rest, columns)


def will_save_classifier(folder: PathLike) -> None:
    models = MODELS, ML_MODELS, CENTRED_MODELS
    will_save(folder, [*models, MODEL_LIST, *map(priors_path, models)])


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


def _write_priors(path: str, classifier: Classifier) -> None:
    save_priors(path.removesuffix(".priors"), classifier)


def _moved(classifier: Classifier, offset: Doubles) -> Classifier:
    if not offset.any():
        return classifier
    means = (classifier.models.means + offset).astype(np.float32)
    return classifier._replace(models=replace(classifier.models, means=means))


def _with_stored_priors(models: ModelSet) -> Classifier:
    priors = priors_beside(models)
    return with_priors(models, priors) if priors else with_uniform_priors(models)
