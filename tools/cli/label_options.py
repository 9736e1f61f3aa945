"""The options that say where labels are."""

from __future__ import annotations

from pyhmmk.corpus.label_finder import LabelFinder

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
