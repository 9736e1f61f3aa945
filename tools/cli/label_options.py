"""The options that say where labels are."""

from __future__ import annotations

import os
from collections.abc import Iterator

from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.errors import InputError
from pyhmmk.formats.htk_text import read_text
from pyhmmk.formats.labels import Label
from pyhmmk.formats.mlf import is_mlf, parse_mlf

from .options import Option
from .standard import HtkCall

LABEL_OPTIONS = (
    Option("-G format", "label_format", "format of the label files: HTK, TIMIT or ESPS", (str,)),
    Option("-I mlf", "mlfs", "look for labels in a master label file", (str,), repeat=True),
    Option("-L folder", "label_folder", "folder of the label files", (str,)),
    Option("-X ext", "label_extension", "extension of the label files", (str,), "lab"),
)


def label_finder(call: HtkCall) -> LabelFinder:
    given = call.options
    return LabelFinder(
        given.mlfs, given.label_folder, given.label_extension, given.label_format, call.config
    )


def given_transcripts(call: HtkCall) -> Iterator[tuple[str, list[Label]]]:
    """Each of the label files and MLF entries that follow the first argument, with its name."""
    finder = LabelFinder(call.options.mlfs, format=call.options.label_format, config=call.config)
    for path in call.arguments[1:]:
        if os.path.isfile(path) and is_mlf(text := read_text(path)):
            for entry in parse_mlf(text, path):
                if entry.arrow:
                    raise InputError(
                        f"{path}, line {entry.line}: this entry points to a folder; "
                        "give the file with -I, and name the label files"
                    )
                labels = finder.filter.apply(entry.transcription(finder.format), entry.pattern)
                yield entry.pattern, labels[0]
        else:
            yield path, finder.load(path)[0]
