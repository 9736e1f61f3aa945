"""What `pyhmmk train`, `evaluate`, `predict` and `adapt` share for classifiers."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.datasets import Dataset, read_dataset
from pyhmmk.corpus.preparation import Choices, Preparation
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.evaluate.intervals import wilson_interval
from pyhmmk.features.views import Frames
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.graph.engine import check_fit
from pyhmmk.model.arrays import Doubles, Indices
from pyhmmk.systems.classifier.decision import recalls
from pyhmmk.systems.classifier.trained import TrainedClassifier

from .options import Option, UsageError, one_of
from .recogniser_tasks import is_for_handwriting
from .tool import Call

REPORT = Option("--report file", "report", "write an HTML page of the results", (str,))
ADAPT = Option(
    "--adapt groups|all|none",
    "adapts_to",
    "adapt to each group of a manifest, or treat all the samples as one person's",
    (one_of("groups", "all", "none"),),
    "groups",
)
MOST_RECALLS = 30


class Scored(NamedTuple):
    trained: TrainedClassifier
    dataset: Dataset
    sequences: list[Frames]
    scores: Doubles


def score_data(call: Call, labelled: bool) -> Scored:
    """For the arguments MODEL DATA..."""
    if len(call.arguments) < 2:
        raise UsageError("name the model, then the data")
    if is_for_handwriting(call.arguments[0]):
        raise InputError(
            f"{call.arguments[0]} reads handwriting; use `pyhmmk transcribe`, or train it again "
            "with more lines"
        )
    trained = TrainedClassifier.load(call.arguments[0])
    dataset = read_dataset(call.arguments[1:], labelled, call.options.skip_bad)
    if trained.front_end is not None:
        preparation = trained.front_end
    elif dataset.input in ("table", "HTK"):  # it was trained on frames as they are
        preparation = Preparation.fit(dataset, Choices(deltas=0))
    else:
        raise InputError(
            f"{call.arguments[0]} was trained on features, and does not say how to make them from "
            f"{dataset.input} input; give it features, or train with `pyhmmk train`"
        )
    sequences = preparation.apply(dataset, call.options.n_threads)
    if not trained.view:
        models = trained.classifier.models
        kind = preparation.kind if dataset.input == "HTK" else models.kind
        check_fit(models, kind, sequences[0].shape[1], dataset.names[0])
    elif (width := sequences[0].shape[1]) != trained.n_features:
        raise InputError(
            f"{dataset.names[0]} has {width} values a frame, but the model {trained.n_features}"
        )
    if strange := list(compress(dataset.names, trained.are_foreign(sequences))):
        warn(f"values far outside the training data's in {listing(strange)}; check their units")
    choice = getattr(call.options, ADAPT.name, "none")
    groups = {"groups": dataset.groups, "all": [""] * len(sequences)}.get(choice)
    if choice == "all" and not trained.adaptation:
        warn("this model does not adapt: its training had no groups, or adapting did not help them")
    scores = trained.scores(sequences, call.options.n_threads, groups)
    return Scored(trained, dataset, sequences, scores)


def described_accuracy(scores: Doubles, targets: Indices) -> str:
    n_correct, n_total = int((scores.argmax(axis=1) == targets).sum()), len(targets)
    low, high = wilson_interval(n_correct, n_total)
    return (
        f"{n_correct / n_total:.1%} (95% interval {low:.1%} to {high:.1%}; "
        f"{n_total - n_correct} of {n_total} wrong)"
    )


def print_recalls(classes: Sequence[str], scores: Doubles, targets: Indices) -> None:
    """The lowest first. A target of -1 is no class."""
    shares = recalls(scores[targets >= 0], targets[targets >= 0])
    order = [n for n in np.argsort(shares, kind="stable").tolist() if not np.isnan(shares[n])]
    counts = np.bincount(targets[targets >= 0])
    lowest = [f"{classes[n]} {shares[n]:.1%} of {counts[n]}" for n in order[:MOST_RECALLS]]
    more = f", and {len(order) - MOST_RECALLS} no lower" * (len(order) > MOST_RECALLS)
    absent = listing(compress(classes, np.isnan(shares)))
    untested = f"; no samples of {absent}" * bool(absent)
    print(f"recall: {', '.join(lowest)}{more}; mean {np.nanmean(shares):.1%}{untested}")


def write_report(
    call: Call,
    trained: TrainedClassifier,
    description: str,
    dataset: Dataset,
    sequences: Sequence[Frames],
    rows: Sequence[int],
    scores: Doubles,
    ml_scores: Doubles | None,
) -> None:
    """`scores` are those of these rows of the data set."""
    from pyhmmk.systems.classifier.report import Evaluation, write_classifier_report

    classes = trained.classifier.classes
    outcome = Evaluation(
        " ".join(call.words),
        description,
        [dataset.names[row] for row in rows],
        [sequences[row] for row in rows],
        np.array([classes.index(dataset.labels[row]) for row in rows]),
        scores,
        ml_scores,
        [ink.strokes for row in rows if isinstance(ink := dataset.contents[row], Ink)] or None,
    )
    write_classifier_report(call.options.report, trained, outcome)
