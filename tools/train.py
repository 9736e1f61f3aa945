"""pyhmmk train: a classifier or a recogniser from labelled data, with nothing to configure."""

from __future__ import annotations

import os

import numpy as np

from pyhmmk.corpus.datasets import read_dataset
from pyhmmk.corpus.preparation import Choices, Preparation
from pyhmmk.errors import InputError, listing
from pyhmmk.files.guard import will_read, will_write
from pyhmmk.files.kinds import PAGE
from pyhmmk.systems.classifier.automatic import HeldOut, train_classifier
from pyhmmk.systems.classifier.search import Request
from pyhmmk.systems.classifier.trained import TrainedClassifier, will_save_classifier
from pyhmmk.train.discriminative.ascent import AscentSettings

from .cli import recogniser_tasks
from .cli.classifier_tasks import REPORT, described_accuracy, print_recalls, write_report
from .cli.data_options import FRONT_END_OPTIONS, READING_OPTIONS, choices
from .cli.options import Option, UsageError, count, one_of, refuse_given, whole
from .cli.progress import stage_bar
from .cli.shape_options import SHAPE_OPTIONS
from .cli.standard import THREADS
from .cli.tool import INCOMPLETE, Call, Tool

DEFAULTS = Request()
SPLITS = {"train", "training", "test", "testing", "dev", "val", "valid", "validation"}


def size(text: str) -> int | str:
    return "auto" if text.lower() == "auto" else count(text)


CLASSIFIER_OPTIONS = (
    Option(
        "--criterion ml|cll|margin",
        "criterion",
        "train only HMMs, with this criterion (default: margin-trained HMMs combined with a "
        "linear classifier)",
        (one_of("auto", "ml", "cll", "margin"),),
    ),
    Option("--states n", "n_states", "states in each class's model", (size,), "auto"),
    Option("--mixtures n", "n_mix", "Gaussians in each state", (size,), "auto"),
    *SHAPE_OPTIONS,
    Option(
        "--iterations n",
        "max_iterations",
        "the most iterations of discriminative training",
        (whole,),
        DEFAULTS.settings.max_iterations,
    ),
    Option(
        "--balanced", "balanced", "give every class the same weight, however few samples it has"
    ),
    *FRONT_END_OPTIONS,
    REPORT,
)
OPTIONS = (
    Option("-o folder", "output", "the model folder to write", (str,)),
    Option(
        "--task classify|transcribe",
        "task",
        "what the model is for",
        (one_of("classify", "transcribe"),),
        "classify",
    ),
    *CLASSIFIER_OPTIONS,
    *recogniser_tasks.TRAINING_OPTIONS,
    *READING_OPTIONS,
    THREADS,
)


def _print_choices(trained: TrainedClassifier, request: Request, held_out: HeldOut | None) -> None:
    criterion = "margin" if request.criterion == "auto" else request.criterion
    training = f"{trained.n_iterations} {criterion} iteration" + "s" * (trained.n_iterations > 1)
    if not trained.n_iterations:
        training = "ML" if criterion == "ml" else f"ML kept: {criterion} did no better"
    if trained.view:
        print(f"representation: {trained.view}")
    print(f"{trained.sizes}; {training}")
    if held_out and held_out.by_stage:
        stages = {"the HMMs": trained.hmm_factor, "the score space": trained.score_space}
        chosen = " and ".join(name for name, is_used in stages.items() if is_used)
        alone = ", ".join(f"{name} {share:.1%}" for name, share in held_out.by_stage.items())
        print(f"decided by {chosen} (each alone, held out: {alone})")
    if trained.biases and not request.balances_classes:
        print("rare classes are favoured, since they would mostly be missed")


def run(call: Call) -> int:
    given = call.options
    if not call.arguments or not given.output:
        raise UsageError("name the data, and a model folder with -o")
    if given.task == "transcribe":
        refuse_given(given, CLASSIFIER_OPTIONS, "to a recogniser")
        return recogniser_tasks.train(call)
    refuse_given(given, recogniser_tasks.TRAINING_OPTIONS, "without --task transcribe")
    will_read(call.arguments)
    will_save_classifier(given.output)
    will_write(given.report, PAGE)
    with stage_bar() as progress:
        progress("reading", 0, 1)
        dataset = read_dataset(call.arguments, labelled=True, skip_bad=given.skip_bad)
        if (
            os.path.isdir(call.arguments[0])
            and {label.lower() for label in dataset.labels} <= SPLITS
        ):
            raise InputError(
                f"{listing(sorted(set(dataset.labels)))} look like splits, not classes; name the "
                "folder that holds the classes' folders, or list the files in a manifest"
            )
        shape = given.n_states, given.n_mix, given.topology, given.covariance
        settings = AscentSettings(max_iterations=given.max_iterations)
        request = Request(*shape, given.criterion or "auto", settings)
        request = request._replace(balances_classes=given.balanced)
        wishes = choices(given)
        if request.is_automatic and dataset.input == "table" and wishes == Choices():
            wishes = Choices(deltas=0)  # the view brings slopes, if they help
        preparation = Preparation.fit(dataset, wishes, given.n_threads)
        sequences = preparation.apply(dataset, given.n_threads)
        trained, held_out = train_classifier(
            sequences,
            dataset.labels,
            request,
            dataset.groups,
            names=dataset.names,
            kind=preparation.kind,
            workers=given.n_threads,
            progress=progress,
        )
    trained = trained._replace(front_end=preparation)
    trained.save(given.output)

    groups = f", {len(set(dataset.groups))} groups" if dataset.groups else ""
    print(f"{len(dataset)} samples of {dataset.input} input, {len(trained.labels)} classes{groups}")
    print(f"classes: {listing(trained.labels)}")
    _print_choices(trained, request, held_out)
    if held_out:
        rows, description = np.flatnonzero(held_out.is_held).tolist(), "held-out training data"
        scores, ml_scores = held_out.scores, held_out.ml_scores if trained.n_iterations else None
        targets = np.array([trained.labels.index(dataset.labels[row]) for row in rows], np.int32)
        if ml_scores is not None:
            print(f"held out, ML: {described_accuracy(ml_scores, targets)}")
        print(f"held out: {described_accuracy(scores, targets)}")
        if (adapted := held_out.adapted_scores) is not None:
            verb = (
                "normalised and adapted"
                if trained.adaptation and trained.adaptation.mean
                else "adapted"
            )
            unused = "" if trained.adaptation else "; too small a gain, so it will not adapt"
            print(f"held out, {verb} to each group: {described_accuracy(adapted, targets)}{unused}")
        print_recalls(trained.labels, scores, targets)
    else:
        rows, description = list(range(len(dataset))), "the training data itself"
        scores, ml_scores = trained.scores(sequences, given.n_threads), None
    if given.report:
        write_report(call, trained, description, dataset, sequences, rows, scores, ml_scores)
    print(f"saved {given.output}")
    return INCOMPLETE if dataset.skipped else 0


TOOL = Tool(
    "pyhmmk train",
    "DATA... -o MODEL",
    "Train a classifier of recordings, pen traces or sensor logs, or train a recogniser.\n"
    "DATA is a folder with a subfolder for each class, a CSV manifest of path, label and perhaps\n"
    "group, a .ts file or a labelled pen file. Every choice is made on held-out data.\n"
    "With --task transcribe, DATA is one folder of recordings or handwriting, with transcripts.",
    "pyhmmk train recordings/ -o model --report training.html\n"
    "pyhmmk train corpus/ --task transcribe --dictionary words.dict -o recogniser",
    OPTIONS,
    run,
)
