"""pyhmmk predict: a label and its probability for each sample."""

from __future__ import annotations

import sys
from itertools import compress

from pyhmmk.files.guard import will_read, will_write
from pyhmmk.files.kinds import table
from pyhmmk.formats.tables.writing import table_text, write_table

from .cli.classifier_tasks import ADAPT, score_data
from .cli.data_options import READING_OPTIONS
from .cli.options import Option, real
from .cli.standard import THREADS
from .cli.tool import INCOMPLETE, Call, Tool

COLUMNS = ("sample", "label", "probability")
UNKNOWN = "?"


def share(text: str) -> float:
    if not 0 < (value := real(text.rstrip("%")) / (100 if text.endswith("%") else 1)) < 1:
        raise ValueError("a fraction between 0 and 1, such as 0.05 or 5%")
    return value


OPTIONS = (
    Option("-o file", "output", "also write every class's probability (TSV or .csv)", (str,)),
    Option(
        "--reject rate",
        "rate",
        f"label unfamiliar input {UNKNOWN}, at this rate of false rejections (such as 0.05)",
        (share,),
    ),
    ADAPT,
    *READING_OPTIONS,
    THREADS,
)


def run(call: Call) -> int:
    will_read(call.arguments)
    will_write(call.options.output, table(*COLUMNS))
    trained, dataset, sequences, scores = score_data(call, labelled=False)
    classes, posteriors = trained.classifier.classes, trained.classifier.posteriors(scores)
    decisions = zip(dataset.names, scores.argmax(axis=1), posteriors.tolist(), strict=True)
    rows: list[list[str | float]] = [
        [name, classes[best], shares[best], *shares] for name, best, shares in decisions
    ]
    if call.options.rate:
        unknown = UNKNOWN * (1 + max(len(name) * (not name.strip(UNKNOWN)) for name in classes))
        familiarities = trained.familiarities(sequences, call.options.n_threads)
        for row in compress(rows, familiarities < call.options.rate):
            row[1] = unknown
    if call.options.output:
        write_table(call.options.output, [[*COLUMNS, *classes], *rows])
    sys.stdout.write(table_text([*row[:2], f"{row[2]:.4f}"] for row in rows))
    return INCOMPLETE if dataset.skipped else 0


TOOL = Tool(
    "pyhmmk predict",
    "MODEL FILE...",
    "Print each sample's name, most probable label and its probability, separated by tabs.",
    "pyhmmk predict model new/*.wav",
    OPTIONS,
    run,
)
