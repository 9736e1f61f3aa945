"""pyhmmk evaluate: a classifier's accuracy, or a recogniser's errors, on labelled data."""

from __future__ import annotations

from collections import Counter

import numpy as np

from pyhmmk.errors import MOST_LISTED, InputError, listing, unknown_listing, warn
from pyhmmk.files.guard import will_read, will_write
from pyhmmk.files.kinds import PAGE
from pyhmmk.formats.native.model_documents import read_model_document

from .cli import recogniser_tasks
from .cli.classifier_tasks import (
    ADAPT,
    REPORT,
    described_accuracy,
    print_recalls,
    score_data,
    write_report,
)
from .cli.data_options import READING_OPTIONS
from .cli.options import refuse_given
from .cli.recogniser_tasks import DICTIONARY, GRAMMAR, LEVEL, LM, is_for_handwriting
from .cli.standard import THREADS
from .cli.tool import INCOMPLETE, Call, Tool

RECOGNISER_OPTIONS = LM, GRAMMAR, DICTIONARY, LEVEL


def _is_recogniser(model: str) -> bool:
    return bool(read_model_document(model).get("adds_pauses")) or is_for_handwriting(model)


def run(call: Call) -> int:
    will_read(call.arguments)
    will_write(call.options.report, PAGE)
    if call.arguments and _is_recogniser(call.arguments[0]):
        refuse_given(call.options, [ADAPT], "to a recogniser")
        return recogniser_tasks.evaluate(call)
    refuse_given(call.options, RECOGNISER_OPTIONS, "to a classifier")
    trained, dataset, sequences, scores = score_data(call, labelled=True)
    classes = trained.classifier.classes
    numbers = {name: number for number, name in enumerate(classes)}
    targets = np.array([numbers.get(label, -1) for label in dataset.labels], np.int32)
    if unknown := sorted(set(dataset.labels) - set(classes)):
        names = unknown_listing(unknown, classes)
        if (targets < 0).all():
            raise InputError(
                f"the model knows none of the labels {names}; it has {listing(classes)}"
            )
        warn(f"the model has no class {names}; {(targets < 0).sum()} samples count as errors")

    print(f"accuracy: {described_accuracy(scores, targets)}")
    print_recalls(classes, scores, targets)
    pairs = zip(dataset.labels, (classes[best] for best in scores.argmax(axis=1)), strict=True)
    if confusions := Counter(pair for pair in pairs if pair[0] != pair[1]):
        print("confusions (true -> predicted):")
        for (true, predicted), n in confusions.most_common(MOST_LISTED):
            print(f"{n:6}  {true} -> {predicted}")
        if len(confusions) > MOST_LISTED:
            print(f"        and {len(confusions) - MOST_LISTED} rarer ones; see --report")
    if call.options.report:
        rows, ml_scores = np.flatnonzero(targets >= 0).tolist(), None
        if trained.ml_classifier and trained.n_iterations:
            before = trained.hmms_alone(trained.ml_classifier)
            ml_scores = before.scores(sequences, call.options.n_threads)[rows]
        write_report(
            call, trained, "the test data", dataset, sequences, rows, scores[rows], ml_scores
        )
    return INCOMPLETE if dataset.skipped else 0


TOOL = Tool(
    "pyhmmk evaluate",
    "MODEL DATA...",
    "Measure a classifier's accuracy, or a recogniser's errors, on labelled data.\n"
    "A classifier takes any number of files or folders, and a recogniser one corpus.",
    "pyhmmk evaluate model test/ --report results.html",
    (REPORT, ADAPT, *RECOGNISER_OPTIONS, *READING_OPTIONS, THREADS),
    run,
)
