"""pyhmmk train: a classifier from labelled data, with nothing to configure."""

from __future__ import annotations

import os

import numpy as np

from pyhmmk.corpus.datasets import read_dataset
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.errors import InputError, listing
from pyhmmk.files.guard import will_read, will_write
from pyhmmk.files.kinds import PAGE
from pyhmmk.systems.classifier.automatic import Request
from pyhmmk.systems.classifier.trained import train_classifier, will_save_classifier
from pyhmmk.train.discriminative.ascent import AscentSettings

from .cli.data_options import FRONT_END_OPTIONS, READING_OPTIONS, choices
from .cli.model_folder import REPORT, described_accuracy, write_report
from .cli.options import Option, UsageError, count, one_of, whole
from .cli.progress import stage_bar
from .cli.shape_options import SHAPE_OPTIONS
from .cli.standard import THREADS
from .cli.tool import INCOMPLETE, Call, Tool

DEFAULTS = Request()
SPLITS = {"train", "training", "test", "testing", "dev", "val", "valid", "validation"}


def size(text: str) -> int | str:
    return "auto" if text.lower() == "auto" else count(text)


OPTIONS = (
    Option("-o folder", "output", "the model folder to write", (str,)),
    Option(
        "--criterion ml|cll|margin",
        "criterion",
        "what to maximise",
        (one_of("ml", "cll", "margin"),),
        DEFAULTS.criterion,
    ),
    Option("--states n", "n_states", "states a class", (size,), "auto"),
    Option("--mixtures n", "n_mix", "Gaussians a state", (size,), "auto"),
    *SHAPE_OPTIONS,
    Option(
        "--iterations n",
        "max_iterations",
        "most discriminative steps",
        (whole,),
        DEFAULTS.settings.max_iterations,
    ),
    *FRONT_END_OPTIONS,
    REPORT,
    *READING_OPTIONS,
    THREADS,
)


def run(call: Call) -> int:
    given = call.options
    if not call.arguments or not given.output:
        raise UsageError("name the data, and a model folder with -o")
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
        preparation = Preparation.fit(dataset, choices(given), given.n_threads)
        sequences = preparation.apply(dataset, given.n_threads)
        shape = given.n_states, given.n_mix, given.topology, given.covariance
        trained, held_out = train_classifier(
            sequences,
            dataset.labels,
            Request(*shape, given.criterion, AscentSettings(max_iterations=given.max_iterations)),
            dataset.groups,
            kind=preparation.kind,
            workers=given.n_threads,
            progress=progress,
        )
    trained = trained._replace(front_end=preparation)
    trained.save(given.output)

    groups = f", {len(set(dataset.groups))} groups" if dataset.groups else ""
    print(f"{len(dataset)} samples of {dataset.input} input, {len(trained.labels)} classes{groups}")
    print(f"classes: {listing(trained.labels)}")
    training = f"{trained.n_iterations} {given.criterion} iterations"
    if not trained.n_iterations:
        training = "ML" if given.criterion == "ml" else f"ML kept: {given.criterion} did no better"
    print(f"{trained.sizes}; {training}")
    if held_out:
        rows, description = np.flatnonzero(held_out.is_held).tolist(), "held-out training data"
        scores, ml_scores = held_out.scores, held_out.ml_scores if trained.n_iterations else None
        targets = np.array([trained.labels.index(dataset.labels[row]) for row in rows], np.int32)
        if ml_scores is not None:
            print(f"held out, ML: {described_accuracy(ml_scores, targets)}")
        print(f"held out: {described_accuracy(scores, targets)}")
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
    "Train a classifier of recordings, pen traces or sensor logs.\n"
    "DATA is a folder with a subfolder for each class, a CSV manifest of path, label and perhaps\n"
    "group, a .ts file or a labelled pen file. Sizes and stopping are chosen on held-out data.",
    "pyhmmk train recordings/ -o model --report training.html",
    OPTIONS,
    run,
)
