"""pyhmmk predict: a label and its probability for each sample."""

from __future__ import annotations

import sys

from pyhmmk.formats.tables import table_text, write_table

from .cli.model_folder import score_data
from .cli.options import Option
from .cli.outputs import check_output_file
from .cli.standard import THREADS
from .cli.tool import Call, Tool

OPTIONS = (
    Option("-o file", "output", "also write every class's probability (TSV or .csv)", (str,)),
    THREADS,
)


def run(call: Call) -> None:
    check_output_file(call.options.output, call.arguments)
    trained, dataset, _, scores = score_data(call, labelled=False)
    classes, posteriors = trained.classifier.classes, trained.classifier.posteriors(scores)
    decisions = zip(dataset.names, scores.argmax(axis=1), posteriors.tolist(), strict=True)
    rows: list[list[str | float]] = [
        [name, classes[best], own[best], *own] for name, best, own in decisions
    ]
    if call.options.output:
        write_table(call.options.output, [["sample", "label", "probability", *classes], *rows])
    sys.stdout.write(table_text([*row[:2], f"{row[2]:.4f}"] for row in rows))


TOOL = Tool(
    "pyhmmk predict",
    "MODEL FILE...",
    "Print each sample's name, most probable label and its probability, separated by tabs.",
    "pyhmmk predict model new/*.wav",
    OPTIONS,
    run,
)
