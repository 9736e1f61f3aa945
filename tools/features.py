"""pyhmmk features: write any data set as HTK feature files, with a script and labels."""

from __future__ import annotations

import os

from pyhmmk.corpus.datasets import read_dataset
from pyhmmk.corpus.feature_folder import (
    read_front_end,
    will_write_feature_folder,
    write_feature_folder,
)
from pyhmmk.corpus.preparation import Choices, Preparation
from pyhmmk.corpus.writing.lines import holds_scans
from pyhmmk.formats.native.model_documents import read_model_document
from pyhmmk.systems.folder import stored_front_end

from .cli.data_options import FRONT_END_OPTIONS, READING_OPTIONS, choices
from .cli.options import Option, UsageError, one_of, refuse_given
from .cli.recogniser_tasks import LEVEL
from .cli.standard import THREADS
from .cli.tool import INCOMPLETE, Call, Tool

OPTIONS = (
    Option("-o folder", "output", "the folder to write", (str,)),
    Option("--like folder", "like", "use the front end of an earlier run, or of a model", (str,)),
    Option(
        "--task classify|transcribe",
        "task",
        "take pen data as single shapes, or as words and lines",
        (one_of("classify", "transcribe"),),
    ),
    LEVEL,
    *FRONT_END_OPTIONS,
    *READING_OPTIONS,
    THREADS,
)


def run(call: Call) -> int:
    given = call.options
    if not call.arguments or not given.output:
        raise UsageError("name the data, and a folder with -o")
    if given.like and choices(given) != Choices():
        raise UsageError("--like fixes the whole front end, so leave out its other options")
    if given.like and os.path.realpath(given.like) == os.path.realpath(given.output):
        raise UsageError("-o would overwrite the folder of --like; name another")
    stored = given.like and (
        stored_front_end(read_model_document(given.like)) or read_front_end(given.like)
    )
    is_chosen = given.task == "transcribe" or (stored and stored.writing)
    if is_chosen or (not given.task and all(map(holds_scans, call.arguments))):
        from .cli import writing_tasks

        refuse_given(given, FRONT_END_OPTIONS, "to handwritten lines")
        return writing_tasks.features(call, stored or None)
    refuse_given(given, [LEVEL], "without --task transcribe")
    dataset = read_dataset(call.arguments, labelled=False, skip_bad=given.skip_bad)
    will_write_feature_folder(given.output, dataset)
    preparation = stored or Preparation.fit(dataset, choices(given), given.n_threads)
    sequences = preparation.apply(dataset, given.n_threads)
    write_feature_folder(given.output, dataset, preparation, sequences)
    print(
        f"{len(sequences)} sequences, {len(set(dataset.labels) - {''})} classes, "
        f"{preparation.kind} of width {sequences[0].shape[1]}: {given.output}"
    )
    return INCOMPLETE if dataset.skipped else 0


TOOL = Tool(
    "pyhmmk features",
    "DATA... -o folder",
    "Write audio, tables, scans or pen data as HTK feature files, with a script and labels.\n"
    "DATA is a folder with a subfolder for each class, a CSV manifest, or data files.",
    "pyhmmk features train/ --whiten -o work/train\n"
    "pyhmmk features test/ --like work/train -o work/test",
    OPTIONS,
    run,
)
