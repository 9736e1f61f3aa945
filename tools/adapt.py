"""pyhmmk adapt: fit a classifier or a recogniser to one person, from a few labelled examples."""

from __future__ import annotations

import numpy as np

from pyhmmk.align.models import means_english
from pyhmmk.errors import InputError, unknown_listing, warn
from pyhmmk.files.guard import will_read
from pyhmmk.systems.classifier.trained import will_save_classifier
from pyhmmk.systems.folder import RECOGNISER_FILES, System, will_save

from .cli.classifier_tasks import described_accuracy, score_data
from .cli.data_options import READING_OPTIONS
from .cli.options import Option, UsageError
from .cli.standard import THREADS
from .cli.tool import INCOMPLETE, Call, Tool

OPTIONS = (
    Option("-o folder", "output", "the model folder to write", (str,)),
    Option(
        "--dictionary file",
        "dictionaries",
        "for a recogniser: pronunciations of the words that it lacks",
        (str,),
        repeat=True,
    ),
    *READING_OPTIONS,
    THREADS,
)


def run(call: Call) -> int:
    if len(call.arguments) < 2 or not call.options.output:
        raise UsageError("name the model, the labelled data, and a new model folder with -o")
    will_read(call.arguments)
    model = call.arguments[0]
    system = None if means_english(model) else System.load(model)
    status = _classifier(call) if system and not system.adds_pauses else _recogniser(call, system)
    print(f"saved {call.options.output}")
    return status


def _classifier(call: Call) -> int:
    if call.options.dictionaries:
        raise UsageError("--dictionary is for our own recognisers; adapt others with HERest")
    will_save_classifier(call.options.output)
    trained, dataset, sequences, scores = score_data(call, labelled=True)
    classes = trained.classifier.classes
    if unknown := sorted(set(dataset.labels) - set(classes)):
        raise InputError(f"the model has no class {unknown_listing(unknown, classes)}")
    targets = np.array([classes.index(label) for label in dataset.labels], np.int32)
    trained.personalised(sequences, targets, call.options.n_threads).save(call.options.output)
    n_seen = len(set(dataset.labels))
    print(f"adapted to {len(targets)} samples, of {n_seen} of the {len(classes)} classes")
    if n_seen < len(classes):
        warn("with no example of some classes the model moves only a little; give one of each")
    print(f"on them, before: {described_accuracy(scores, targets)}")
    return INCOMPLETE if dataset.skipped else 0


def _recogniser(call: Call, system: System | None) -> int:
    from pyhmmk.align.personal import adapted_system

    given = call.options
    if len(call.arguments) > 2:
        raise UsageError("name one folder of recordings with their transcripts")
    will_save(given.output, RECOGNISER_FILES)
    new, seconds, skipped = adapted_system(
        system, call.arguments[1], given.dictionaries, bool(given.skip_bad), given.n_threads
    )
    new.save(given.output)
    if system and system.second_pass:
        warn(
            "`pyhmmk transcribe` adapts to each speaker by itself, and may do better with the "
            "model as it was; compare the two with `pyhmmk evaluate`"
        )
    print(f"adapted to {seconds:.0f} s of speech")
    return INCOMPLETE if skipped else 0


TOOL = Tool(
    "pyhmmk adapt",
    "MODEL DATA... -o NEW",
    "Fit a classifier or recogniser to one speaker or writer, from a few labelled examples.\n"
    "DATA is laid out as for training the model. MODEL may be 'english', the aligner's model.",
    "pyhmmk adapt model anna/ -o anna-model",
    OPTIONS,
    run,
)
