"""A classifier of arrays, with its labels and its history, and the folder that stores it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.adapt.applying import check_adaptable
from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.data.files import check_values
from pyhmmk.corpus.preparation import FRAME_PERIOD_100NS, HtkInput, Preparation
from pyhmmk.decode.classify import Classifier
from pyhmmk.decode.priors import priors_beside, save_priors, with_priors, with_uniform_priors
from pyhmmk.errors import InputError, warn
from pyhmmk.features.views import Frames, View
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.formats.models.writer import ModelWriter
from pyhmmk.formats.native.accumulators import fingerprint
from pyhmmk.formats.native.model_documents import (
    BACKGROUND,
    CENTRED_MODELS,
    ML_MODELS,
    MODEL_LIST,
    MODELS,
    SCORE_SPACE,
)
from pyhmmk.formats.native.priors import priors_path
from pyhmmk.formats.native.records import from_json_data, to_json_data
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet
from pyhmmk.systems.classifier.adaptation import GroupAdaptation, group_masks, with_labels
from pyhmmk.systems.classifier.decision import blended
from pyhmmk.systems.classifier.examples import USER, centred_corpus
from pyhmmk.systems.classifier.rejection import Familiarity, evidence, with_linear_evidence
from pyhmmk.systems.classifier.score_space import ScoreSpace, as_real
from pyhmmk.systems.classifier.score_space_file import read_score_space, write_score_space
from pyhmmk.systems.classifier.sizes import Sizes
from pyhmmk.systems.folder import System, will_save

FOREIGN_DEVIATIONS = 10
STORED_FIELDS = [
    "labels",
    "offset",
    "viterbi",
    "topology",
    "history",
    "columns",
    "hmm_factor",
    "biases",
    "familiarity",
    "symbols",
    "adaptation",
]
PERSONAL_BOOST, ABLE_HMM_FACTOR, LEAST_PERSONAL_SHARE = 3.0, 0.7, 0.3


class Step(NamedTuple):
    """One iteration of the final training. For ML the objective is the log likelihood."""

    criterion: str
    iteration: int
    objective: float  # per sequence
    accuracy: float | None = None
    held_out_accuracy: float | None = None  # of the folds' own models, after as many iterations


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
    view: View | None = None  # from those frames to the HMMs'
    score_space: ScoreSpace | None = None  # its scores are added to the HMMs' scaled ones
    hmm_factor: float = 1.0  # on those; 0 where the score space alone decides
    biases: Sequence[float] = ()  # on the logits, where a rare class would vanish
    familiarity: Familiarity | None = None
    symbols: list[Any] | None = None  # of a discrete one, in order
    kind: ParameterKind = USER  # of the frames before the view
    adaptation: GroupAdaptation | None = None

    @property
    def n_features(self) -> int:
        return self.view.n_columns if self.view else len(self.offset)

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

    def are_foreign(self, sequences: Sequence[Frames]) -> list[bool]:
        """Whether most frames have a value far beyond every Gaussian, as in another unit."""
        models = self.classifier.models
        if models.is_discrete or models.has_full_covariances or models.n_streams > 1:
            return [False] * len(sequences)
        reach = FOREIGN_DEVIATIONS * np.sqrt(models.variances.max(axis=0))
        low, high = models.means.min(axis=0) - reach, models.means.max(axis=0) + reach
        viewed = (x for batch in self.corpus(sequences).batches() for x in batch.sequences())
        return [bool(((x < low) | (x > high)).any(axis=1).mean() > 0.5) for x in viewed]

    def corpus(self, sequences: Sequence[Frames], n_threads: int | None = None) -> Corpus:
        """The HMMs' own frames."""
        viewed = self.view.apply(sequences) if self.view else sequences
        return centred_corpus(viewed, self.offset, self.classifier.models.kind, n_threads)

    def scores(
        self,
        sequences: Sequence[Frames],
        n_threads: int | None = None,
        groups: Sequence[Hashable] | None = None,
    ) -> Doubles:
        """The classifier's scale on these gives the posteriors' logits.

        It adapts to each of the `groups`, if training found that to help.
        """
        classifier, scale, plan = self.classifier, self.classifier.scale, self.adaptation
        scores, linear = np.zeros((2, len(sequences), len(self.labels)))
        if self.score_space:
            linear = self._linear_scores(self.score_space, sequences, n_threads)
        if self.hmm_factor:
            scores = classifier.scores(self.corpus(sequences, n_threads), self.viterbi)
        scores = blended(scores, linear / scale, self.hmm_factor, 1)
        for rows in group_masks(groups) if plan and groups else ():
            assert plan
            corpus = self.corpus(list(compress(sequences, rows)), n_threads)
            adapted = plan.scores(classifier, corpus, linear[rows], self.viterbi)
            if adapted is not None:
                scores[rows] = plan.tempered(
                    blended(adapted, linear[rows] / scale, *plan[:2]), scores[rows]
                )
        return scores + np.divide(self.biases or 0, scale)

    def personalised(
        self, sequences: Sequence[Frames], targets: Indices, n_threads: int | None = None
    ) -> TrainedClassifier:
        """For the one person whose examples these are."""
        check_adaptable(self.classifier.models)
        models = with_labels(self.classifier.models, self.corpus(sequences, n_threads), targets)
        hmm_factor, space = self.hmm_factor, self.score_space
        if space and len(set(targets.tolist())) == len(self.labels):
            # The HMMs learn more from a few examples than the score space does.
            alone, both = (
                int((each.scores(sequences, n_threads).argmax(axis=1) == targets).sum())
                for each in (self.hmms_alone(self.classifier), self)
            )
            least = max(hmm_factor, ABLE_HMM_FACTOR * (alone >= both))
            hmm_factor = max(min(PERSONAL_BOOST * hmm_factor, 1), least)
            space = space.nudged(sequences, targets)
            space = space.scaled(max(1 - hmm_factor + self.hmm_factor, LEAST_PERSONAL_SHARE))
        return self._replace(
            classifier=self.classifier._replace(models=models),
            score_space=space,
            hmm_factor=hmm_factor,
            ml_classifier=None,
            familiarity=None,
            adaptation=None,
        )

    def hmms_alone(self, classifier: Classifier) -> TrainedClassifier:
        return self._replace(
            classifier=classifier, score_space=None, hmm_factor=1, biases=(), adaptation=None
        )

    def familiarities(self, sequences: Sequence[Frames], n_threads: int | None = None) -> Doubles:
        """For each, the share of input of the known classes that looks less like any of them."""
        if not self.familiarity:
            raise InputError(
                "rejecting needs scores of held-out data, which this model lacks: it had too few "
                "samples, is from version 0.1.0, or was adapted or changed since training"
            )
        corpus = self.corpus(sequences, n_threads)
        scores = self.classifier.scores(corpus, self.viterbi)
        figures = evidence(self.classifier.models, corpus, scores)
        if self.score_space:
            linear = self._linear_scores(self.score_space, sequences, n_threads)
            figures = with_linear_evidence(figures, linear)
        return self.familiarity.shares(figures)

    def _linear_scores(
        self, space: ScoreSpace, sequences: Sequence[Frames], n_threads: int | None
    ) -> Doubles:
        return space.scores(as_real(sequences, len(self.symbols or ())), n_threads)

    def save(self, folder: PathLike) -> None:
        # The tools know nothing of an offset, so it goes into the means that they see.
        stored = {MODELS: _moved(self.classifier, self.offset)}
        if self.offset.any():
            stored[CENTRED_MODELS] = self.classifier
        if self.ml_classifier:
            stored[ML_MODELS] = _moved(self.ml_classifier, self.offset)
        writers: dict[str, Callable[[str], None]] = {}
        for name, classifier in stored.items():
            writers[name] = partial(write_models, models=classifier.models)
            writers[priors_path(name)] = partial(_write_priors, classifier=classifier)
        if space := self.score_space:
            writers[SCORE_SPACE] = partial(write_score_space, space=space)
            writers[BACKGROUND] = partial(write_models, models=space.background.models)
        front_end = self.front_end
        if self.view:  # so that the tools can make the HMMs' frames
            files = Preparation(htk=HtkInput(str(self.kind), self.n_features, FRAME_PERIOD_100NS))
            front_end = (front_end or files)._replace(view=self.view)
        section = {
            **{name: to_json_data(getattr(self, name)) for name in STORED_FIELDS},
            "kind": str(self.kind),
            "takes_arrays": self.front_end is None,
            "has_score_space": bool(space),
            "models": _digest(stored[MODELS].models),
        }
        System(stored[MODELS].models, front_end, sections={"classifier": section}).save(
            folder, writers
        )

    @classmethod
    def load(cls, path: PathLike) -> TrainedClassifier:
        """From a model folder, any folder with hmmdefs, or a model file."""
        system = System.load(path)
        system.models.check_plain("a classifier of arrays")
        classifier, sections = _with_stored_priors(system.models), system.sections
        offset = np.zeros(system.models.vector_size)
        view = system.front_end and system.front_end.view
        front_end = system.front_end and system.front_end._replace(view=None)
        trained = cls(classifier, classifier.classes, offset, front_end=front_end, view=view)
        trained = trained._replace(kind=system.models.kind)
        if (fields := sections.get("classifier")) is None:
            if system.adds_pauses:
                warn(f"{path} holds the phones of a recogniser, and no classes; use Recogniser")
            return trained
        try:
            offset = check_values(np.array(fields["offset"], float).reshape(1, len(offset)), "")[0]
            by_name = {str(label): label for label in fields["labels"]}
            trained = trained._replace(
                labels=[by_name.get(name, name) for name in classifier.classes],
                offset=offset,
                viterbi=bool(fields["viterbi"]),
                topology=str(fields["topology"]),
                history=[Step(**step) for step in fields["history"]],
                front_end=None if fields.get("takes_arrays") else front_end,
                columns=fields["columns"],
                symbols=fields.get("symbols"),
                kind=ParameterKind.parse(fields.get("kind", str(system.models.kind))),
            )
            if trained.symbols is not None and not (
                isinstance(trained.symbols, list) and system.models.is_discrete
            ):
                raise ValueError("its symbols do not suit its HMMs")
            if fields.get("models") == _digest(system.models):
                trained = trained._with_held_out_choices(fields, sections["folder"])
            elif fields.get("has_score_space"):
                warn(f"the HMMs of {path} were changed, so they decide without its score space")
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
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
            return trained._replace(
                classifier=classifier._replace(models=centred.models), ml_classifier=ml
            )
        return trained._replace(classifier=_moved(classifier, -offset), ml_classifier=ml)

    def _with_held_out_choices(self, fields: Mapping[str, Any], folder: str) -> TrainedClassifier:
        """They were made for the HMMs as they were saved, and hold for no others."""
        familiarity = from_json_data(Familiarity | None, fields["familiarity"], "familiarity")
        biases = from_json_data(Sequence[float], fields["biases"], "biases")
        if len(biases) not in (0, len(self.labels)):
            raise ValueError("its biases are for other classes")
        hmm_factor = from_json_data(float, fields["hmm_factor"], "hmm_factor")
        check_values(np.array([[hmm_factor, *biases]], float), "its factors")
        path, background = (os.path.join(folder, name) for name in (SCORE_SPACE, BACKGROUND))
        space = None
        if fields["has_score_space"]:
            space = read_score_space(path, background, len(self.labels))
            frame = np.ones((1, self.n_features))
            if as_real([frame], len(self.symbols or ()))[0].shape[1:] != space.mean.shape:
                raise ValueError("its score space is for other frames")
        if familiarity:
            familiarity.check(has_linear=bool(space))
        stages = self._replace(score_space=space, hmm_factor=hmm_factor, biases=biases)
        plan = from_json_data(GroupAdaptation | None, fields.get("adaptation"), "adaptation")
        if plan:
            plan.check(len(self.offset))
        return stages._replace(familiarity=familiarity, adaptation=plan)


def will_save_classifier(folder: PathLike) -> None:
    models = MODELS, ML_MODELS, CENTRED_MODELS
    will_save(folder, [*models, MODEL_LIST, SCORE_SPACE, BACKGROUND, *map(priors_path, models)])


def _digest(models: ModelSet) -> str:
    """Of the text of a model file, which is the same when that has been read back."""
    text = b"".join(ModelWriter(models, binary=False).file(models.macros))
    return hashlib.sha256(text).hexdigest()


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
